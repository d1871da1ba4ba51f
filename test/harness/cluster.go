package harness

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
	"tutti/test/testenv"
)

// Cluster is real sshd and Slurm daemons on nodes made of namespaces. No traffic can leave it.
type Cluster struct {
	t      *testing.T
	Dir    string
	prefix string
	Nodes  []string // head first
}

// NewCluster starts a head and n nodes, and returns a shell on the head. settings are those of test/cluster,
// and CurrentSlurm.
func NewCluster(t *testing.T, n int, settings ...string) *Shell {
	t.Helper()
	NeedRoot(t)
	for _, tool := range []string{"slurmd", "slurmctld", "srun", "munged", "sshd", "ip", "nft", "tcsh"} {
		testenv.Tool(t, tool)
	}
	settings = chooseRelease(t, settings)
	script, err := filepath.Abs("../cluster")
	Must(t, err)
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	c := &Cluster{t: t, Dir: filepath.Dir(s.Dir) + "/cluster", prefix: "t" + rand.Text()[:8], Nodes: []string{"head"}}
	for i := range n {
		c.Nodes = append(c.Nodes, fmt.Sprint("n", i+1))
	}
	s.Env, s.Cluster, s.Prefix = append(s.Env, "TESTCLUSTER_DIR="+c.Dir), c, []string{script, "run", "--"}
	manage := func(args ...string) {
		cmd := exec.Command(script, args...)
		cmd.Env = slices.Concat(os.Environ(), settings, []string{"TESTCLUSTER_DIR=" + c.Dir})
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("cluster %s: %v\n%s", args[0], err, out)
		}
	}
	manage("up", fmt.Sprint(n), "--name", c.prefix)
	t.Cleanup(func() {
		defer manage("down")
		if !t.Failed() {
			s.AwaitNothingLeft()
		}
	})
	return s
}

// On returns a shell on one node.
func (s *Shell) On(node string) *Shell {
	there := *s
	there.Prefix = []string{s.Prefix[0], "on", node, "--"}
	return &there
}

// File returns the path, from outside, of a file in a node's own /run or /dev/shm.
func (c *Cluster) File(node, path string) string {
	pid, err := os.ReadFile(filepath.Join(c.Dir, "pid", node))
	Must(c.t, err)
	return fmt.Sprintf("/proc/%s/root%s", strings.TrimSpace(string(pid)), path)
}

// leftovers lists each node's files, and its processes other than its daemons.
func (c *Cluster) leftovers() []string {
	left := c.Files()
	for _, info := range c.Processes() {
		left = append(left, fmt.Sprintf("process %d, %s", info.PID, info.Name))
	}
	return left
}

// Files lists what the nodes have in their own TMPDIR and /dev/shm.
func (c *Cluster) Files() []string {
	var found []string
	for _, node := range c.Nodes {
		for _, dir := range []string{"/run/tmp", "/dev/shm"} {
			files, _ := filepath.Glob(c.File(node, dir) + "/*")
			for _, file := range files {
				if name := filepath.Base(file); !strings.HasPrefix(name, "flux-") { // a real Flux leaves those
					found = append(found, node+":"+filepath.Join(dir, name))
				}
			}
		}
	}
	return found
}

// Processes lists those in the nodes' namespaces, other than the daemons.
func (c *Cluster) Processes() []proc.Info {
	isNode := map[string]bool{}
	for _, node := range c.Nodes {
		namespace, _ := os.Readlink(strings.TrimSuffix(c.File(node, ""), "root") + "ns/net")
		isNode[namespace] = true
	}

	var found []proc.Info
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		namespace, err := os.Readlink(dir + "/ns/net")
		if err != nil || !isNode[namespace] {
			continue
		}
		info, alive := proc.Inspect(Number(c.t, filepath.Base(dir)))
		daemon := job.Names("slurm*", "sshd*", "munged", "sge_*", "flux-broker*", "job-*", "sched-*",
			"pbs_mom", "pbs_server*", "pbs_sched", "pbs_comm", "pbs_ds_*", "postgres")(info.Name)
		if alive && !info.Zombie && !daemon {
			found = append(found, info)
		}
	}
	return found
}

// Drop has a node discard the packets that match an nftables expression, until the returned function is called.
func (s *Shell) Drop(node, match string) (restore func()) {
	s.T.Helper()
	s.On(node).Run(`nft 'add table inet cut; add chain inet cut in { type filter hook input priority 0; }; add rule inet cut in iif eth0 %s drop'`, match).Succeeds()
	return func() { s.On(node).Run("nft delete table inet cut").Succeeds() }
}

// AtLogin has each login of root's run a script, until the test ends.
func (s *Shell) AtLogin(script string) {
	s.T.Helper()
	s.Write("bashrc", script+"\n")
	s.Run("cp bashrc ~/.bashrc").Succeeds()
	s.T.Cleanup(func() { s.Run("rm ~/.bashrc").Succeeds() })
}

// OnOneCluster runs some tests, one after the other.
func OnOneCluster(t *testing.T, nodes int, tests map[string]func(*Shell)) {
	t.Parallel()
	s := NewCluster(t, nodes)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(s.In(t)) })
	}
}

// AsUser returns a cluster's shell for an ordinary user, who can read the conda environments wherever they are.
func AsUser(t *testing.T, nodes int) *Shell { return NewCluster(t, nodes).ForTester() }

// ForTester is AsUser for a cluster that is up.
func (s *Shell) ForTester() *Shell {
	cache := filepath.Dir(testenv.Conda(s.T, "apptainer"))
	const expose = `for ((top = 2; ; top++)); do closed=$(cut -d/ -f1-$top <<<%[1]s); [ $closed != %[1]s ] || exit 0
		[ -n "$(find $closed -maxdepth 0 -perm -o=x)" ] || break; done
		mkdir /run/cache && mount --bind %[1]s /run/cache && mount -t tmpfs -o mode=755 none $closed &&
		mkdir -p %[1]s && mount --bind /run/cache %[1]s`
	for _, node := range s.Cluster.Nodes {
		s.On(node).Run(expose, cache).Succeeds()
	}

	return s.With("USER=tester").AsTesterOn("head")
}

// AsTesterOn returns a shell for the cluster's ordinary user on one node.
func (s *Shell) AsTesterOn(node string) *Shell {
	user := s.On(node)
	become := "setpriv --reuid=4242 --regid=65534 --clear-groups env HOME=" + s.Cluster.Dir + "/tester"
	user.Prefix = slices.Concat(user.Prefix, strings.Fields(become))
	return user
}
