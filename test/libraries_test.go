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

// library names one build of an MPI.
type library string

const (
	openMPI4   library = "openmpi4" // Debian's
	openMPI416 library = "openmpi416"
	openMPI5   library = "openmpi5"
	mpich4     library = "mpich4" // Debian's
	mpich5     library = "mpich5"
	mvapich    library = "mvapich"
	intelMPI   library = "intel"
)

var (
	allLibraries  = []library{openMPI4, openMPI416, openMPI5, mpich4, mpich5, mvapich, intelMPI}
	mainLibraries = []library{openMPI4, openMPI5, mpich5}
)

// forLibraries runs a test once for each library, side by side.
func forLibraries(t *testing.T, libraries []library, test func(*testing.T, library)) {
	t.Parallel()
	for _, l := range libraries {
		t.Run(string(l), func(t *testing.T) {
			t.Parallel()
			test(t, l)
		})
	}
}

// everyLibPMIx lists versions 4.2, 5 and 6, as values of --libpmix.
func everyLibPMIx(t *testing.T) []string {
	const file = "/lib/libpmix.so.2"
	return []string{"libpmix.so.2", testenv.Conda(t, "openmpi5") + file, testenv.Conda(t, "pmix6") + file}
}

// program returns the name, on the tests' PATH, of programs/mpitest.c built with the library.
func (l library) program(t *testing.T) string { return l.build(t, "mpitest") }

func (l library) build(t *testing.T, source string) string {
	t.Helper()
	name := source + "." + string(l)
	switch l {
	case openMPI4:
		return compile(t, testenv.Tool(t, "mpicc.openmpi"), source, name)
	case mpich4:
		return compile(t, testenv.Tool(t, "mpicc.mpich"), source, name)
	}
	prefix := testenv.Conda(t, string(l))
	headers := prefix
	if l == intelMPI { // its run-time package has no headers, and it shares MPICH's ABI
		headers = testenv.Conda(t, string(mpich5))
	}
	return compile(t, testenv.Tool(t, "gcc"), source, name, "-I"+headers+"/include", "-L"+prefix+"/lib", "-Wl,-rpath,"+prefix+"/lib", "-lmpi")
}

var compiling sync.Mutex

// compile builds programs/SOURCE.c, or a SOURCE that ends in .f90, into binDir, once.
func compile(t *testing.T, compiler, source, name string, flags ...string) string {
	t.Helper()
	compiling.Lock()
	defer compiling.Unlock()
	path, file := filepath.Join(binDir, name), "programs/"+source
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

func hellos(size int) []string { return eachRank(size, "rank %d of %d sum %d", size, size*(size+1)/2) }

// twoCores returns a CPU from each of two cores that share a NUMA domain.
func twoCores(t *testing.T) (first, second int) {
	t.Helper()
	allowed, err := proc.Affinity(os.Getpid())
	must(t, err)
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

// onTwoCores confines a shell to two cores, so that its results are the same on any machine.
func (s *shell) onTwoCores() (first, second int) {
	first, second = twoCores(s.t)
	s.prefix = append(s.prefix, testenv.Tool(s.t, "taskset"), "-c", topo.SetOf(first, second).String())
	return first, second
}

func needRoot(t *testing.T) { testenv.Need(t, os.Geteuid() == 0, "root") }

// asNobody is the start of a command that runs as an ordinary user.
const asNobody = "setpriv --reuid=65534 --regid=65534 --clear-groups "

func TestServerThatCannotStartIsExplained(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1", "PMIX_MCA_gds=none")
	s.run("tutti -n 2 %s hello", openMPI5.program(t)).exits(125).says("uses Open MPI, which needs libpmix, and .* has none that works .start the PMIx server", "--libpmix")
	s.run("tutti -n 2 sh -c 'echo $OMPI_MCA_schizo$PMIX_RANK'").exits(0).prints("\n\n")
}

func TestLibpmixIsGivenTheTopology(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for _, l := range []library{openMPI4, openMPI5} { // hwloc is loaded after libpmix for the one, and beside it for the other
		s.run("tutti doctor %s", l.program(t)).shows("hwloc +the one that libpmix uses")
	}
}
