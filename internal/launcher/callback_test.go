package launcher

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/dial"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// callingBack is the method of a scheduler whose remote commands get no stdio. Its nodes are all this machine.
type callingBack struct {
	start.Simple
	dial.CallBack
}

func (callingBack) Traits() start.Traits { return start.Traits{Way: "with no stdio"} }

// A remote command is a script that gets the words to run.
const waiting = `exec "$@" <&- >&- 2>&-`

type calledLaunch struct {
	Result
	// dir holds a file for each node, with the pid of the process that ran its commands.
	dir, stdout string
}

// launchCallingBack runs one rank on each of some nodes.
func launchCallingBack(t *testing.T, binary *reexec.Binary, remote string, nodes int, args ...string) calledLaunch {
	t.Helper()
	launch := calledLaunch{dir: t.TempDir()}
	var routes []start.Route
	for node := range nodes {
		script := fmt.Sprintf(`echo $PPID >"$0/node%d"; %s`, node, remote)
		way := &start.CallBack{Name: "sh", Command: []string{"/bin/sh", "-c", script, launch.dir}}
		routes = append(routes, start.Route{Node: node, Host: fmt.Sprint("127.0.0.", node+1), CallBack: way})
	}

	command := parse(t, slices.Concat([]string{"-iface", "lo", "-n", fmt.Sprint(nodes), "-ppn", "1"}, args)...)
	config := start.Config{
		Processes: proc.Alone{}, Binary: binary, Remote: command.Remote, Env: command.Spec.Env, OwnEnv: os.Environ(),
	}
	var stdout, stderr strings.Builder
	launch.Result = Run(context.Background(), command, Options{
		Cluster: sched.OfRoutes(routes, job.SSH), Method: callingBack{CallBack: dial.NewCallBack(config)},
		Stdout: &stdout, Stderr: &stderr,
	})
	launch.stdout = stdout.String()
	return launch
}

func (l calledLaunch) parentOf(t *testing.T, node int) string {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("%s/node%d", l.dir, node))
	must(t, err)
	return strings.TrimSpace(string(text))
}

func (l calledLaunch) expectRanks(t *testing.T, want ...string) {
	t.Helper()
	got := slices.Sorted(strings.FieldsSeq(l.stdout))
	if l.Status() != 0 || !slices.Equal(got, want) {
		t.Fatalf("got %+v and the ranks %q, want success and %q", l.Failure, got, want)
	}
}

func (l calledLaunch) expectFailure(t *testing.T, want string) {
	t.Helper()
	failure := l.Failure
	if failure == nil || !strings.Contains(failure.Message, want) {
		t.Errorf("got %+v, want a failure that says %q", failure, want)
	}
	if l.stdout != "" {
		t.Errorf("got the output %q, want none", l.stdout)
	}
}

func TestAgentsThatCallBack(t *testing.T) {
	binary := buildTutti(t)

	t.Run("start each other and run a job", func(t *testing.T) {
		launch := launchCallingBack(t, binary, waiting, 3, "--fan-out", "1", "sh", "-c", "echo $TUTTI_RANK")
		launch.expectRanks(t, "0", "1", "2")

		first := launch.parentOf(t, 0)
		second := launch.parentOf(t, 1)
		third := launch.parentOf(t, 2)
		if first != fmt.Sprint(os.Getpid()) || second == first || third == first || third == second {
			t.Errorf("got the parents %s, %s and %s, want the launcher and two agents", first, second, third)
		}
	})

	const isQuestion = `case $3 in *` + reexec.Confirm + `*) %s;; esac; `
	for name, c := range map[string]struct{ remote, want string }{
		"a key that is not confirmed": {fmt.Sprintf(isQuestion, "exit 199") + waiting, "did not confirm the caller's key"},
		"a question that says 0":      {fmt.Sprintf(isQuestion, "exit 0") + waiting, "key could not be confirmed"},
		"another key of the parent's": {
			`exec sh -c "$(printf %s "$3" | sed 's/invitation=[0-9a-f]*/invitation=0/')"`, "cannot connect to port",
		},
		"a command that is refused":   {`echo "no such job" >&2; exit 1`, "no such job"},
		"a command that does nothing": {"true", "exited with status 0"},
	} {
		t.Run("fail at once with "+name, func(t *testing.T) {
			launchCallingBack(t, binary, c.remote, 1, "echo", "ran").expectFailure(t, c.want)
		})
	}

	t.Run("fail at once where tutti is missing", func(t *testing.T) {
		absent := reexec.At(binary.Path + ".absent")
		launchCallingBack(t, absent, waiting, 1, "echo", "ran").expectFailure(t, "this tutti is not there as")
	})

	t.Run("are given up if their command hangs", func(t *testing.T) {
		launch := launchCallingBack(t, binary, "exec sleep 1000", 1, "--node-timeout", "1", "echo", "ran")
		launch.expectFailure(t, "no answer for 1s (--node-timeout)")
		if left := children(); len(left) > 0 {
			t.Errorf("got the children %q, want none", left)
		}
	})
}
