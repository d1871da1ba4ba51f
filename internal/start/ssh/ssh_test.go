package ssh

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/start/starttest"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// greeting is the node's side of the shortest dialogue.
const greeting = `echo "Welcome"; echo "@@tutti@@ - shell"; read -r script; echo "@@tutti@@ - agent"; `

// withSSH returns a method whose ssh is a script, which first records its arguments in the method's Dir.
func withSSH(t *testing.T, script string) Method {
	dir := t.TempDir()
	path := dir + "/ssh"
	err := os.WriteFile(path, []byte("#!/bin/sh\nprintf '%s\\n' \"$@\" >\"$0.args\"\n"+script), 0o700)
	if err != nil {
		t.Fatal(err)
	}
	return Method{Config: start.Config{
		Processes: proc.Alone{}, Binary: reexec.At(path), Dir: dir,
		Remote: job.Remote{SSH: []string{"ssh"}, Timeout: time.Minute},
		Env:    job.Env{"PATH=" + dir}, OwnEnv: job.Env{"PATH=" + os.Getenv("PATH")},
	}}
}

func connect(t *testing.T, method Method, route start.Route) start.Conn {
	t.Helper()
	conn, err := method.Connect(t.Context(), route)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestHostAndUserStaySeparateWords(t *testing.T) {
	method := withSSH(t, greeting)
	method.Config.Remote.SSHArgs = []string{"-p", "2"}
	connect(t, method, start.Route{Host: "n1 -v", User: "-v me"}).End(t.Context())

	recorded, err := os.ReadFile(method.Config.Dir + "/ssh.args")
	last := []string{"-l", "-v me", "n1 -v", bootstrap.ReadAndRun, ""}
	want := slices.Concat([]string{"-p", "2"}, openSSHOptions(nil), last)
	if err != nil || !slices.Equal(strings.Split(string(recorded), "\n"), want) {
		t.Errorf("got %q, %v", recorded, err)
	}
}

func TestAnotherCommandGetsNoOptionOfOpenSSH(t *testing.T) {
	got := command(job.Remote{SSH: []string{"/opt/ssh/rsh", "-n"}}, start.Route{Host: "n1"})
	if !slices.Equal(got, []string{"/opt/ssh/rsh", "-n", "n1"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheLinkFollowsTheDialogueOnTheSameStream(t *testing.T) {
	conn := connect(t, withSSH(t, greeting+`read -r line; echo "heard $line"`), start.Route{Host: "n1"})
	defer conn.End(t.Context())

	_, _ = io.WriteString(conn, "hello\n")
	got, err := io.ReadAll(conn)
	if err != nil || string(got) != "heard hello\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTheEndOfSSHIsExplainedUnlessItIsNoise(t *testing.T) {
	for script, want := range map[string]string{
		`echo "You have mail" >&2`:                        "",
		`echo "Connection to n1 closed" >&2; exit 255`:    "Connection to n1 closed",
		`echo "@@tutti@@ - fate it fell" >&2; kill -9 $$`: "it fell",
		`kill -9 $$`: "its ssh was killed by SIGKILL",
	} {
		conn := connect(t, withSSH(t, greeting+script), start.Route{Host: "n1"})
		_, _ = io.Copy(io.Discard, conn)
		got := conn.End(t.Context())
		if got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func expectFailure(t *testing.T, method Method, want string) {
	t.Helper()
	_, err := method.Connect(t.Context(), start.Route{Host: "n1"})
	failure := job.AsFailure(err)
	if failure == nil || strings.Join(failure.Lines(), "|") != want || failure.Cause != job.CauseNodeStart {
		t.Errorf("got %#v, want %q", failure, want)
	}
}

const checkLogin = "|check that `ssh n1 true` works without a prompt"

func TestAFailedLoginIsExplained(t *testing.T) {
	for script, want := range map[string]string{
		`echo Banner >&2; echo Denied >&2; exit 255`: "cannot reach n1: Denied" + checkLogin,
		`exit 3`:                              "cannot reach n1: the command exited with status 3" + checkLogin,
		`echo "@@tutti@@ - fate it fell" >&2`: "cannot start tutti on n1: it fell",
		`echo "@@tutti@@ - fate it sank"`:     "cannot start tutti on n1: it sank",
	} {
		expectFailure(t, withSSH(t, script), want)
	}
}

func TestASilentHostIsGivenUp(t *testing.T) {
	method := withSSH(t, "exec sleep 600")
	method.Config.Remote.Timeout = 40 * time.Millisecond
	expectFailure(t, method, "cannot reach n1: no answer for 40ms (--node-timeout)"+checkLogin)
}

func TestAMissingClientIsNamed(t *testing.T) {
	method := withSSH(t, "")
	method.Config.Remote.SSH = []string{"absent"}
	expectFailure(t, method, "cannot run absent to reach n1: no such file or directory"+
		"|install an ssh client, or name another command with --ssh")
}

func TestTheLaunchersOwnNodeNeedsNoLogin(t *testing.T) {
	method := withSSH(t, "exit 255")
	method.Local = starttest.Method{Serve: func(start.Route, io.ReadWriteCloser) string { return "served here" }}

	got := connect(t, method, start.Route{Direct: true}).End(t.Context())
	if got != "served here" {
		t.Errorf("got %q", got)
	}
}

func TestAHostIsAbsentOnlyIfNoServerHasAnswered(t *testing.T) {
	for words, want := range map[string]bool{
		"ssh: Could not resolve hostname n1: Name or service not known": true,
		"ssh: connect to host n1 port 22: Connection refused":           true,
		"ssh: connect to host n1 port 22: No route to host":             true,
		"n1: Permission denied (publickey).":                            false,
		"Host key verification failed.":                                 false,
	} {
		_, err := withSSH(t, "echo '"+words+"' >&2; exit 255").Connect(t.Context(), start.Route{Host: "n1"})
		if _, got := errors.AsType[start.Absent](err); got != want || job.AsFailure(err).Host != "n1" {
			t.Errorf("%s: got %#v, want n1's failure, and absent to be %v", words, err, want)
		}
	}
}

func TestAHostThatHasBecomeKnownIsNotNamedAsUnknown(t *testing.T) {
	var logins Logins
	logins.begin("n1")(t.Context(), true)
	logins.begin("n1")(t.Context(), false)
	if others := logins.begin("n2")(t.Context(), true); len(others) > 0 {
		t.Errorf("got %q, want no other", others)
	}
}
