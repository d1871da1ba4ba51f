// Package test drives the real tutti command, with real MPI libraries.
package test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
)

// hangLimit only tells a hang from a slow machine. No test asserts a speed.
var hangLimit = 2 * time.Minute

// binDir holds tutti and the compiled test programs, and is first on every test's PATH.
var binDir string

func TestMain(m *testing.M) {
	flag.DurationVar(&hangLimit, "hang-limit", hangLimit, "how long a launch may take before it counts as hung")
	os.Exit(runAll(m))
}

func runAll(m *testing.M) int {
	var err error
	if binDir, err = os.MkdirTemp("", "e2e-bin-"); err == nil {
		defer func() { _ = os.RemoveAll(binDir) }()
		build := exec.Command("go", "build", "-o", binDir+"/", "../cmd/...")
		build.Env, build.Stderr = append([]string{"CGO_ENABLED=0"}, os.Environ()...), os.Stderr
		err = errors.Join(build.Run(), os.Chmod(binDir, 0o755))
	}
	if err != nil {
		fmt.Println("build tutti:", err)
		return 1
	}
	return m.Run()
}

// shell runs scripts in a directory of their own. When its test ends, it checks that they left nothing behind.
type shell struct {
	t    *testing.T
	dir  string
	temp string
	// shm is the directory that scripts see as /dev/shm, or "" if they see the machine's.
	shm  string
	mark string
	env  job.Env
	// prefix is a command under which scripts run.
	prefix []string
	// cluster, if set, is where they run.
	cluster *cluster
}

func newShell(t *testing.T, env ...string) *shell {
	t.Helper()
	root, err := os.MkdirTemp("", "e2e-")
	must(t, err)
	s := &shell{t: t, dir: root + "/work", temp: root + "/tmp", mark: "TEST_MARK=" + rand.Text()}
	for _, dir := range []string{root, s.dir, s.temp} {
		must(t, errors.Join(os.MkdirAll(dir, 0o777), os.Chmod(dir, 0o777)))
	}
	s.env = job.Env{"PATH=" + binDir + ":/usr/bin:/bin:/usr/sbin", "HOME=" + s.dir, "TMPDIR=" + s.temp, "LC_ALL=C", s.mark}.With(env)
	if os.Geteuid() == 0 {
		s.isolateShm()
	}

	t.Cleanup(func() {
		if s.cluster == nil {
			s.expectNothingLeft()
		}
		for _, pid := range s.processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		_ = os.RemoveAll(root)
	})
	return s
}

// isolateShm keeps other tests' launches out of this shell's /dev/shm. Their files could not be told from its own, and
// they would remove what it has left.
func (s *shell) isolateShm() {
	shm, err := os.MkdirTemp("/dev/shm", "e2e-")
	must(s.t, err)
	s.t.Cleanup(func() { _ = os.RemoveAll(shm) })
	must(s.t, os.Chmod(shm, os.ModeSticky|0o777))

	s.shm = shm
	const enter = `/bin/mount --no-mtab --bind "$0" /dev/shm && exec "$@"`
	s.prefix = []string{"unshare", "--mount", "/bin/sh", "-c", enter, shm}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *shell) write(name, text string) {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A child writes the file. A descriptor of ours could leak into another test's fork and make it "text file busy".
	writer := exec.Command("sh", "-c", `cat >"$0" && chmod 755 "$0"`, path)
	writer.Stdin = strings.NewReader(text)
	must(s.t, writer.Run())
}

// processes returns the living processes that this shell's scripts started.
func (s *shell) processes() []int {
	var pids []int
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if env, _ := os.ReadFile(path); bytes.Contains(env, []byte(s.mark)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func (s *shell) leftovers() []string {
	if s.cluster != nil {
		return s.cluster.leftovers()
	}

	left, _ := filepath.Glob(s.temp + "/*")
	if s.shm != "" {
		shared, _ := filepath.Glob(s.shm + "/tutti-*")
		left = append(left, shared...)
	}
	for _, pid := range s.processes() {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		left = append(left, fmt.Sprintf("process %d %q", pid, line))
	}
	return left
}

func (s *shell) expectNothingLeft() {
	s.t.Helper()
	if left := s.leftovers(); len(left) > 0 {
		s.t.Errorf("left behind: %q", left)
	}
}

// awaitNothingLeft is for after the launcher was killed, when nothing waits for its agents.
func (s *shell) awaitNothingLeft() {
	s.t.Helper()
	defer s.expectNothingLeft()
	await(s.t, "the clean-up", func() bool { return len(s.leftovers()) == 0 })
}

// await polls for a state that sends no event.
func await(t *testing.T, what string, reached func() bool) {
	t.Helper()
	for limit := time.Now().Add(hangLimit); !reached(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// capture collects a stream while it can be read.
type capture struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.Write(p)
}

func (c *capture) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.String()
}

// running is a script that has been started.
type running struct {
	t              *testing.T
	script         string
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr capture
	done           chan struct{}
}

func (s *shell) command(script string) *exec.Cmd {
	argv := slices.Concat(s.prefix, []string{"bash", "--norc", "-o", "pipefail", "-c", script})
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.dir, s.env, &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// fill formats a script. One without args is taken as it is, percent signs and all.
func fill(script string, args []any) string {
	if len(args) == 0 {
		return script
	}
	return fmt.Sprintf(script, args...)
}

// start begins a script. With `exec tutti`, the process is the launcher itself.
func (s *shell) start(format string, args ...any) *running {
	s.t.Helper()
	r := &running{t: s.t, script: fill(format, args), done: make(chan struct{})}
	r.cmd = s.command(r.script)
	r.cmd.Stdout, r.cmd.Stderr, r.cmd.WaitDelay = &r.stdout, &r.stderr, hangLimit
	var err error
	r.stdin, err = r.cmd.StdinPipe()
	must(s.t, errors.Join(err, r.cmd.Start()))
	go func() {
		_ = r.cmd.Wait()
		close(r.done)
	}()
	return r
}

// run runs a script to its end, with no input.
func (s *shell) run(script string, args ...any) result {
	s.t.Helper()
	r := s.start(script, args...)
	_ = r.stdin.Close()
	return r.wait()
}

// awaitOutput waits until stdout has n matches of a pattern, and returns them.
func (r *running) awaitOutput(pattern string, n int) [][]string {
	r.t.Helper()
	var matches [][]string
	await(r.t, fmt.Sprintf("%q from %s", pattern, r.script), func() bool {
		ended := false
		select {
		case <-r.done:
			ended = true
		default:
		}
		if matches = regexp.MustCompile(pattern).FindAllStringSubmatch(r.stdout.String(), -1); len(matches) < n && ended {
			r.t.Fatalf("ended without %q\n%v", pattern, r.wait())
		}
		return len(matches) >= n
	})
	return matches
}

func (r *running) signal(signal syscall.Signal) { must(r.t, r.cmd.Process.Signal(signal)) }

func (r *running) wait() result {
	r.t.Helper()
	select {
	case <-r.done:
	case <-time.After(hangLimit):
		r.t.Fatalf("hung: %s\nstdout:\n%s\nstderr:\n%s", r.script, r.stdout.String(), r.stderr.String())
	}
	return result{r.t, r.script, r.cmd.ProcessState.ExitCode(), r.stdout.String(), r.stderr.String()}
}

type result struct {
	t              *testing.T
	script         string
	status         int
	stdout, stderr string
}

func (r result) String() string {
	return fmt.Sprintf("$ %s\nstatus %d\nstdout:\n%.3000s\nstderr:\n%.3000s", r.script, r.status, r.stdout, r.stderr)
}

func (r result) check(ok bool, want string, args ...any) result {
	r.t.Helper()
	if !ok {
		r.t.Errorf("want %s\n%v", fmt.Sprintf(want, args...), r)
	}
	return r
}

func (r result) exits(status int) result {
	r.t.Helper()
	return r.check(r.status == status, "status %d", status)
}

// succeeds also checks that nothing was said on stderr.
func (r result) succeeds() result {
	r.t.Helper()
	return r.check(r.status == 0 && r.stderr == "", "status 0 and an empty stderr")
}

func (r result) prints(text string) result {
	r.t.Helper()
	return r.check(r.stdout == text, "stdout %q", text)
}

// printsLines ignores their order.
func (r result) printsLines(lines ...string) result {
	r.t.Helper()
	got := strings.Split(strings.TrimSuffix(r.stdout, "\n"), "\n")
	return r.check(slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(lines))), "the lines %q", lines)
}

func (r result) shows(pattern string) result {
	r.t.Helper()
	return r.check(regexp.MustCompile("(?m)"+pattern).MatchString(r.stdout), "stdout to match %q", pattern)
}

// says checks all of tutti's own lines on stderr, with one pattern for each.
func (r result) says(patterns ...string) result {
	r.t.Helper()
	own := regexp.MustCompile(`(?m)^tutti: (.*)$`).FindAllStringSubmatch(r.stderr, -1)
	return r.check(slices.EqualFunc(own, patterns, func(line []string, pattern string) bool {
		return regexp.MustCompile(pattern).MatchString(line[1])
	}), "tutti to say %q", patterns)
}

func (r result) mentions(pattern string) result {
	r.t.Helper()
	return r.check(regexp.MustCompile("(?m)"+pattern).MatchString(r.stderr), "stderr to match %q", pattern)
}

// eachRank formats one line for each of n ranks.
func eachRank(n int, format string, args ...any) []string {
	lines := make([]string, n)
	for rank := range lines {
		lines[rank] = fmt.Sprintf(format, append([]any{rank}, args...)...)
	}
	return lines
}

func number(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(text))
	must(t, err)
	return n
}
