package ssh

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	. "tutti/test/harness"
)

func TestSSHOptions(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3)
	s.Write("rsh", "#!/bin/sh\necho \"$1|$2|$3\" >>"+s.Dir+"/calls; shift 2; exec ssh \"$@\"\n")
	s.Run(`tutti --ssh "./rsh 'a b'" --ssh-args c -host n1,localhost,head hostname; cat calls`).Succeeds().PrintsLines("n1", "head", "head", "a b|c|n1")
	s.Run("tutti --ssh no-such-ssh -host head hostname").Succeeds().Prints("head\n")
	s.Run("tutti --ssh no-such-ssh -host n1 true").Exits(125).Says("cannot run no-such-ssh to reach n1", "--ssh")

	// A shared connection outlives the job, and neither holds it up nor is killed.
	s.Run(`tutti --ssh-args '-o ControlMaster=auto -o ControlPersist=600 -o ControlPath=%h.mux' --fan-out 1 -host n1,n2 hostname &&
		ssh -q -O exit -S n1.mux n1 && ssh -q -O exit -S $HOME/n2.mux n2`).Succeeds().PrintsLines("n1", "n2")
}

func TestBinaryIsSentWhereItIsMissing(t *testing.T) {
	ForTransports(t, 3, func(_ *testing.T, s *Shell, via Transport) {
		// /run is each node's own. n1 has the same tutti there, n2 another program, and n3 nothing.
		for _, node := range []string{"head", "n1"} {
			s.On(node).Run("mkdir /run/bin; cp %s/tutti /run/bin", BinDir).Succeeds()
		}
		s.On("n2").Run("mkdir /run/bin; cp /bin/true /run/bin/tutti").Succeeds()
		run := "PATH=/run/bin:$PATH; " + via.Tutti(3, `--fan-out 2 sh -c 'echo $(hostname) $(dirname "$(readlink /proc/$PPID/exe)")' | sort -u`)
		cache := s.Cluster.Dir + "/home/.cache/tutti"
		want := []string{"n1 /run/bin", "n2 " + cache, "n3 " + cache}
		s.Run(run).Succeeds().PrintsLines(want...)
		s.Run("cd %s; stat -c %%a .; cmp $(sha256sum </run/bin/tutti | cut -c-64) /run/bin/tutti; ls | wc -l", cache).Succeeds().Prints("700\n1\n")
		// The cached copy is used again, unless it has been damaged.
		s.Run("touch -d 2020-01-01 %s/*", cache)
		s.Run(run).Succeeds().PrintsLines(want...)
		s.Run("cd %s; date +%%Y -r *; echo x >>$(ls)", cache).Prints("2020\n")
		s.Run(run).Succeeds().PrintsLines(want...)
		s.Run("cmp %s/* /run/bin/tutti", cache).Succeeds()

		// No such node is at hand, so n3's uname is made to claim it.
		s.Write("uname", "#!/bin/sh\necho Linux ppc64le\n")
		s.On("n3").Run("mount --bind uname /usr/bin/uname").Succeeds()
		s.Run(strings.Replace(run, "--fan-out 2", "", 1)).Exits(125).Says("^n3 is Linux ppc64le, and this tutti is built for", "same architecture")
	})
}

func TestAnotherBuildAtTheSamePathIsNotUsed(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		image, err := os.ReadFile(BinDir + "/tutti")
		Must(t, err)
		id, err := exec.Command("go", "tool", "buildid", BinDir+"/tutti").Output()
		Must(t, err)
		id = bytes.TrimSpace(id)
		s.Write("other", string(bytes.ReplaceAll(image, id, []byte(strings.ToUpper(string(id))))))
		s.Run("mkdir /run/bin; cp %s/tutti /run/bin", BinDir).Succeeds()
		s.On("n1").Run("mkdir /run/bin; cp other /run/bin/tutti; ./other --version").Succeeds()
		s.On("n2").Run("mkdir /run/bin; head -c 100 other >/run/bin/tutti; chmod +x /run/bin/tutti; mount --bind /bin/bash $(realpath /bin/sh)").Succeeds()
		s.Run("PATH=/run/bin:$PATH; " + via.Tutti(2, `sh -c 'dirname "$(readlink /proc/$PPID/exe)"' | sort -u`)).Succeeds().
			Prints(s.Cluster.Dir + "/home/.cache/tutti\n")
	})
}

// configureSSH puts some lines before the cluster's own settings, until the test ends.
func configureSSH(s *Shell, lines ...string) {
	s.T.Helper()
	s.Write("ssh_config", strings.Join(lines, "\n")+"\nHost *\n")
	s.Run(`cd ~/.ssh; mv config plain; cat "$OLDPWD/ssh_config" plain >config`).Succeeds()
	s.T.Cleanup(func() { s.Run("mv ~/.ssh/plain ~/.ssh/config").Succeeds() })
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
