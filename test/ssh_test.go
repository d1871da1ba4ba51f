package test

import (
	"strings"
	"syscall"
	"testing"
)

// configureSSH puts some lines before the cluster's own settings, until the test ends.
func configureSSH(s *shell, lines ...string) {
	s.t.Helper()
	s.write("ssh_config", strings.Join(lines, "\n")+"\nHost *\n")
	s.run(`cd ~/.ssh; mv config plain; cat "$OLDPWD/ssh_config" plain >config`).succeeds()
	s.t.Cleanup(func() { s.run("mv ~/.ssh/plain ~/.ssh/config").succeeds() })
}

// atLogin has each login of root's run a script, until the test ends.
func (s *shell) atLogin(script string) {
	s.t.Helper()
	s.write("bashrc", script+"\n")
	s.run("cp bashrc ~/.bashrc").succeeds()
	s.t.Cleanup(func() { s.run("rm ~/.bashrc").succeeds() })
}

// onOneCluster runs some tests, one after the other.
func onOneCluster(t *testing.T, nodes int, tests map[string]func(*shell)) {
	t.Parallel()
	s := newCluster(t, nodes)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(s.in(t)) })
	}
}

func TestUsersSSHConfiguration(t *testing.T) {
	onOneCluster(t, 2, map[string]func(*shell){
		"two launches with ControlMaster": launchesShareNoMaster,
		"the same behind a jump host":     launchesShareNoMasterOfAJumpHost,
		"the same behind two":             launchesShareNoMasterOfTwoJumpHosts,
		"a master that exists":            aMasterThatExistsIsUsed,
		"interactive settings":            interactiveSettingsAreUndone,
		"a busy jump host":                aBusyJumpHostIsTriedAgain,
		"limits":                          limitsReachRemoteRanks,
	})
}

func launchesShareNoMaster(s *shell) {
	configureSSH(s, "ControlMaster auto", "ControlPath "+s.dir+"/%h.mux")
	secondLaunchOutlivesFirst(s)
}

func launchesShareNoMasterOfAJumpHost(s *shell) {
	configureSSH(s, "ControlMaster auto", "ControlPath "+s.dir+"/%h.mux", "Host n2", "ProxyJump n1")
	secondLaunchOutlivesFirst(s)
}

func launchesShareNoMasterOfTwoJumpHosts(s *shell) {
	configureSSH(s, "ControlMaster auto", "ControlPath "+s.dir+"/%C", "Host n2", "ProxyJump root@head:22,10.77.0.1")
	secondLaunchOutlivesFirst(s)
	s.run("tutti -host n2 sh -c 'echo ${SSH_CLIENT%% *}'").succeeds().prints("10.77.0.1\n")
}

func secondLaunchOutlivesFirst(s *shell) {
	const launch = "exec tutti -host n2 sh -c 'echo ready; cat'"
	first := s.start(launch)
	first.awaitOutput("ready", 1)
	second := s.start(launch)
	second.awaitOutput("ready", 1)

	for _, launch := range []*running{first, second} {
		must(s.t, launch.stdin.Close())
		launch.wait().succeeds()
	}
}

// Where a login needs a second factor, the user's master is the only way in.
func aMasterThatExistsIsUsed(s *shell) {
	configureSSH(s, "ControlMaster auto", "ControlPath "+s.dir+"/%h.mux", "PubkeyAuthentication no")
	s.run("tutti -host n1 true").exits(125).says("Permission denied", "works without a prompt")

	s.run("ssh -o PubkeyAuthentication=yes -f -N n1 >/dev/null 2>&1").succeeds()
	s.run("tutti -host n1 hostname").succeeds().prints("n1\n")
	s.run("ssh -q -O exit n1").succeeds()
}

func interactiveSettingsAreUndone(s *shell) {
	for _, setting := range []string{
		"RemoteCommand tmux attach",
		"StdinNull yes",
		"SessionType none",
		"LocalForward 8888 localhost:8888\nExitOnForwardFailure yes",
	} {
		s.t.Run(strings.Fields(setting)[0], func(t *testing.T) {
			s := s.in(t)
			configureSSH(s, setting)
			s.run("tutti -host n1,n2 hostname").succeeds().printsLines("n1", "n2")
		})
	}
}

// The jump host is a second sshd on n1, with the default MaxStartups. All hosts behind it are n2.
func aBusyJumpHostIsTriedAgain(s *shell) {
	s.run("grep -v MaxStartups $TESTCLUSTER_DIR/etc/sshd_config >jump_config").succeeds()
	jump := s.on("n1").start("exec /usr/sbin/sshd -D -e -p 2222 -f jump_config -o LogLevel=VERBOSE 2>&1")
	defer jump.wait()
	defer jump.signal(syscall.SIGTERM)
	jump.awaitOutput("Server listening", 1)
	configureSSH(s, "LogLevel QUIET", "Host behind*", "HostName n2", "ProxyJump n1:2222")

	// Ten logins of other users are under way, so that some of ours are dropped however fast the machine is.
	others := s.start(`for i in {1..10}; do exec {fd}<>/dev/tcp/n1/2222; read -r <&$fd; done; echo held; cat`)
	others.awaitOutput("held", 1)
	launch := s.start("exec tutti -host 'behind[1-24]' hostname </dev/null")
	jump.awaitOutput("drop connection", 1)
	must(s.t, others.stdin.Close())
	others.wait().succeeds()

	launch.wait().succeeds().prints(strings.Repeat("n2\n", 24))
}

func limitsReachRemoteRanks(s *shell) {
	// With --fan-out 1, n2 is started by n1.
	const show = `tutti --fan-out 1 -host head,n1,n2 bash -c 'echo $(umask; ulimit -S -s; ulimit -S -n; ulimit -S -c)'`
	s.run("umask 007; ulimit -S -s 30000 -n 777 -c 5; " + show).succeeds().
		prints(strings.Repeat("0007 30000 777 5\n", 3))
	s.run("umask 027; ulimit -S -s unlimited -n 4000 -c 0; " + show).succeeds().
		prints(strings.Repeat("0027 unlimited 4000 0\n", 3))

	s.atLogin(`[ $(hostname) != n2 ] || ulimit -s 9000 -n 900`)
	s.run("umask 022; ulimit -S -s unlimited -n 4000 -c 0; "+show).exits(0).
		printsLines("0022 unlimited 4000 0", "0022 unlimited 4000 0", "0022 9000 900 0").
		says("on n2, ulimit -s is 9000 and not unlimited", "on n2, ulimit -n is 900 and not 4000")
}
