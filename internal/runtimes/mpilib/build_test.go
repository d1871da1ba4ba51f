package mpilib

import (
	"testing"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

func TestLoadedReadsAProcessesMaps(t *testing.T) {
	others := proc.Maps{{}, {Path: "[heap]"}, {Path: "/lib/libmpi_cxx.so.40.30.1"}}
	got := Loaded(append(others, proc.Mapping{Path: "/my mpi/libmpi.so.40.40.1", Deleted: true}))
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
