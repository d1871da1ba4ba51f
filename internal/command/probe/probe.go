// Package probe makes tutti an MPI program of two ranks, so that tutti doctor can try a library without a compiler.
package probe

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// Trial is one thing to try.
type Trial string

// The trials.
const (
	Init    Trial = "init"
	Split   Trial = "split"
	Spawn   Trial = "spawn"
	Connect Trial = "connect"
	Names   Trial = "names"
	child   Trial = "child"
)

// Passed starts the line with which rank 0 reports success.
const Passed = "passed: "

// Argv is the command of a probe. The agent treats it as it would the program, which led to the library.
func Argv(program, libmpi string, trial Trial) []string {
	return []string{"/proc/self/exe", reexec.Probe, program, libmpi, string(trial)}
}

// Main runs one rank, given the arguments that follow the role.
func Main(args []string) error {
	if len(args) != 3 {
		return fmt.Errorf("%s is for tutti doctor's own use", reexec.Probe)
	}
	runtime.LockOSThread()
	l, err := open(args[1])
	if err != nil {
		return err
	}
	l.call("MPI_Init", 0, 0)
	rank, outcome := l.get("MPI_Comm_rank", l.World), ""
	switch Trial(args[2]) {
	case Init:
		outcome = l.tryInit()
	case Split:
		outcome = l.trySplit()
	case Spawn:
		outcome = l.trySpawn(Argv(args[0], args[1], child))
	case Connect:
		outcome = l.tryConnect(rank)
	case Names:
		outcome = l.tryNames(rank)
	case child:
		l.meet(l.get("MPI_Comm_get_parent"))
	}
	if l.call("MPI_Finalize"); l.err == nil && rank == 0 && outcome != "" {
		fmt.Println(Passed + outcome)
	}
	l.call("exit", 0) // MPICH 5 takes leave of its launcher in an exit handler, which Go's own exit would skip
	return l.err
}

func (l *library) expect(holds bool, format string, args ...any) {
	if l.err == nil && !holds {
		l.err = fmt.Errorf(format, args...)
	}
}

// share gives both ranks the text of rank 0.
func (l *library) share(b buffer) buffer {
	const ints = 512
	l.call("MPI_Bcast", b.address(), ints, l.Int, 0, l.World)
	return b
}

func (l *library) meet(others uintptr) {
	l.call("MPI_Barrier", others)
	l.call("MPI_Comm_disconnect", l.words(others))
}

func (l *library) tryInit() string {
	size, version := l.get("MPI_Comm_size", l.World), l.buffer("")
	l.expect(size == 2, "the ranks form a job of %d, not of 2", size)
	l.expect(l.share(l.buffer("rank "+os.Getenv("TUTTI_RANK"))).String() == "rank 0", "a broadcast lost its data")
	l.get("MPI_Get_library_version", version.address())
	name, _, _ := strings.Cut(strings.ReplaceAll(version.String(), "\n", ","), ",")
	return "two ranks started and talked, on " + strings.Join(strings.Fields(name), " ")
}

// trySplit compares the library's split by package with what the kernel says. Each rank must be bound to a core.
func (l *library) trySplit() string {
	cpus, err := proc.Affinity(os.Getpid())
	if l.expect(err == nil, "%v", err); err != nil {
		return ""
	}
	id, _ := os.ReadFile(filepath.Join("/sys/devices/system/cpu", fmt.Sprint("cpu", slices.Collect(cpus.All())[0]), "topology/physical_package_id"))
	place, info := hostaddr.Hostname()+" "+string(id), l.NoInfo
	together := l.share(l.buffer(place)).String() == place
	if l.PackageName != "" {
		info = l.get("MPI_Info_create")
		l.call("MPI_Info_set", info, l.text(mpilib.ResourceKey), l.text(l.PackageName))
	}
	part := l.get("MPI_Comm_split_type", l.World, l.SplitPackage, 0, info)
	if part == l.WholeNode {
		part = l.get("MPI_Comm_split_type", l.World, l.SplitShared, 0, l.NoInfo)
	}
	size := l.get("MPI_Comm_size", part)
	if l.get("MPI_Comm_rank", l.World) == 1 {
		l.expect(size == 2 == together, "a split by package has %d ranks, which the kernel contradicts", size)
	}
	return "a split by package agrees with the kernel"
}

func (l *library) trySpawn(argv []string) string {
	var args []uintptr
	for _, arg := range argv[1:] {
		args = append(args, l.text(arg))
	}
	children := l.buffer("")
	l.call("MPI_Comm_spawn", l.text(argv[0]), l.words(args...), 1, l.NoInfo, 0, l.World, children.address(), 0)
	l.meet(children.word())
	return "a child was spawned, and met its parents"
}

func (l *library) tryConnect(rank uintptr) string {
	port, verb := l.buffer(""), "MPI_Comm_connect"
	if rank == 0 {
		l.call("MPI_Open_port", l.NoInfo, port.address())
		verb = "MPI_Comm_accept"
	}
	l.meet(l.get(verb, l.share(port).address(), l.NoInfo, 0, l.Self))
	return "one rank connected to the other's port"
}

func (l *library) tryNames(rank uintptr) string {
	const port = "tutti-doctor-port"
	name, found := l.text("tutti-doctor"), l.buffer("")
	if rank == 0 {
		l.call("MPI_Publish_name", name, l.NoInfo, l.text(port))
	}
	l.call("MPI_Barrier", l.World)
	l.call("MPI_Lookup_name", name, l.NoInfo, found.address())
	l.expect(found.String() == port, "a lookup gave %q for %q", found, port)
	l.call("MPI_Barrier", l.World)
	return "a published name was found"
}
