package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"tutti/internal/job/topo"
	"tutti/internal/sys/proc"
	"tutti/test/testenv"
)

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

// NeedRoot skips a test for an ordinary user. In CI the test fails.
func NeedRoot(t *testing.T) { testenv.Need(t, os.Geteuid() == 0, "root") }

// AsNobody is the start of a command that runs as an ordinary user.
const AsNobody = "setpriv --reuid=65534 --regid=65534 --clear-groups "

// Freeze makes every open of a file wait, as on a file system that hangs. The kernel allows that for 45 s.
func (s *Shell) Freeze(name string) {
	s.T.Helper()
	file, err := os.Open(filepath.Join(s.Dir, name))
	Must(s.T, err)
	s.T.Cleanup(func() { _ = file.Close() })

	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	Must(s.T, err)
}

// AwaitOpener waits for a process to be held up by a frozen file.
func (s *Shell) AwaitOpener(name string) {
	s.T.Helper()
	var file unix.Stat_t // other tests of this process hold leases too
	Must(s.T, unix.Stat(filepath.Join(s.Dir, name), &file))

	Await(s.T, "the file to be opened", func() bool {
		return s.Run(`grep -q "BREAKING .* %d [0-9a-f:]*:%d " /proc/locks`, os.Getpid(), file.Ino).Status == 0
	})
}

// WithGPUs writes a machine of four NUMA domains, with NVIDIA GPUs at the second and the fourth, out of PCI order.
func (s *Shell) WithGPUs() string {
	plain := s.Run("%s -i 'package:2 group:2 [numa] core:2 pu:1' --of xml", testenv.Tool(s.T, "lstopo-no-graphics")).Stdout
	parts := regexp.MustCompile(`<object type="Group"[^>]*>`).FindAllString(plain, -1)
	for group, bus := range map[int]int{1: 0x81, 3: 0x41} {
		plain = strings.Replace(plain, parts[group], fmt.Sprintf(`%s<object type="PCIDev" gp_index="%d" pci_busid="0000:%x:00.0" `+
			`pci_type="0302 [10de:20b0] [10de:134f] a1"/>`, parts[group], 900+group, bus), 1)
	}
	s.Write("gpus.xml", plain)
	return "--topology gpus.xml"
}

// WithOwnShm gives a shell a /dev/shm that no other test uses.
func WithOwnShm(t *testing.T) *Shell {
	NeedRoot(t)
	return NewShell(t, "TUTTI_OVERSUBSCRIBE=1").With(QuickInit...)
}

// The people of a shared machine. tester is the user, whom the test cluster knows too.
const (
	AsTester   = "setpriv --reuid=4242 --regid=65534 --groups=5000 "
	AsStranger = "setpriv --reuid=4666 --regid=4666 --clear-groups "
)

// Cgroup makes one with some limits, and returns the start of a script that enters it.
// Each version of cgroups has only some of the files.
func (s *Shell) Cgroup(controller string, limits map[string]string) (enter string) {
	s.T.Helper()
	parent := "/sys/fs/cgroup/" + controller
	if _, err := os.Stat(parent); err != nil {
		parent = "/sys/fs/cgroup"
	}
	group, err := os.MkdirTemp(parent, "tutti-test-")
	testenv.Need(s.T, err == nil, "writable cgroups")
	s.T.Cleanup(func() { Await(s.T, "the cgroup to empty", func() bool { return os.Remove(group) == nil }) })
	for file, value := range limits {
		_ = os.WriteFile(group+"/"+file, []byte(value), 0o644)
	}
	return "echo $$ >" + group + "/cgroup.procs; exec "
}
