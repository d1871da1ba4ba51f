package test

import (
	"fmt"
	"regexp"
	"syscall"
	"testing"
)

// flood prints floodSize bytes, and goes on only when a file called go exists.
const (
	flood     = `sh -c 'seq 1000000 1999999; until [ -e go ]; do sleep .05; done; seq 2000000 4999999'`
	floodSize = 32_000_000
)

// countSent has a node count the bytes that its sshd sends, and those from any other port to other nodes.
func (s *shell) countSent(node string) (read func() (ssh, other int)) {
	s.t.Helper()
	s.on(node).run(`nft 'add table inet count; delete table inet count; add table inet count
		add chain inet count out { type filter hook output priority 0; }
		add rule inet count out oif eth0 tcp sport 22 counter
		add rule inet count out oif eth0 tcp sport > 22 tcp dport > 22 counter'`).succeeds()
	return func() (int, int) {
		counters := regexp.MustCompile(`bytes (\d+)`).FindAllStringSubmatch(s.on(node).run("nft list table inet count").stdout, -1)
		return number(s.t, counters[0][1]), number(s.t, counters[1][1])
	}
}

func TestHeavyOutputBypassesSSH(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	want := s.run("seq 1000000 4999999 | cksum").stdout
	for _, flags := range []string{"-host n2", "--fan-out 1 -host n1:0,n2"} {
		sent := s.countSent("n2")
		job := s.start("rm -f go; tutti %s -n 1 %s | cksum", flags, flood)
		awaitShortcut(s, sent)
		s.run("touch go")
		job.wait().succeeds().prints(want)
		if ssh, other := sent(); ssh > floodSize/3 || other < floodSize/2 {
			t.Errorf("with %s, ssh carried %d bytes and the shortcut %d", flags, ssh, other)
		}
	}

	// Light output, the flag and a jump host each keep all traffic inside ssh.
	for _, arguments := range []string{"seq 1000", "--ssh-only " + flood, "--ssh-args '-J n1' " + flood} {
		sent := s.countSent("n2")
		s.run("tutti -host n2 -n 1 %s | wc -c", arguments).succeeds().shows(fmt.Sprintf("^(3893|%d)$", floodSize))
		if _, other := sent(); other != 0 {
			t.Errorf("with %s, %d bytes went beside ssh", arguments, other)
		}
	}

	s.drop("n2", "tcp dport != 22")
	s.run("tutti -host n2 -n 1 %s | cksum", flood).succeeds().prints(want)
}

// awaitShortcut waits for a handshake, and then for the port to close, which it does when the agent moves.
func awaitShortcut(s *shell, sent func() (ssh, other int)) {
	s.t.Helper()
	await(s.t, "the shortcut", func() bool {
		_, other := sent()
		return other > 0 && s.on("n2").run("ss -Hltn src 10.77.0.2").stdout == ""
	})
}

func TestFaultsWhileOutputBypassesSSH(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	var restore []func()
	for _, c := range []struct {
		fault   func(launcher, agent int)
		message string
	}{
		{func(_, agent int) { must(t, syscall.Kill(agent, syscall.SIGKILL)) }, "tutti's agent was killed by SIGKILL"},
		{func(_, agent int) { must(t, syscall.Kill(parentOf(t, agent), syscall.SIGKILL)) }, "tutti's keeper was killed"},
		{func(launcher, _ int) { must(t, syscall.Kill(childNamed(t, launcher, "ssh"), syscall.SIGKILL)) }, "its ssh was killed by SIGKILL"},
		{func(int, int) {
			restore = []func(){s.drop("head", "tcp sport 22"), s.drop("n2", "tcp dport 22")}
		}, "its ssh stopped answering"},
		{func(int, int) { s.drop("head", "ip saddr 10.77.0.2") }, "no answer for 3s"},
	} {
		sent := s.countSent("n2")
		job := s.start(`exec tutti --node-timeout 3 -host n2 -n 1 sh -c 'echo $PPID >agent; seq 1000000 1999999; sleep 1000' >/dev/null`)
		awaitShortcut(s, sent)
		restore = nil
		c.fault(job.cmd.Process.Pid, number(t, s.run("cat agent").stdout))
		job.wait().exits(125).mentions("^tutti: lost n2: " + c.message)
		s.awaitNothingLeft()
		for _, undo := range restore {
			undo()
		}
	}
}
