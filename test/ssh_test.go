package test

import (
	"strings"
	"syscall"
	"testing"
)

// configureSSH puts some lines before the cluster's own settings, until the test ends.
func configureSSH(s *Shell, lines ...string) {
	s.T.Helper()
	s.Write("ssh_config", strings.Join(lines, "\n")+"\nHost *\n")
	s.Run(`cd ~/.ssh; mv config plain; cat "$OLDPWD/ssh_config" plain >config`).Succeeds()
	s.T.Cleanup(func() { s.Run("mv ~/.ssh/plain ~/.ssh/config").Succeeds() })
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

func TestUsersSSHConfiguration(t *testing.T) {
	OnOneCluster(t, 2, map[string]func(*Shell){
		"two launches with ControlMaster": launchesShareNoMaster,
		"the same behind a jump host":     launchesShareNoMasterOfAJumpHost,
		"the same behind two":             launchesShareNoMasterOfTwoJumpHosts,
		"a master that exists":            aMasterThatExistsIsUsed,
		"interactive settings":            interactiveSettingsAreUndone,
		"a busy jump host":                aBusyJumpHostIsTriedAgain,
		"limits":                          limitsReachRemoteRanks,
	})
}

func launchesShareNoMaster(s *Shell) {
	configureSSH(s, "ControlMaster auto", "ControlPath "+s.Dir+"/%h.mux")
	secondLaunchOutlivesFirst(s)
}

func launchesShareNoMasterOfAJumpHost(s *Shell) {
	configureSSH(s, "ControlMaster auto", "ControlPath "+s.Dir+"/%h.mux", "Host n2", "ProxyJump n1")
	secondLaunchOutlivesFirst(s)
}

func launchesShareNoMasterOfTwoJumpHosts(s *Shell) {
	configureSSH(s, "ControlMaster auto", "ControlPath "+s.Dir+"/%C", "Host n2", "ProxyJump root@head:22,10.77.0.1")
	secondLaunchOutlivesFirst(s)
	s.Run("tutti -host n2 sh -c 'echo ${SSH_CLIENT%% *}'").Succeeds().Prints("10.77.0.1\n")
}

func secondLaunchOutlivesFirst(s *Shell) {
	const launch = "exec tutti -host n2 sh -c 'echo ready; cat'"
	first := s.Start(launch)
	first.AwaitOutput("ready", 1)
	second := s.Start(launch)
	second.AwaitOutput("ready", 1)

	for _, launch := range []*Running{first, second} {
		Must(s.T, launch.Stdin.Close())
		launch.Wait().Succeeds()
	}
}

// Where a login needs a second factor, the user's master is the only way in.
func aMasterThatExistsIsUsed(s *Shell) {
	configureSSH(s, "ControlMaster auto", "ControlPath "+s.Dir+"/%h.mux", "PubkeyAuthentication no")
	s.Run("tutti -host n1 true").Exits(125).Says("Permission denied", "works without a prompt")

	s.Run("ssh -o PubkeyAuthentication=yes -f -N n1 >/dev/null 2>&1").Succeeds()
	s.Run("tutti -host n1 hostname").Succeeds().Prints("n1\n")
	s.Run("ssh -q -O exit n1").Succeeds()
}

func interactiveSettingsAreUndone(s *Shell) {
	for _, setting := range []string{
		"RemoteCommand tmux attach",
		"StdinNull yes",
		"SessionType none",
		"LocalForward 8888 localhost:8888\nExitOnForwardFailure yes",
	} {
		s.T.Run(strings.Fields(setting)[0], func(t *testing.T) {
			s := s.In(t)
			configureSSH(s, setting)
			s.Run("tutti -host n1,n2 hostname").Succeeds().PrintsLines("n1", "n2")
		})
	}
}

// The jump host is a second sshd on n1, with the default MaxStartups. All hosts behind it are n2.
func aBusyJumpHostIsTriedAgain(s *Shell) {
	s.Run("grep -v MaxStartups $TESTCLUSTER_DIR/etc/sshd_config >jump_config").Succeeds()
	jump := s.On("n1").Start("exec /usr/sbin/sshd -D -e -p 2222 -f jump_config -o LogLevel=VERBOSE 2>&1")
	defer jump.Wait()
	defer jump.Signal(syscall.SIGTERM)
	jump.AwaitOutput("Server listening", 1)
	configureSSH(s, "LogLevel QUIET", "Host behind*", "HostName n2", "ProxyJump n1:2222")

	// Ten logins of other users are under way, so that some of ours are dropped however fast the machine is.
	others := s.Start(`for i in {1..10}; do exec {fd}<>/dev/tcp/n1/2222; read -r <&$fd; done; echo held; cat`)
	others.AwaitOutput("held", 1)
	launch := s.Start("exec tutti -host 'behind[1-24]' hostname </dev/null")
	jump.AwaitOutput("drop connection", 1)
	Must(s.T, others.Stdin.Close())
	others.Wait().Succeeds()

	launch.Wait().Succeeds().Prints(strings.Repeat("n2\n", 24))
}

func limitsReachRemoteRanks(s *Shell) {
	// With --fan-out 1, n2 is started by n1.
	const show = `tutti --fan-out 1 -host head,n1,n2 bash -c 'echo $(umask; ulimit -S -s; ulimit -S -n; ulimit -S -c)'`
	s.Run("umask 007; ulimit -S -s 30000 -n 777 -c 5; " + show).Succeeds().
		Prints(strings.Repeat("0007 30000 777 5\n", 3))
	s.Run("umask 027; ulimit -S -s unlimited -n 4000 -c 0; " + show).Succeeds().
		Prints(strings.Repeat("0027 unlimited 4000 0\n", 3))

	s.AtLogin(`[ $(hostname) != n2 ] || ulimit -s 9000 -n 900`)
	s.Run("umask 022; ulimit -S -s unlimited -n 4000 -c 0; "+show).Exits(0).
		PrintsLines("0022 unlimited 4000 0", "0022 unlimited 4000 0", "0022 9000 900 0").
		Says("on n2, ulimit -s is 9000 and not unlimited", "on n2, ulimit -n is 900 and not 4000")
}
