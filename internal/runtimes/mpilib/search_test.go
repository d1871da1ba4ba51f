package mpilib

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/test/testenv"
)

// tree is a directory of made-up installations.
type tree struct {
	t    *testing.T
	root string
}

func newTree(t *testing.T) tree { return tree{t, realPath(t.TempDir())} }

func (tr tree) write(name, text string) string {
	tr.t.Helper()
	path := filepath.Join(tr.root, name)
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(path, []byte(text), 0o644)
	}
	if err != nil {
		tr.t.Fatal(err)
	}
	return path
}

// link makes an empty shared object, which needs the libraries among the flags.
func (tr tree) link(name string, flags ...string) string {
	tr.t.Helper()
	path := tr.write(name, "")
	args := []string{"-shared", "-nostdlib", "-o", path, "-Wl,--no-as-needed,-soname," + filepath.Base(name)}
	args = slices.Concat(args, flags, []string{"-xc", os.DevNull})

	out, err := exec.Command(testenv.Tool(tr.t, "gcc"), args...).CombinedOutput()
	if err != nil {
		tr.t.Fatalf("%v\n%s", err, out)
	}
	return path
}

// own drops the paths that depend on what the machine has installed.
func (tr tree) own(paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return !strings.HasPrefix(path, tr.root) })
}

func finding(commands map[string]string) Finder {
	return func(command string) string { return commands[command] }
}

func TestInspectSearchesAsTheLoaderDoes(t *testing.T) {
	tr := newTree(t)
	built := tr.link("built/libmpi.so.12")
	loaded := tr.link("module/libmpi.so.12")
	solver := tr.link("built/libsolver.so", built)
	env := job.Env{"LD_LIBRARY_PATH=" + filepath.Dir(loaded)}

	// An RPATH comes before the variable and serves indirect needs too. A RUNPATH does neither.
	for tags, want := range map[string]string{"--disable-new-dtags": built, "--enable-new-dtags": loaded} {
		p := Inspect(tr.link("app", solver, "-Wl,-rpath,$ORIGIN/built,"+tags), env)
		if p.Library != MPICH || p.MPI != want {
			t.Errorf("with %s, got %+v", tags, p)
		}
	}

	path, listed := Inspect(tr.link("lost", solver), nil).Libraries["libsolver.so"]
	if path != "" || !listed {
		t.Errorf("a missing library has the path %q, and listed is %v", path, listed)
	}
}

func TestLibpmixIsTriedBestMatchFirst(t *testing.T) {
	tr := newTree(t)
	var want []string
	for _, prefix := range []string{"linked/lib", "mpi/lib", "conda/lib", "tools/lib64", "module"} {
		want = append(want, tr.write(prefix+"/"+PMIxSoname, ""))
	}
	programs := []Program{
		{Path: tr.write("script", "#!/usr/bin/env -S A=1 python\n")},
		{MPI: tr.write("mpi/lib/libmpi.so.40", "")},
		{Libraries: map[string]string{PMIxSoname: want[0]}},
		{Libraries: map[string]string{PMIxSoname: want[0]}},
	}
	find := finding(map[string]string{
		"python":    tr.write("conda/bin/python", ""),
		"ompi_info": tr.write("tools/bin/ompi_info", ""),
	})

	got := slices.Collect(PMIxCandidates(programs, job.Env{"LD_LIBRARY_PATH=/absent:" + tr.root + "/module"}, find))
	if got[len(got)-1] != PMIxSoname {
		t.Errorf("the loader's own search is not the last of %q", got)
	}
	got = tr.own(got)
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestOpenMPI4LinksLibpmixFromAPlugin(t *testing.T) {
	tr := newTree(t)
	want := tr.link("pmix/" + PMIxSoname)
	libmpi := tr.link("mpi/lib/libmpi.so.40")
	tr.link("mpi/lib/openmpi/mca_pmix_ext3x.so", want, "-Wl,-rpath,"+filepath.Dir(want))
	tool := tr.link("tools/bin/ompi_info", libmpi, "-Wl,-rpath,"+filepath.Dir(libmpi))

	got := pmixOnPath(nil, finding(map[string]string{"ompi_info": tool}))
	if got != want {
		t.Errorf("got %q", got)
	}
}

func TestAGuessThatAnyoneCanChangeIsLeftOut(t *testing.T) {
	tr := newTree(t)
	programs := []Program{{Path: tr.write("bin/app", "")}}
	library := tr.write("lib/"+hwlocSoname, "")

	for mode, want := range map[os.FileMode][]string{0o755: {library}, 0o777: nil} {
		err := os.Chmod(filepath.Dir(library), mode)
		if err != nil {
			t.Fatal(err)
		}
		got := tr.own(HwlocCandidates(programs, nil, finding(nil)))
		if !slices.Equal(got, want) {
			t.Errorf("with mode %o, got %q", mode, got)
		}
	}
}

func TestTheMPIOnPathIsThatOfTheFirstTool(t *testing.T) {
	tr := newTree(t)
	tr.write("intel/bin/impi_info", "#!/bin/sh\n")
	tr.write("intel/lib/libmpi.so.12", "")
	tr.write("intel/lib/libmpi_ilp64.so", "")
	tr.link("open/bin/ompi_info", tr.link("open/lib/libmpi.so.40"), "-Wl,-rpath,$ORIGIN/../lib")

	for path, want := range map[string]Library{
		"@/intel/bin:@/open/bin":          IntelMPI,
		"@/absent:@/open/bin:@/intel/bin": OpenMPI4,
		"@/absent":                        Unknown,
	} {
		got := OnPath(job.Env{"PATH=" + strings.ReplaceAll(path, "@", tr.root)})
		if got.Library != want {
			t.Errorf("%s: got %+v", path, got)
		}
	}
}

func TestSiteSettingsComeFromEveryLikelyFile(t *testing.T) {
	tr := newTree(t)
	tr.write("home/.openmpi/mca-params.conf", "of_home = 1")
	tr.write("mpi/etc/openmpi-mca-params.conf", "of_prefix = 2")
	tr.write("mpi/etc/ucx/ucx.conf", "UCX_TLS=tcp\nUCX_LOG_LEVEL=info")
	tr.write("other/etc/openmpi-mca-params.conf", "of_path = 4")
	env := job.Env{"HOME=" + tr.root + "/home", "OMPI_MCA_mca_param_files=" + tr.write("named", "of_variable = 3")}
	find := finding(map[string]string{"ompi_info": tr.write("other/bin/ompi_info", "")})

	known := SiteSettings(Program{MPI: tr.write("mpi/lib/libmpi.so.40", "")}, "", env, find)
	ours := known.Only(job.Names("OMPI_MCA_of_*"))
	if !slices.Equal(ours, job.Env{"OMPI_MCA_of_home=1", "OMPI_MCA_of_variable=3", "OMPI_MCA_of_prefix=2"}) {
		t.Errorf("got %q", ours)
	}
	if known.Get("UCX_TLS") != "tcp" || known.Has("UCX_LOG_LEVEL") {
		t.Errorf("got %q", known)
	}

	wrapped := SiteSettings(Program{Path: "/bin/sh"}, "", env, find)
	if wrapped.Get("OMPI_MCA_of_path") != "4" || wrapped.Has("OMPI_MCA_of_prefix") {
		t.Errorf("behind a wrapper, got %q", wrapped)
	}
}
