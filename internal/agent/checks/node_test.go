package checks

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/mpilib"
)

func expect(t *testing.T, found diagnosis.Finding, level diagnosis.Level, text string) {
	t.Helper()
	if found.Level != level || !strings.Contains(found.Message, text) {
		t.Errorf("got %+v, want %s: %s", found, level, text)
	}
	if (found.Fix == "") != (level == diagnosis.OK) {
		t.Errorf("a fix must go with each problem, and only with those: %+v", found)
	}
}

func finding(t *testing.T, n Node, check string) diagnosis.Finding {
	t.Helper()
	found := n.Check()
	i := slices.IndexFunc(found, func(f diagnosis.Finding) bool { return f.Check == check })
	if i < 0 {
		t.Fatalf("%s is not among %+v", check, found)
	}
	return found[i]
}

func TestProgramAndLibraries(t *testing.T) {
	file := filepath.Join(t.TempDir(), "app")
	err := os.WriteFile(file, []byte("123456789"), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	openMPI := mpilib.Program{Path: file, MPI: file, Library: mpilib.OpenMPI5}
	lacking := mpilib.Program{Libraries: map[string]string{"libb.so": "", "libc.so": "/c", "liba.so": ""}}

	for _, c := range []struct {
		node  Node
		check string
		level diagnosis.Level
		text  string
	}{
		{Node{Name: "app", Program: openMPI}, "program", diagnosis.OK, "checksum cbf43926"},
		{Node{Name: "app", Program: lacking}, "program", diagnosis.Faulty, "app needs liba.so, libb.so, which"},
		{Node{Name: "app", NotFound: errors.New("gone")}, "program", diagnosis.Faulty, "cannot run app: gone"},
		{Node{Program: openMPI}, "mpi", diagnosis.OK, "Open MPI 5, /"},
		{Node{}, "mpi", diagnosis.Warning, "found no MPI"},
		{Node{}, "libpmix", diagnosis.OK, "none is used"},
		{Node{Program: openMPI, PMIx: "5.0.8"}, "libpmix", diagnosis.OK, "5.0.8"},
		{Node{Program: openMPI}, "libpmix", diagnosis.Faulty, "none was found"},
		{Node{Program: openMPI, NoPMIx: errors.New("too old")}, "libpmix", diagnosis.Faulty, "too old"},
		{Node{Program: openMPI, NoPMIx: mpilib.ErrNoLoopback}, "libpmix", diagnosis.Faulty, "needs it, and the loopback"},
		{Node{Hwloc: "2.9"}, "hwloc", diagnosis.OK, "2.9"},
		{Node{}, "hwloc", diagnosis.Warning, "none was found"},
		{Node{Dir: filepath.Dir(file)}, "directory", diagnosis.OK, filepath.Dir(file)},
		{Node{Dir: file}, "directory", diagnosis.Faulty, "not a directory"},
		{Node{CPUs: topo.SetOf(0, 1), Quota: 2}, "CPUs", diagnosis.OK, "may use 2 of"},
		{Node{CPUs: topo.SetOf(0, 1), Quota: 1.5}, "CPUs", diagnosis.Warning, "the time of only 1.5"},
	} {
		expect(t, finding(t, c.node, c.check), c.level, c.text)
	}
}

func TestAMissingTMPDIRIsAWarning(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	expect(t, finding(t, Node{}, "TMPDIR"), diagnosis.Warning, "cannot write in")
}

func TestSlingshotNeedsLockedMemory(t *testing.T) {
	var before unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &before)
	if err == nil {
		err = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: 4 << 10, Max: before.Max})
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &before) })

	expect(t, finding(t, Node{Slingshot: true}, "locked memory"), diagnosis.Warning, "4 KiB, too little")
}
