package harness

import (
	"testing"

	"tutti/test/testenv"
)

// Library names one build of an MPI.
type Library string

// Those that are not Debian's are named after their conda environments.
const (
	OpenMPI4   Library = "openmpi4" // Debian's
	OpenMPI416 Library = "openmpi416"
	OpenMPI5   Library = "openmpi5"
	MPICH4     Library = "mpich4" // Debian's
	MPICH5     Library = "mpich5"
	MVAPICH    Library = "mvapich"
	IntelMPI   Library = "intel"
	// CrayStandIn is programs/craympi.c, under the name of one of Cray's libraries.
	CrayStandIn Library = "cray"
)

// A test takes the main libraries where all of them would take too long.
var (
	AllLibraries  = []Library{OpenMPI4, OpenMPI416, OpenMPI5, MPICH4, MPICH5, MVAPICH, IntelMPI}
	MainLibraries = []Library{OpenMPI4, OpenMPI5, MPICH5}
)

// ForLibraries runs a test once for each library, side by side.
func ForLibraries(t *testing.T, libraries []Library, test func(*testing.T, Library)) {
	t.Parallel()
	for _, l := range libraries {
		t.Run(string(l), func(t *testing.T) {
			t.Parallel()
			test(t, l)
		})
	}
}

// EveryLibPMIx lists versions 4.2, 5 and 6, as values of --libpmix.
func EveryLibPMIx(t *testing.T) []string {
	const file = "/lib/libpmix.so.2"
	return []string{"libpmix.so.2", testenv.Conda(t, "openmpi5") + file, testenv.Conda(t, "pmix6") + file}
}

// Program returns the name, on the tests' PATH, of programs/mpitest.c built with the library.
func (l Library) Program(t *testing.T) string { return l.Build(t, "mpitest") }

// Build returns the name, on the tests' PATH, of a source in test/programs built with the library.
func (l Library) Build(t *testing.T, source string) string {
	t.Helper()
	name := source + "." + string(l)
	switch l {
	case OpenMPI4:
		return Compile(t, testenv.Tool(t, "mpicc.openmpi"), source, name)
	case MPICH4:
		return Compile(t, testenv.Tool(t, "mpicc.mpich"), source, name)
	case CrayStandIn:
		const soname = "libmpi_gnu_123.so.12"
		gcc, headers := testenv.Tool(t, "gcc"), testenv.Conda(t, string(MPICH5))+"/include"
		Compile(t, gcc, "craympi", soname, "-shared", "-fPIC", "-Wl,-soname,"+soname)
		return Compile(t, gcc, source, name, "-I"+headers, BinDir+"/"+soname, "-Wl,-rpath,"+BinDir)
	}
	prefix := testenv.Conda(t, string(l))
	headers := prefix
	if l == IntelMPI { // its run-time package has no headers, and it shares MPICH's ABI
		headers = testenv.Conda(t, string(MPICH5))
	}
	return Compile(t, testenv.Tool(t, "gcc"), source, name, "-I"+headers+"/include", "-L"+prefix+"/lib", "-Wl,-rpath,"+prefix+"/lib", "-lmpi")
}

// Hellos returns the lines that "mpitest hello" prints when all its ranks are one job.
func Hellos(size int) []string { return EachRank(size, "rank %d of %d sum %d", size, size*(size+1)/2) }

// QuickInit spares the libraries a second of probing for fabrics, in tests that are about something else.
var QuickInit = []string{"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=^ofi,uct,openib", "UCX_MEM_EVENTS=no"}

// OverOFI makes MPICH 5 use the transport whose addresses fit in a port name.
var OverOFI = []string{"MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=tcp"}
