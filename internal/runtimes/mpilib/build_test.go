package mpilib

import (
	"testing"

	"tutti/internal/job"
)

func TestLoadedReadsAProcessesMaps(t *testing.T) {
	const others = "7f00-7f01 rw-p 0 00:00 0 [heap]\n7f01-7f02 r-xp 0 08:01 7 /lib/libmpi_cxx.so.40.30.1\n"
	got := Loaded(others + "7f02-7f03 r-xp 0 08:01 8 /my mpi/libmpi.so.40.40.1 (deleted)\n")
	if got.Library != OpenMPI5 || got.MPI != "/my mpi/libmpi.so.40.40.1" {
		t.Errorf("got %+v", got)
	}

	build := Loaded(others).Build()
	if build != (job.MPIBuild{}) {
		t.Errorf("without an MPI, got %+v", build)
	}
}

func TestWhichBuildsClash(t *testing.T) {
	mpich := Program{Library: MPICH, MPI: "/a/libmpi.so.12"}.Build()
	for _, c := range []struct {
		other job.MPIBuild
		want  bool
	}{
		{Program{Library: MPICH, MPI: "/b/libmpi.so.12"}.Build(), false},
		{Program{Library: MPICH, MPI: "/b/libmpi.so.0"}.Build(), true},
		{Program{Library: OpenMPI4}.Build(), true},
		{Program{}.Build(), false},
		{Speaker(job.MPIBuild{}, job.PMIx), true},
	} {
		if Speaker(mpich, job.PMI).Clashes(c.other) != c.want {
			t.Errorf("clashing with %v is not %v", c.other, c.want)
		}
	}

	static := Speaker(job.MPIBuild{}, job.PMI).String()
	if static != "a library that speaks PMI" {
		t.Errorf("got %q", static)
	}
}

func TestOnlyAKnownLibraryCanDoWithoutPMIx(t *testing.T) {
	linked := Program{Library: MPICH, Libraries: map[string]string{PMIxSoname: ""}}
	for _, p := range []Program{{}, {Library: OpenMPI4}, linked} {
		if !p.MayUsePMIx() {
			t.Errorf("%+v would get no server", p)
		}
	}
	if (Program{Library: MPICH}).MayUsePMIx() {
		t.Error("MPICH alone would get a server")
	}
}
