package mpilib

import (
	"fmt"
	"strings"
	"testing"

	"tutti/internal/job"
)

func TestOnlyTuttisOwnSettingsAreCorrected(t *testing.T) {
	given := Add(nil, job.Env{InterfacesVariable + "=lo", "OMPI_MCA_btl=^ofi"})
	given = given.With(Dormant(given))
	for _, c := range []struct {
		wrappers string
		ownPIDs  bool
		want     string
	}{
		{"", false, ""},
		{"OMPI_MCA_btl_tcp_if_exclude=docker0", false, "_MPI_MCA_btl_tcp_if_include=lo"},
		{"", true, "_MPI_MCA_btl=^ofi OMPI_MCA_btl=^sm,vader,ofi"},
		{"OMPI_MCA_btl=self,sm", true, ""},
	} {
		var got []string
		process := Process{OpenMPI4, given.With(strings.Fields(c.wrappers)), c.ownPIDs}
		for _, correction := range process.Corrections(given) {
			got = append(got, fmt.Sprintf("%c%s", correction.Letter, correction.Entry[1:]))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q, own pids %v: got %q, want %q", c.wrappers, c.ownPIDs, got, c.want)
		}
	}

	direct := job.Env{"OMPI_MCA_btl=^sm,vader"}
	if got := (Process{OpenMPI5, direct, true}).Corrections(direct); len(got) > 0 {
		t.Errorf("got %v, want no change where none was offered", got)
	}

	users := job.Env{InterfacesVariable + "=eth0", "OMPI_MCA_btl_tcp_if_exclude=lo", "OMPI_MCA_btl=self,sm"}
	if got := (Process{OpenMPI5, users, true}).Corrections(users); len(got) > 0 {
		t.Errorf("got %v, want the user's settings left alone", got)
	}
}
