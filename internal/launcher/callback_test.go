package launcher

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/dial"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// callingBack is the method of a scheduler whose remote commands get no stdio. Its nodes are all this machine.
type callingBack struct {
	start.Simple
	dial.CallBack
}

func (callingBack) Traits() start.Traits { return start.Traits{Way: "with no stdio"} }

// A remote command is a script that gets the agent's words. $dir is the folder that the nodes share.
const (
	waiting  = `exec "$@" <&- >&- 2>&-`
	detached = `setsid "$@" </dev/null >/dev/null 2>&1 &`
)

type calledLaunch struct {
	Result
	// dir holds a file for each node, with its agent's words and the pid of the process that started it.
	dir, stdout string
}

// launchCallingBack runs one rank on each of some nodes, and checks that no secret is left behind.
func launchCallingBack(t *testing.T, binary *reexec.Binary, remote string, nodes int, args ...string) calledLaunch {
	t.Helper()
	launch := calledLaunch{dir: t.TempDir()}
	var routes []start.Route
	for node := range nodes {
		script := fmt.Sprintf(`dir=$0; echo "$PPID $*" >"$dir/node%d"; %s`, node, remote)
		way := &start.CallBack{Command: []string{"sh", "-c", script, launch.dir}, Dir: launch.dir}
		routes = append(routes, start.Route{Node: node, Host: fmt.Sprint("127.0.0.", node+1), CallBack: way})
	}

	command := parse(t, slices.Concat([]string{"-iface", "lo", "-n", fmt.Sprint(nodes), "-ppn", "1"}, args)...)
	config := start.Config{
		Processes: proc.Alone{}, Binary: binary, Remote: command.Remote, Env: command.Spec.Env, OwnEnv: os.Environ(),
	}
	var stdout, stderr strings.Builder
	launch.Result = Run(context.Background(), command, Options{
		Cluster: sched.OfRoutes(routes, job.SSH), Method: callingBack{CallBack: dial.CallBack{Config: config}},
		Stdout: &stdout, Stderr: &stderr,
	})
	launch.stdout = stdout.String()

	left, _ := filepath.Glob(launch.dir + "/.tutti-call-*")
	if len(left) > 0 {
		t.Errorf("got the files %q after the launch, want none", left)
	}
	return launch
}

func (l calledLaunch) startOf(t *testing.T, node int) (parent, words string) {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("%s/node%d", l.dir, node))
	must(t, err)
	parent, words, _ = strings.Cut(string(text), " ")
	return parent, words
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
	if failure == nil || failure.Cause != job.CauseNodeStart || !strings.Contains(failure.Message, want) {
		t.Errorf("got %+v, want a failure to start a node that says %q", failure, want)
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

		first, _ := launch.startOf(t, 0)
		second, _ := launch.startOf(t, 1)
		third, _ := launch.startOf(t, 2)
		if first != fmt.Sprint(os.Getpid()) || second == first || third == first || third == second {
			t.Errorf("got the parents %s, %s and %s, want the launcher and two agents", first, second, third)
		}
	})

	// Here the launcher starts both. On one machine, an agent would take a detached keeper for what a rank has left.
	t.Run("outlive a command that returns at once", func(t *testing.T) {
		launchCallingBack(t, binary, detached, 2, "sh", "-c", "echo $TUTTI_RANK").expectRanks(t, "0", "1")
	})

	t.Run("have no secret in their arguments or variables", func(t *testing.T) {
		const record = `cat "$dir"/.tutti-call-* >"$dir/invitation"; env >"$dir/env"; `
		launch := launchCallingBack(t, binary, record+waiting, 1, "true")
		invitation, err := os.ReadFile(launch.dir + "/invitation")
		must(t, err)
		env, err := os.ReadFile(launch.dir + "/env")
		must(t, err)

		_, secret, _ := strings.Cut(string(invitation), `"Secret":"`)
		_, words := launch.startOf(t, 0)
		if launch.Status() != 0 || strings.Contains(words+string(env), secret[:64]) {
			t.Errorf("got %+v and the words %q, want success and no secret", launch.Failure, words)
		}
	})

	swap := `sed -i 's/"Secret":"[0-9a-f]*"/"Secret":"` + mtls.NewSecret().Text() + `"/' "$dir"/.tutti-call-*; `
	for name, c := range map[string]struct{ remote, want string }{
		"a wrong secret":                {swap + `exec "$@"`, "the other end does not know the job's secret"},
		"a wrong secret, and no stderr": {swap + waiting, "the command exited with status 125"},
		"a file that others can read":   {`chmod g+r "$dir"/.tutti-call-*; exec "$@"`, "only you can read"},
		"a command that is refused":     {`echo "no such job" >&2; exit 1`, "127.0.0.1: no such job"},
	} {
		t.Run("fail at once with "+name, func(t *testing.T) {
			launchCallingBack(t, binary, c.remote, 1, "echo", "ran").expectFailure(t, c.want)
		})
	}

	t.Run("fail at once where tutti is missing", func(t *testing.T) {
		absent := reexec.At(binary.Path + ".absent")
		launchCallingBack(t, absent, waiting, 1, "echo", "ran").expectFailure(t, "this tutti is not there as")
	})

	for name, remote := range map[string]string{"hangs": "exec sleep 1000", "succeeds": "true"} {
		t.Run("are given up if none calls and their command "+name, func(t *testing.T) {
			launch := launchCallingBack(t, binary, remote, 1, "--node-timeout", "1", "echo", "ran")
			launch.expectFailure(t, "no answer for 1s (--node-timeout)")
			if left := children(); len(left) > 0 {
				t.Errorf("got the children %q, want none", left)
			}
		})
	}
}
