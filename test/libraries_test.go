package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"tutti/internal/job/topo"
	"tutti/internal/sys/proc"
	"tutti/test/testenv"
)

// Library names one build of an MPI.
type Library string

const (
	OpenMPI4   Library = "openmpi4" // Debian's
	OpenMPI416 Library = "openmpi416"
	OpenMPI5   Library = "openmpi5"
	MPICH4     Library = "mpich4" // Debian's
	MPICH5     Library = "mpich5"
	MVAPICH    Library = "mvapich"
	IntelMPI   Library = "intel"
)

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

func (l Library) Build(t *testing.T, source string) string {
	t.Helper()
	name := source + "." + string(l)
	switch l {
	case OpenMPI4:
		return Compile(t, testenv.Tool(t, "mpicc.openmpi"), source, name)
	case MPICH4:
		return Compile(t, testenv.Tool(t, "mpicc.mpich"), source, name)
	}
	prefix := testenv.Conda(t, string(l))
	headers := prefix
	if l == IntelMPI { // its run-time package has no headers, and it shares MPICH's ABI
		headers = testenv.Conda(t, string(MPICH5))
	}
	return Compile(t, testenv.Tool(t, "gcc"), source, name, "-I"+headers+"/include", "-L"+prefix+"/lib", "-Wl,-rpath,"+prefix+"/lib", "-lmpi")
}

var compiling sync.Mutex

// Compile builds programs/SOURCE.c, or a SOURCE that ends in .f90, into binDir, once.
func Compile(t *testing.T, compiler, source, name string, flags ...string) string {
	t.Helper()
	compiling.Lock()
	defer compiling.Unlock()
	path, file := filepath.Join(BinDir, name), "programs/"+source
	if strings.HasSuffix(source, ".f90") {
		flags = append(flags, "-lgfortran")
	} else {
		file += ".c"
	}
	if source == "heat" {
		file = "../examples/heat.c"
	}
	if _, err := os.Stat(path); err != nil {
		out, err := exec.Command(compiler, append([]string{file, "-g", "-o", path}, flags...)...).CombinedOutput()
		if err != nil {
			testenv.Need(t, !strings.Contains(string(out), ".h: No such file"), "the headers for "+name)
			t.Fatalf("build %s: %v\n%s", name, err, out)
		}
	}
	return name
}

func Hellos(size int) []string { return EachRank(size, "rank %d of %d sum %d", size, size*(size+1)/2) }

// TwoCores returns a CPU from each of two cores that share a NUMA domain.
func TwoCores(t *testing.T) (first, second int) {
	t.Helper()
	allowed, err := proc.Affinity(os.Getpid())
	Must(t, err)
	var cpus []int
	var taken topo.Set
	for cpu := range allowed.All() {
		siblings, _ := os.ReadFile("/sys/devices/system/cpu/cpu" + topo.SetOf(cpu).String() + "/topology/thread_siblings_list")
		if core, _ := topo.ParseSet(string(siblings)); !taken.Has(cpu) {
			cpus, taken = append(cpus, cpu), taken.Union(core)
		}
	}
	testenv.Need(t, runtime.NumCPU() >= 2 && len(cpus) >= 2, "two cores")
	return cpus[0], cpus[1]
}

// OnTwoCores confines a shell to two cores, so that its results are the same on any machine.
func (s *Shell) OnTwoCores() (first, second int) {
	first, second = TwoCores(s.T)
	s.Prefix = append(s.Prefix, testenv.Tool(s.T, "taskset"), "-c", topo.SetOf(first, second).String())
	return first, second
}

func NeedRoot(t *testing.T) { testenv.Need(t, os.Geteuid() == 0, "root") }

// AsNobody is the start of a command that runs as an ordinary user.
const AsNobody = "setpriv --reuid=65534 --regid=65534 --clear-groups "

func TestServerThatCannotStartIsExplained(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1", "PMIX_MCA_gds=none")
	s.Run("tutti -n 2 %s hello", OpenMPI5.Program(t)).Exits(125).Says("uses Open MPI, which needs libpmix, and .* has none that works .start the PMIx server", "--libpmix")
	s.Run("tutti -n 2 sh -c 'echo $OMPI_MCA_schizo$PMIX_RANK'").Exits(0).Prints("\n\n")
}

func TestLibpmixIsGivenTheTopology(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	for _, l := range []Library{OpenMPI4, OpenMPI5} { // hwloc is loaded after libpmix for the one, and beside it for the other
		s.Run("tutti doctor %s", l.Program(t)).Shows("hwloc +the one that libpmix uses")
	}
}
