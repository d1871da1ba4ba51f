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

// cluster is real sshd and Slurm daemons on nodes made of namespaces. No traffic can leave it.
type cluster struct {
	t      *testing.T
	dir    string
	prefix string
	nodes  []string // head first
}

// newCluster starts a head and n nodes, and returns a shell on the head. settings are those of ./cluster,
// and currentSlurm.
func newCluster(t *testing.T, n int, settings ...string) *shell {
	t.Helper()
	needRoot(t)
	for _, tool := range []string{"slurmd", "slurmctld", "srun", "munged", "sshd", "ip", "nft", "tcsh"} {
		testenv.Tool(t, tool)
	}
	settings = chooseRelease(t, settings)
	script, err := filepath.Abs("cluster")
	must(t, err)
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	c := &cluster{t: t, dir: filepath.Dir(s.dir) + "/cluster", prefix: "t" + rand.Text()[:8], nodes: []string{"head"}}
	for i := range n {
		c.nodes = append(c.nodes, fmt.Sprint("n", i+1))
	}
	s.env, s.cluster, s.prefix = append(s.env, "TESTCLUSTER_DIR="+c.dir), c, []string{script, "run", "--"}
	manage := func(args ...string) {
		cmd := exec.Command(script, args...)
		cmd.Env = slices.Concat(os.Environ(), settings, []string{"TESTCLUSTER_DIR=" + c.dir})
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("cluster %s: %v\n%s", args[0], err, out)
		}
	}
	manage("up", fmt.Sprint(n), "--name", c.prefix)
	t.Cleanup(func() {
		defer manage("down")
		if !t.Failed() {
			s.awaitNothingLeft()
		}
	})
	return s
}

// on returns a shell on one node.
func (s *shell) on(node string) *shell {
	there := *s
	there.prefix = []string{s.prefix[0], "on", node, "--"}
	return &there
}

// in returns the same shell for a subtest.
func (s *shell) in(t *testing.T) *shell {
	sub := *s
	sub.t = t
	return &sub
}

// file returns the path, from outside, of a file in a node's own /run or /dev/shm.
func (c *cluster) file(node, path string) string {
	pid, err := os.ReadFile(filepath.Join(c.dir, "pid", node))
	must(c.t, err)
	return fmt.Sprintf("/proc/%s/root%s", strings.TrimSpace(string(pid)), path)
}

// leftovers lists each node's files, and its processes other than its daemons.
func (c *cluster) leftovers() []string {
	left := c.files()
	for _, info := range c.processes() {
		left = append(left, fmt.Sprintf("process %d, %s", info.PID, info.Name))
	}
	return left
}

func (c *cluster) files() []string {
	var found []string
	for _, node := range c.nodes {
		for _, dir := range []string{"/run/tmp", "/dev/shm"} {
			files, _ := filepath.Glob(c.file(node, dir) + "/*")
			for _, file := range files {
				found = append(found, node+":"+filepath.Join(dir, filepath.Base(file)))
			}
		}
	}
	return found
}

// processes lists those in the nodes' namespaces, other than the daemons.
func (c *cluster) processes() []proc.Info {
	isNode := map[string]bool{}
	for _, node := range c.nodes {
		namespace, _ := os.Readlink(strings.TrimSuffix(c.file(node, ""), "root") + "ns/net")
		isNode[namespace] = true
	}

	var found []proc.Info
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		namespace, err := os.Readlink(dir + "/ns/net")
		if err != nil || !isNode[namespace] {
			continue
		}
		info, alive := proc.Inspect(number(c.t, filepath.Base(dir)))
		daemon := job.Names("slurm*", "sshd*", "munged", "sge_*")(info.Name)
		if alive && !info.Zombie && !daemon {
			found = append(found, info)
		}
	}
	return found
}

// awaitIdleNodes waits until Slurm has taken back the last job's nodes, which it does some time after srun returns.
// Until then the next srun would say that it is queued.
func (s *shell) awaitIdleNodes() {
	s.t.Helper()
	await(s.t, "Slurm's nodes to be idle", func() bool { return s.run("squeue -h").stdout == "" })
}

// drop has a node discard the packets that match an nftables expression, until the returned function is called.
func (s *shell) drop(node, match string) (restore func()) {
	s.t.Helper()
	s.on(node).run(`nft 'add table inet cut; add chain inet cut in { type filter hook input priority 0; }; add rule inet cut in iif eth0 %s drop'`, match).succeeds()
	return func() { s.on(node).run("nft delete table inet cut").succeeds() }
}

// transport is a way to get two ranks on each of some nodes.
type transport string

const (
	overSSH transport = "ssh"
	salloc  transport = "salloc"
	sbatch  transport = "sbatch"
)

// tutti returns a script that runs tutti with some arguments, on two slots of each of the first nodes.
// It names them, because Slurm would pass over one on which the last job is still ending.
func (via transport) tutti(nodes int, format string, args ...any) string {
	arguments := fill(format, args)
	switch via {
	case overSSH:
		return fmt.Sprintf("exec tutti -host 'n[1-%d]:2' %s", nodes, arguments)
	case salloc:
		return fmt.Sprintf("exec salloc -Q -w 'n[1-%d]' --ntasks-per-node=2 tutti %s", nodes, arguments)
	}
	// sbatch --wait looks only every few seconds.
	return fmt.Sprintf(`d=$(mktemp -d -p .); mkfifo $d/status; sbatch -Q -w 'n[1-%d]' --ntasks-per-node=2 -o $d/out -e $d/err <<END
#!/bin/sh
tutti %s; echo \$? >$d/status
END
read status <$d/status; cat $d/out; cat $d/err >&2; exit $status`, nodes, arguments)
}

// forTransports runs a test over ssh and under Slurm, each on its own cluster.
func forTransports(t *testing.T, nodes int, test func(*testing.T, *shell, transport)) {
	t.Parallel()
	for _, via := range []transport{overSSH, salloc} {
		t.Run(string(via), func(t *testing.T) {
			t.Parallel()
			test(t, newCluster(t, nodes), via)
		})
	}
}

// quickInit spares the libraries a second of probing for fabrics, in tests that are about something else.
var quickInit = []string{"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=^ofi,uct,openib", "UCX_MEM_EVENTS=no"}

func (s *shell) with(env ...string) *shell {
	changed := *s
	changed.env = s.env.With(env)
	return &changed
}

func parentOf(t *testing.T, pid int) int {
	t.Helper()
	info, alive := proc.Inspect(pid)
	if !alive {
		t.Fatalf("process %d is gone", pid)
	}
	return info.Parent
}

// childNamed returns the first descendant of a process that has a name.
func childNamed(t *testing.T, pid int, name string) int {
	t.Helper()
	for queue := []int{pid}; len(queue) > 0; queue = queue[1:] {
		if info, _ := proc.Inspect(queue[0]); info.Name == name {
			return info.PID
		}
		all, _ := filepath.Glob("/proc/[0-9]*")
		for _, dir := range all {
			if info, _ := proc.Inspect(number(t, filepath.Base(dir))); info.Parent == queue[0] {
				queue = append(queue, info.PID)
			}
		}
	}
	t.Fatalf("process %d has no descendant called %s", pid, name)
	return 0
}
