package test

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

// NewCluster starts a head and n nodes, and returns a shell on the head. settings are those of ./cluster,
// and currentSlurm.
func NewCluster(t *testing.T, n int, settings ...string) *Shell {
	t.Helper()
	NeedRoot(t)
	for _, tool := range []string{"slurmd", "slurmctld", "srun", "munged", "sshd", "ip", "nft", "tcsh"} {
		testenv.Tool(t, tool)
	}
	settings = chooseRelease(t, settings)
	script, err := filepath.Abs("cluster")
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

// In returns the same shell for a subtest.
func (s *Shell) In(t *testing.T) *Shell {
	sub := *s
	sub.T = t
	return &sub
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

func (c *Cluster) Files() []string {
	var found []string
	for _, node := range c.Nodes {
		for _, dir := range []string{"/run/tmp", "/dev/shm"} {
			files, _ := filepath.Glob(c.File(node, dir) + "/*")
			for _, file := range files {
				found = append(found, node+":"+filepath.Join(dir, filepath.Base(file)))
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
		daemon := job.Names("slurm*", "sshd*", "munged", "sge_*")(info.Name)
		if alive && !info.Zombie && !daemon {
			found = append(found, info)
		}
	}
	return found
}

// AwaitIdleNodes waits until Slurm has taken back the last job's nodes, which it does some time after srun returns.
// Until then the next srun would say that it is queued.
func (s *Shell) AwaitIdleNodes() {
	s.T.Helper()
	Await(s.T, "Slurm's nodes to be idle", func() bool { return s.Run("squeue -h").Stdout == "" })
}

// Drop has a node discard the packets that match an nftables expression, until the returned function is called.
func (s *Shell) Drop(node, match string) (restore func()) {
	s.T.Helper()
	s.On(node).Run(`nft 'add table inet cut; add chain inet cut in { type filter hook input priority 0; }; add rule inet cut in iif eth0 %s drop'`, match).Succeeds()
	return func() { s.On(node).Run("nft delete table inet cut").Succeeds() }
}

// Transport is a way to get two ranks on each of some nodes.
type Transport string

const (
	OverSSH Transport = "ssh"
	Salloc  Transport = "salloc"
	Sbatch  Transport = "sbatch"
)

// Tutti returns a script that runs tutti with some arguments, on two slots of each of the first nodes.
// It names them, because Slurm would pass over one on which the last job is still ending.
func (via Transport) Tutti(nodes int, format string, args ...any) string {
	arguments := Fill(format, args)
	switch via {
	case OverSSH:
		return fmt.Sprintf("exec tutti -host 'n[1-%d]:2' %s", nodes, arguments)
	case Salloc:
		return fmt.Sprintf("exec salloc -Q -w 'n[1-%d]' --ntasks-per-node=2 tutti %s", nodes, arguments)
	}
	// sbatch --wait looks only every few seconds.
	return fmt.Sprintf(`d=$(mktemp -d -p .); mkfifo $d/status; sbatch -Q -w 'n[1-%d]' --ntasks-per-node=2 -o $d/out -e $d/err <<END
#!/bin/sh
tutti %s; echo \$? >$d/status
END
read status <$d/status; cat $d/out; cat $d/err >&2; exit $status`, nodes, arguments)
}

// ForTransports runs a test over ssh and under Slurm, each on its own cluster.
func ForTransports(t *testing.T, nodes int, test func(*testing.T, *Shell, Transport)) {
	t.Parallel()
	for _, via := range []Transport{OverSSH, Salloc} {
		t.Run(string(via), func(t *testing.T) {
			t.Parallel()
			test(t, NewCluster(t, nodes), via)
		})
	}
}

// QuickInit spares the libraries a second of probing for fabrics, in tests that are about something else.
var QuickInit = []string{"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=^ofi,uct,openib", "UCX_MEM_EVENTS=no"}

func (s *Shell) With(env ...string) *Shell {
	changed := *s
	changed.Env = s.Env.With(env)
	return &changed
}

func ParentOf(t *testing.T, pid int) int {
	t.Helper()
	info, alive := proc.Inspect(pid)
	if !alive {
		t.Fatalf("process %d is gone", pid)
	}
	return info.Parent
}

// ChildNamed returns the first descendant of a process that has a name.
func ChildNamed(t *testing.T, pid int, name string) int {
	t.Helper()
	for queue := []int{pid}; len(queue) > 0; queue = queue[1:] {
		if info, _ := proc.Inspect(queue[0]); info.Name == name {
			return info.PID
		}
		all, _ := filepath.Glob("/proc/[0-9]*")
		for _, dir := range all {
			if info, _ := proc.Inspect(Number(t, filepath.Base(dir))); info.Parent == queue[0] {
				queue = append(queue, info.PID)
			}
		}
	}
	t.Fatalf("process %d has no descendant called %s", pid, name)
	return 0
}
