package launcher

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"tutti/internal/cli"
	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/local"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, args ...string) job.Command {
	t.Helper()
	invocation, err := cli.Parse(cli.Input{Name: "tutti", Args: args, Env: []string{"PATH=/usr/bin:/bin"}, Dir: "/"})
	must(t, err)
	return invocation.Command
}

func buildTutti(t *testing.T) *reexec.Binary {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tutti")
	build := exec.Command("go", "build", "-o", path, "tutti/cmd/tutti")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return reexec.At(path)
}

func descriptors() (open []string) {
	paths, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range paths {
		target, err := os.Readlink(path)
		if err == nil {
			open = append(open, target)
		}
	}
	slices.Sort(open)
	return open
}

func children() (pids []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range paths {
		stat, _ := os.ReadFile(path + "/status")
		if bytes.Contains(stat, fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid())) {
			pids = append(pids, filepath.Base(path))
		}
	}
	return pids
}

func TestTwoLaunchesAtOnceLeaveNothingInTheirProcess(t *testing.T) {
	binary, dir := buildTutti(t), t.TempDir()
	env, open, goroutines := os.Environ(), descriptors(), goleak.IgnoreCurrent()

	// Neither can end before the other has begun.
	meet := `touch "$0/$1"; until [ -e "$0/$2" ]; do sleep .01; done; echo $1; exit $3`
	launches := []*struct {
		command        job.Command
		stdout, stderr strings.Builder
		result         Result
	}{
		{command: parse(t, "--oversubscribe", "-n", "2", "sh", "-c", meet, dir, "one", "two", "0")},
		{command: parse(t, "-n", "1", "sh", "-c", meet, dir, "two", "one", "3")},
	}
	var running sync.WaitGroup
	for _, l := range launches {
		cluster, err := sched.List{}.FindCluster(context.Background(), l.command, proc.Alone{})
		must(t, err)
		method := local.Method{Config: start.Config{Processes: proc.Alone{}, Binary: binary, OwnEnv: env}}
		options := Options{Cluster: cluster, Method: method, Stdout: &l.stdout, Stderr: &l.stderr}
		running.Go(func() { l.result = Run(context.Background(), l.command, options) })
	}
	running.Wait()

	one, two := launches[0], launches[1]
	if one.result.Status() != 0 || one.stdout.String() != "one\none\n" || one.stderr.Len() > 0 {
		t.Errorf("the first gave %d, %q and %q", one.result.Status(), &one.stdout, &one.stderr)
	}
	if two.result.Status() != 3 || two.stdout.String() != "two\n" ||
		!strings.Contains(two.stderr.String(), "status 3") {
		t.Errorf("the second gave %d, %q and %q", two.result.Status(), &two.stdout, &two.stderr)
	}

	goleak.VerifyNone(t, goroutines)
	if now := descriptors(); !slices.Equal(now, open) {
		t.Errorf("the descriptors were %q, and are %q", open, now)
	}
	if left := children(); len(left) > 0 {
		t.Errorf("children are left: %q", left)
	}
	if !slices.Equal(os.Environ(), env) {
		t.Error("the environment has changed")
	}
}
