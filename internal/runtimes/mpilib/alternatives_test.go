package mpilib

import (
	"os"
	"testing"

	"tutti/internal/job"
)

func TestOfTwoMPIsInOneFolderThatOfMpiccIsOnPath(t *testing.T) {
	for compiler, wantsOpenMPI := range map[string]bool{"mpicc.mpich": false, "opal_wrapper": true} {
		tr := newTree(t)
		tr.link("bin/ompi_info", tr.link("lib/libmpi.so.40"), "-Wl,-rpath,$ORIGIN/../lib")
		tr.link("bin/mpichversion", tr.link("lib/libmpich.so.12"), "-Wl,-rpath,$ORIGIN/../lib")
		err := os.Symlink(tr.write("bin/"+compiler, ""), tr.root+"/bin/mpicc")
		if err != nil {
			t.Fatal(err)
		}

		got := OnPath(job.Env{"PATH=" + tr.root + "/bin"}).Library
		if got == Unknown || got.IsOpenMPI() != wantsOpenMPI {
			t.Errorf("with %s as mpicc: got %v, want its own MPI", compiler, got)
		}
	}
}
