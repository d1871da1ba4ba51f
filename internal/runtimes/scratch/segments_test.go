package scratch

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/test/testenv"
)

// launch is a directory with its watch, beside a stand-in for /dev/shm.
type launch struct {
	*Dir
	t     *testing.T
	watch *Segments
}

func newLaunch(t *testing.T) launch {
	area := Area{Temp: t.TempDir(), Shared: filepath.Join(t.TempDir(), "shm")}
	must(t, os.Mkdir(area.Shared, 0o700))
	dir, err := area.Create()
	must(t, err)
	return launch{dir, t, dir.Segments()}
}

func (l launch) create(name string, mode os.FileMode) *os.File {
	file, err := os.OpenFile(filepath.Join(l.area.Shared, name), os.O_CREATE|os.O_RDWR, mode)
	must(l.t, err)
	return file
}

func (l launch) plant(names ...string) {
	for _, name := range names {
		must(l.t, l.create(name, 0o600).Close())
	}
}

func (l launch) expectAfterRemoval(want ...string) {
	l.t.Helper()
	l.Remove()
	if got := slices.Sorted(slices.Values(names(l.area.Shared))); !slices.Equal(got, want) {
		l.t.Errorf("got %q, want %q", got, want)
	}
}

func TestASegmentThatNamesTheJobGoesUnlessItIsInUse(t *testing.T) {
	l := newLaunch(t)
	l.watch.Claim("47d5045e", "sharens_instance_7")
	l.watch.Close()
	l.plant("mpich_shm_47d5045e_0", "mpich_shm_47d5045f_0", "results.47d5045e", "sharens_instance_7")
	l.plant("sharens_instance_8", "sm_segment.n1.example.0.47d5045e.3")

	file := l.create("mpich_shm_47d5045e_1", 0o600)
	mapping, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ, unix.MAP_SHARED)
	must(t, err)
	must(t, file.Close())

	l.expectAfterRemoval("mpich_shm_47d5045e_1", "mpich_shm_47d5045f_0", "results.47d5045e", "sharens_instance_8")
	must(t, unix.Munmap(mapping))
}

func TestASegmentWithARandomNameGoesIfARankHeldIt(t *testing.T) {
	l := newLaunch(t)
	rank := exec.Command("sleep", "999")
	rank.ExtraFiles = []*os.File{l.create("Intel_MPI_ranks1", 0o600), l.create("ib_pool_table.csv", 0o600)}
	must(t, rank.Start())
	for _, file := range rank.ExtraFiles {
		must(t, file.Close())
	}

	l.watch.Claim()
	l.plant("Intel_MPI_others")
	for limit := time.Now().Add(time.Minute); len(readObservation(l.Path).Others) == 0; time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("a new file brought no look")
		}
	}
	must(t, rank.Process.Kill())
	_ = rank.Wait()
	l.watch.Follow(job.Event{Kind: job.Joined})
	l.watch.Follow(job.Event{Kind: job.Exited, Signal: syscall.SIGKILL})

	l.watch.Close()
	l.expectAfterRemoval("Intel_MPI_others", "ib_pool_table.csv")
}

func TestOpenMPsFileGoesIfItNamesARank(t *testing.T) {
	l := newLaunch(t)
	rank := exec.Command("sleep", "999")
	must(t, rank.Start())
	own := "__KMP_REGISTERED_LIB_" + strconv.Itoa(rank.Process.Pid)
	l.plant(own+"_0", own+"0000000_0")

	l.watch.look()
	must(t, rank.Process.Kill())
	_ = rank.Wait()
	l.expectAfterRemoval(own + "0000000_0")
}

func TestASegmentThatNobodySawGoesOnlyIfARankDiedJustThen(t *testing.T) {
	const name = "ucx_shm_posix_3dbff630"
	for _, c := range []struct {
		joined bool
		code   int
		want   []string
	}{
		{joined: true, code: 135},
		{joined: true, want: []string{name}},
		{code: 135, want: []string{name}},
	} {
		l := newLaunch(t)
		if c.joined {
			l.watch.Follow(job.Event{Kind: job.Joined})
		}
		l.plant(name)
		if c.code == 0 {
			l.watch.Follow(job.Event{Kind: job.Finalized})
		}
		l.watch.Follow(job.Event{Kind: job.Exited, Code: c.code})
		l.watch.look()
		l.expectAfterRemoval(c.want...)
	}
}

func TestAKeeperTakesWhatItsAgentHadNoTimeToSee(t *testing.T) {
	const name = "mpich_shar_tmpfiHI0a"
	for keeper, want := range map[int][]string{os.Getpid(): nil, os.Getppid(): {name}} {
		l := newLaunch(t)
		l.writeObservation(observation{Keeper: keeper, Joined: true})
		l.plant(name)
		l.area.NoteAgentsDeath()
		l.expectAfterRemoval(want...)
	}
}

func TestOnlyAWholeNameIsASegments(t *testing.T) {
	for name, want := range map[string]bool{
		"osc_rdma.n1.19e31945.4": true, "open_mpi.0000": true, "ib_pool-kvs-n1-1000.tmp": true,
		"psm3_shm.0.0x1f.0": true, "__KMP_REGISTERED_LIB_7_0": true,
		"ib_pool_table.csv": false, "smsc_results": false, "open_mpi.tar": false, "Intel_MPI_results.txt": false,
	} {
		if got := mpilib.IsSegment(name); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

// asMPIProgram starts a process that counts as one for having a library of such a name.
func asMPIProgram(t *testing.T) *exec.Cmd {
	program := exec.Command(filepath.Join(t.TempDir(), "libmpi.so.12"), "999")
	must(t, exec.Command("cp", testenv.Tool(t, "sleep"), program.Path).Run())
	must(t, program.Start())
	t.Cleanup(func() { _ = program.Process.Kill() })
	return program
}

func TestASegmentGoesIfItsMakerHasDiedBehindAWrapper(t *testing.T) {
	const before, unseen, after = "ucx_shm_posix_1", "ucx_shm_posix_2", "ucx_shm_posix_3"
	for _, wrapperEndsFirst := range []bool{false, true} {
		l := newLaunch(t)
		wrapper := exec.Command("sleep", "999")
		must(t, wrapper.Start())
		endWrapper := sync.OnceFunc(func() {
			must(t, wrapper.Process.Kill())
			_ = wrapper.Wait()
			l.watch.Follow(job.Event{Kind: job.Exited, Signal: syscall.SIGKILL})
		})
		program := asMPIProgram(t)
		l.watch.Follow(job.Event{Kind: job.Started, PID: wrapper.Process.Pid})
		l.watch.Follow(job.Event{Kind: job.Joined})

		l.plant(before)
		l.watch.look()
		if wrapperEndsFirst {
			endWrapper()
			l.watch.look()
		}

		l.plantLater(unseen)
		must(t, program.Process.Kill())
		_ = program.Wait()
		l.watch.look()

		l.plantLater(after)
		l.watch.look()
		endWrapper()
		l.watch.look()
		l.expectAfterRemoval(before, after)
	}
}

// plantLater gives a file a time after all that has happened so far, which the files' coarse clock may not.
func (l launch) plantLater(name string) {
	began := time.Now()
	for {
		l.plant(name)
		var stat unix.Stat_t
		path := filepath.Join(l.area.Shared, name)
		must(l.t, os.Chmod(path, 0o600))
		must(l.t, unix.Stat(path, &stat))
		if time.Unix(stat.Ctim.Unix()).After(began) {
			return
		}
	}
}

func TestOnlyTheLaunchsOwnSessionFolderGoes(t *testing.T) {
	l := newLaunch(t)
	l.watch.Claim("ff")
	l.watch.Close()
	jobs := filepath.Join(l.area.Temp, mpilib.SessionFolders()[0], mpilib.SessionJobs)
	must(t, os.MkdirAll(jobs+"/255/0", 0o700))
	must(t, os.MkdirAll(jobs+"/256/0", 0o700))

	l.Remove()
	if got := names(jobs); !slices.Equal(got, []string{"256"}) {
		t.Errorf("got %q, want only the other job's", got)
	}
}
