package mpilib

import (
	"testing"

	"tutti/internal/job"
)

func TestOnlyOneProgramWithEmbeddedPMIx3GetsItsEncoding(t *testing.T) {
	tr := newTree(t)
	embedded := Program{Library: OpenMPI4, MPI: tr.write("embedded/lib/libmpi.so.40", "")}
	tr.write("embedded/lib/openmpi/mca_pmix_pmix3x.so", "")
	external := Program{Library: OpenMPI4, MPI: tr.write("external/lib/libmpi.so.40", "")}
	tr.write("external/lib/openmpi/mca_pmix_ext3x.so", "")
	both := Program{Library: OpenMPI4, MPI: embedded.MPI, Libraries: map[string]string{PMIxSoname: "/lib/" + PMIxSoname}}
	app := func(argv ...string) job.App { return job.App{Argv: argv} }

	for _, c := range []struct {
		name  string
		apps  []job.App
		first Program
		want  bool
	}{
		{"embedded", []job.App{app("a")}, embedded, true},
		{"other arguments", []job.App{app("a", "1"), app("a", "2")}, embedded, true},
		{"another program", []job.App{app("a"), app("b")}, embedded, false},
		{"external", []job.App{app("a")}, external, false},
		{"Open MPI 5 installed over 4", []job.App{app("a")}, Program{Library: OpenMPI5, MPI: embedded.MPI}, false},
		{"a libpmix of its own too", []job.App{app("a")}, both, false},
		{"a wrapper", []job.App{app("sh")}, Program{}, false},
	} {
		got := NeedsOldEncoding(c.apps, []Program{c.first})
		if got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}

	for _, named := range [][]Program{nil, {embedded, external}} {
		if NeedsOldEncoding([]job.App{app("env")}, named) {
			t.Errorf("a wrapper of %v gets the old encoding, want the newest", named)
		}
	}
}
