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

// WithImage adds Apptainer, and a container called image.
func (s *Shell) WithImage() *Shell {
	prefix := testenv.Conda(s.T, "apptainer")
	script, err := filepath.Abs("../make-image")
	Must(s.T, err)
	text, err := os.ReadFile(script)
	Must(s.T, err)
	s.Write("make-image", string(text))

	binds := strings.TrimSpace(s.Run("./make-image image").Succeeds().Stdout)
	return s.With("PATH="+s.Env.Get("PATH")+":"+prefix+"/bin", "APPTAINER_BIND="+binds+","+filepath.Dir(prefix)+","+BinDir)
}

// WithOwnImage adds Apptainer, and a container called own that has nothing of the host's: Debian 13's libc, BusyBox,
// a conda library in /opt/mpi, and its builds of some programs in /opt/bin.
func (s *Shell) WithOwnImage(l Library, sources ...string) *Shell {
	s.T.Helper()
	root := s.On("head")
	root.Run(`cp -a %s own && cd own && mkdir -p etc tmp proc sys dev var/tmp opt/bin opt/mpi/share .singularity.d/env &&
		ln -s usr/bin usr/lib usr/lib64 . && cp /etc/passwd /etc/group etc/ &&
		for name in $(chroot . /bin/busybox --list); do [ -e bin/$name ] || ln -s busybox bin/$name; done`,
		testenv.Unpacked(s.T, "image")).Succeeds()
	root.Run(`from=%s; copy() { cp -al "$@" 2>/dev/null || cp -af "$@"; }
		copy $from/{lib,etc} own/opt/mpi/ && for part in $from/share/{openmpi,pmix}; do
			[ ! -d $part ] || copy $part own/opt/mpi/share/
		done`, testenv.Conda(s.T, string(l))).Succeeds()
	for _, source := range sources {
		root.Run("cp %s/%s own/opt/bin/%s", BinDir, l.Build(s.T, source), source).Succeeds()
	}

	// Apptainer passes the user's variables on after a file of this name.
	s.Write("own/.singularity.d/env/99-base.sh",
		"export PATH=/opt/bin:/bin LD_LIBRARY_PATH=/opt/mpi/lib OPAL_PREFIX=/opt/mpi PMIX_PREFIX=/opt/mpi\n")
	return s.With("PATH=" + s.Env.Get("PATH") + ":" + testenv.Conda(s.T, "apptainer") + "/bin")
}
