package mpi

import (
	"regexp"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

func TestAnInnerLaunchLeavesTheOuterOnesSettings(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	const show = `sh -c 'echo $OMPI_MCA_btl_tcp_if_include/$UCX_MEM_EVENTS'`
	s.Run("tutti --no-spawn -n 1 " + show).Succeeds().Prints("lo/no\n")
	s.Run("tutti --no-spawn -n 1 tutti -host n1,n2 " + show).Succeeds().Prints("/\n/\n")
	s.Run("tutti -n 1 env UCX_MEM_EVENTS=mine tutti -host n1,n2 " + show).Succeeds().Prints("/mine\n/mine\n")
	s.Run("tutti -n 1 salloc -Q -N 2 tutti -N 1 " + show).Succeeds().Prints("/\n/\n")

	s.Run("tutti -n 1 tutti -host n1,n2 %s hello", OpenMPI5.Program(t)).Succeeds().PrintsLines(Hellos(2)...)
}

func TestOtherLaunchersVariablesDoNotBreakAJob(t *testing.T) {
	t.Parallel()
	libpmix := testenv.Conda(t, string(OpenMPI5)) + "/lib/libpmix.so.2"
	s := NewShell(t, "I_MPI_PMI_LIBRARY="+libpmix, "PALS_APID=1", "PALS_APINFO=/stale", "PMI_CONTROL_PORT=1")
	s.Run("tutti -n 2 %s hello", IntelMPI.Program(t)).Succeeds().PrintsLines(Hellos(2)...)
	s.Run("tutti -n 1 env | grep -E '^(PALS|I_MPI_PMI|PMI_CONTROL)'").Prints("")
}

func TestALaunchAndItsSpawnsShareOneFabricKey(t *testing.T) {
	t.Parallel()
	s, program := NewCluster(t, 2), OpenMPI4.Build(t, "dynamic")
	s.Write("keyed", "#!/bin/sh\necho key $OMPI_MCA_orte_precondition_transports $I_MPI_HYDRA_UUID $FI_OPX_UUID\n"+
		"exec "+program+` "$@"`)
	keyOfALaunch := func() string {
		r := s.With(QuickInit...).Run("tutti -host n1,n2 ./keyed spawn ./keyed 2 quiet").Succeeds()
		keys := regexp.MustCompile(`(?m)^key [0-9a-f]{16}-[0-9a-f]{16} [-0-9a-f]{36} [0-9a-f]{32}$`).FindAllString(r.Stdout, -1)
		if len(keys) != 4 || strings.Count(r.Stdout, keys[0]) != 4 {
			t.Fatalf("want one key for two parents and two children\n%v", r)
		}
		return keys[0]
	}
	first, second := keyOfALaunch(), keyOfALaunch()
	if first == second {
		t.Error("two launches have the same key")
	}

	s.Run("tutti -n 2 tutti -n 1 printenv FI_OPX_UUID | sort -u | wc -l").Succeeds().Prints("2\n")
}

func TestTrimmingLeavesOpenMPITheUsersTransport(t *testing.T) {
	t.Parallel()
	s, program := NewShell(t, "OMPI_MCA_pml_base_verbose=10"), OpenMPI5.Program(t)
	s.Run("tutti -n 2 %s hello", program).Exits(0).Mentions("component ob1 selected")

	s = s.With("OMPI_MCA_opal_common_ucx_tls=any", "OMPI_MCA_opal_common_ucx_devices=any")
	s.Run("tutti -n 2 %s hello", program).Exits(0).Mentions("component ucx selected")
	s.Write(".openmpi/mca-params.conf", "pml = ^ob1\n")
	s.Run("tutti -n 2 %s hello", program).Exits(0).PrintsLines(Hellos(2)...)
}

func TestAListOfInterfacesToExclude(t *testing.T) {
	t.Parallel()
	s, program := withMPI4py(t, OpenMPI5).With("TUTTI_NO_SPAWN=1"), OpenMPI5.Program(t)
	s.Run("tutti -n 2 -x OMPI_MCA_btl_tcp_if_exclude=docker0 %s hello", program).Succeeds()
	s.Run("tutti -n 2 env OMPI_MCA_btl_tcp_if_exclude=docker0 %s hello", program).Succeeds().PrintsLines(Hellos(2)...)

	// tutti cannot see what a program sets for itself.
	s.Run(`tutti -n 2 python -c 'import os; os.environ["OMPI_MCA_btl_tcp_if_exclude"] = "docker0"; import mpi4py.MPI'`).
		Exits(0).Mentions("set that with -x")
}
