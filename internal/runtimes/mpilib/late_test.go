package mpilib

import (
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

func TestOnlyTuttisOwnSettingsAreCorrected(t *testing.T) {
	given := Add(nil, job.Env{InterfacesVariable + "=lo", "OMPI_MCA_btl=^ofi"})
	given = given.With(Dormant(given).Only(job.Names("OMPI_OFF_btl")))
	for _, c := range []struct {
		wrappers string
		ownPIDs  bool
		want     string
	}{
		{"", false, ""},
		{"OMPI_MCA_btl_tcp_if_exclude=docker0", false, "OMPI_OFF_btl_tcp_if_include=lo"},
		{"", true, "OMPI_OFF_btl=^ofi OMPI_MCA_btl=^sm,smcuda,vader,ofi"},
		{"OMPI_MCA_btl=self,sm", true, ""},
	} {
		var got []string
		process := Process{OpenMPI4, given.With(strings.Fields(c.wrappers)), proc.Isolation{PIDs: c.ownPIDs}}
		for _, correction := range process.Corrections(given) {
			got = append(got, correction.New)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q, own pids %v: got %q, want %q", c.wrappers, c.ownPIDs, got, c.want)
		}
	}

	direct := job.Env{"OMPI_MCA_btl=^sm,smcuda,vader"}
	if got := (Process{OpenMPI5, direct, proc.Isolation{PIDs: true}}).Corrections(direct); len(got) > 0 {
		t.Errorf("got %v, want no change where none was offered", got)
	}

	users := job.Env{InterfacesVariable + "=eth0", "OMPI_MCA_btl_tcp_if_exclude=lo", "OMPI_MCA_btl=self,sm"}
	if got := (Process{OpenMPI5, users, proc.Isolation{PIDs: true}}).Corrections(users); len(got) > 0 {
		t.Errorf("got %v, want the user's settings left alone", got)
	}
}

func TestOnlyAnIsolatedProcessLosesItsSingleCopies(t *testing.T) {
	const others = "OMPI_MCA_btl_vader_single_copy_mechanism=none I_MPI_SHM_CMA=0 "
	given := Dormant(nil)
	for _, c := range []struct {
		wrappers  string
		isolation proc.Isolation
		want      string
		cmaOff    bool
	}{
		{"", proc.Isolation{}, "", false},
		{"", proc.Isolation{Users: true}, others + "UCX_TLS=^cma UCX_POSIX_USE_PROC_LINK=n UCX_TCP_PUT_ENABLE=n", true},
		{"", proc.Isolation{Filter: true}, others + "UCX_TCP_PUT_ENABLE=n", true},
		{
			"UCX_TLS=tcp MPIR_CVAR_CH4_CMA_ENABLE=1", proc.Isolation{Users: true},
			others + "UCX_POSIX_USE_PROC_LINK=n", false,
		},
	} {
		var got []string
		process := Process{MPICH, given.With(strings.Fields(c.wrappers)), c.isolation}
		for _, correction := range process.Corrections(given) {
			got = append(got, correction.New)
			if len(correction.New) != len(correction.Old) {
				t.Errorf("got %q, want entries of one length", correction)
			}
		}
		if strings.Join(got, " ") != c.want || process.NeedsCMAOff(given) != c.cmaOff {
			t.Errorf("%+v: got %q and %v", c, got, process.NeedsCMAOff(given))
		}
	}

	if (Process{MPICH, nil, proc.Isolation{Users: true}}).NeedsCMAOff(nil) {
		t.Error("a rank that is alone on its node is corrected, want it left alone")
	}
}
