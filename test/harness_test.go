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

// HangLimit only tells a hang from a slow machine. No test asserts a speed.
var HangLimit = 2 * time.Minute

// BinDir holds tutti and the compiled test programs, and is first on every test's PATH.
var BinDir string

func TestMain(m *testing.M) {
	flag.DurationVar(&HangLimit, "hang-limit", HangLimit, "how long a launch may take before it counts as hung")
	os.Exit(runAll(m))
}

func runAll(m *testing.M) int {
	var err error
	if BinDir, err = os.MkdirTemp("", "e2e-bin-"); err == nil {
		defer func() { _ = os.RemoveAll(BinDir) }()
		build := exec.Command("go", "build", "-o", BinDir+"/", "../cmd/...")
		build.Env, build.Stderr = append([]string{"CGO_ENABLED=0"}, os.Environ()...), os.Stderr
		err = errors.Join(build.Run(), os.Chmod(BinDir, 0o755))
	}
	if err != nil {
		fmt.Println("build tutti:", err)
		return 1
	}
	return m.Run()
}

// Shell runs scripts in a directory of their own. When its test ends, it checks that they left nothing behind.
type Shell struct {
	T    *testing.T
	Dir  string
	temp string
	// Shm is the directory that scripts see as /dev/shm, or "" if they see the machine's.
	Shm  string
	mark string
	Env  job.Env
	// Prefix is a command under which scripts run.
	Prefix []string
	// Cluster, if set, is where they run.
	Cluster *Cluster
}

func NewShell(t *testing.T, env ...string) *Shell {
	t.Helper()
	root, err := os.MkdirTemp("", "e2e-")
	Must(t, err)
	s := &Shell{T: t, Dir: root + "/work", temp: root + "/tmp", mark: "TEST_MARK=" + rand.Text()}
	for _, dir := range []string{root, s.Dir, s.temp} {
		Must(t, errors.Join(os.MkdirAll(dir, 0o777), os.Chmod(dir, 0o777)))
	}
	s.Env = job.Env{"PATH=" + BinDir + ":/usr/bin:/bin:/usr/sbin", "HOME=" + s.Dir, "TMPDIR=" + s.temp, "LC_ALL=C", s.mark}.With(env)
	if os.Geteuid() == 0 {
		s.isolateShm()
	}

	t.Cleanup(func() {
		if s.Cluster == nil {
			s.ExpectNothingLeft()
		}
		for _, pid := range s.Processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		_ = os.RemoveAll(root)
	})
	return s
}

// isolateShm keeps other tests' launches out of this shell's /dev/shm. Their files could not be told from its own, and
// they would remove what it has left.
func (s *Shell) isolateShm() {
	shm, err := os.MkdirTemp("/dev/shm", "e2e-")
	Must(s.T, err)
	s.T.Cleanup(func() { _ = os.RemoveAll(shm) })
	Must(s.T, os.Chmod(shm, os.ModeSticky|0o777))

	s.Shm = shm
	const enter = `/bin/mount --no-mtab --bind "$0" /dev/shm && exec "$@"`
	s.Prefix = []string{"unshare", "--mount", "/bin/sh", "-c", enter, shm}
}

func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *Shell) Write(name, text string) {
	s.T.Helper()
	path := filepath.Join(s.Dir, name)
	Must(s.T, os.MkdirAll(filepath.Dir(path), 0o755))
	// A child writes the file. A descriptor of ours could leak into another test's fork and make it "text file busy".
	writer := exec.Command("sh", "-c", `cat >"$0" && chmod 755 "$0"`, path)
	writer.Stdin = strings.NewReader(text)
	Must(s.T, writer.Run())
}

// Processes returns the living processes that this shell's scripts started.
func (s *Shell) Processes() []int {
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

func (s *Shell) Leftovers() []string {
	if s.Cluster != nil {
		return s.Cluster.leftovers()
	}

	left, _ := filepath.Glob(s.temp + "/*")
	if s.Shm != "" {
		shared, _ := filepath.Glob(s.Shm + "/tutti-*")
		left = append(left, shared...)
	}
	for _, pid := range s.Processes() {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		left = append(left, fmt.Sprintf("process %d %q", pid, line))
	}
	return left
}

func (s *Shell) ExpectNothingLeft() {
	s.T.Helper()
	if left := s.Leftovers(); len(left) > 0 {
		s.T.Errorf("left behind: %q", left)
	}
}

// AwaitNothingLeft is for after the launcher was killed, when nothing waits for its agents.
func (s *Shell) AwaitNothingLeft() {
	s.T.Helper()
	defer s.ExpectNothingLeft()
	Await(s.T, "the clean-up", func() bool { return len(s.Leftovers()) == 0 })
}

// Await polls for a state that sends no event.
func Await(t *testing.T, what string, reached func() bool) {
	t.Helper()
	for limit := time.Now().Add(HangLimit); !reached(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Capture collects a stream while it can be read.
type Capture struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (c *Capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.Write(p)
}

func (c *Capture) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.String()
}

// Running is a script that has been started.
type Running struct {
	T              *testing.T
	Script         string
	Cmd            *exec.Cmd
	Stdin          io.WriteCloser
	Stdout, Stderr Capture
	done           chan struct{}
}

func (s *Shell) command(script string) *exec.Cmd {
	argv := slices.Concat(s.Prefix, []string{"bash", "--norc", "-o", "pipefail", "-c", script})
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.Dir, s.Env, &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// Fill formats a script. One without args is taken as it is, percent signs and all.
func Fill(script string, args []any) string {
	if len(args) == 0 {
		return script
	}
	return fmt.Sprintf(script, args...)
}

// Start begins a script. With `exec tutti`, the process is the launcher itself.
func (s *Shell) Start(format string, args ...any) *Running {
	s.T.Helper()
	r := &Running{T: s.T, Script: Fill(format, args), done: make(chan struct{})}
	r.Cmd = s.command(r.Script)
	r.Cmd.Stdout, r.Cmd.Stderr, r.Cmd.WaitDelay = &r.Stdout, &r.Stderr, HangLimit
	var err error
	r.Stdin, err = r.Cmd.StdinPipe()
	Must(s.T, errors.Join(err, r.Cmd.Start()))
	go func() {
		_ = r.Cmd.Wait()
		close(r.done)
	}()
	return r
}

// Run runs a script to its end, with no input.
func (s *Shell) Run(script string, args ...any) Result {
	s.T.Helper()
	r := s.Start(script, args...)
	_ = r.Stdin.Close()
	return r.Wait()
}

// AwaitOutput waits until stdout has n matches of a pattern, and returns them.
func (r *Running) AwaitOutput(pattern string, n int) [][]string {
	r.T.Helper()
	var matches [][]string
	Await(r.T, fmt.Sprintf("%q from %s", pattern, r.Script), func() bool {
		ended := false
		select {
		case <-r.done:
			ended = true
		default:
		}
		if matches = regexp.MustCompile(pattern).FindAllStringSubmatch(r.Stdout.String(), -1); len(matches) < n && ended {
			r.T.Fatalf("ended without %q\n%v", pattern, r.Wait())
		}
		return len(matches) >= n
	})
	return matches
}

func (r *Running) Signal(signal syscall.Signal) { Must(r.T, r.Cmd.Process.Signal(signal)) }

func (r *Running) Wait() Result {
	r.T.Helper()
	select {
	case <-r.done:
	case <-time.After(HangLimit):
		r.T.Fatalf("hung: %s\nstdout:\n%s\nstderr:\n%s", r.Script, r.Stdout.String(), r.Stderr.String())
	}
	return Result{r.T, r.Script, r.Cmd.ProcessState.ExitCode(), r.Stdout.String(), r.Stderr.String()}
}

type Result struct {
	T              *testing.T
	Script         string
	Status         int
	Stdout, Stderr string
}

func (r Result) String() string {
	return fmt.Sprintf("$ %s\nstatus %d\nstdout:\n%.3000s\nstderr:\n%.3000s", r.Script, r.Status, r.Stdout, r.Stderr)
}

func (r Result) Check(ok bool, want string, args ...any) Result {
	r.T.Helper()
	if !ok {
		r.T.Errorf("want %s\n%v", fmt.Sprintf(want, args...), r)
	}
	return r
}

func (r Result) Exits(status int) Result {
	r.T.Helper()
	return r.Check(r.Status == status, "status %d", status)
}

// Succeeds also checks that nothing was said on stderr.
func (r Result) Succeeds() Result {
	r.T.Helper()
	return r.Check(r.Status == 0 && r.Stderr == "", "status 0 and an empty stderr")
}

func (r Result) Prints(text string) Result {
	r.T.Helper()
	return r.Check(r.Stdout == text, "stdout %q", text)
}

// PrintsLines ignores their order.
func (r Result) PrintsLines(lines ...string) Result {
	r.T.Helper()
	got := strings.Split(strings.TrimSuffix(r.Stdout, "\n"), "\n")
	return r.Check(slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(lines))), "the lines %q", lines)
}

func (r Result) Shows(pattern string) Result {
	r.T.Helper()
	return r.Check(regexp.MustCompile("(?m)"+pattern).MatchString(r.Stdout), "stdout to match %q", pattern)
}

// Says checks all of tutti's own lines on stderr, with one pattern for each.
func (r Result) Says(patterns ...string) Result {
	r.T.Helper()
	own := regexp.MustCompile(`(?m)^tutti: (.*)$`).FindAllStringSubmatch(r.Stderr, -1)
	return r.Check(slices.EqualFunc(own, patterns, func(line []string, pattern string) bool {
		return regexp.MustCompile(pattern).MatchString(line[1])
	}), "tutti to say %q", patterns)
}

func (r Result) Mentions(pattern string) Result {
	r.T.Helper()
	return r.Check(regexp.MustCompile("(?m)"+pattern).MatchString(r.Stderr), "stderr to match %q", pattern)
}

// EachRank formats one line for each of n ranks.
func EachRank(n int, format string, args ...any) []string {
	lines := make([]string, n)
	for rank := range lines {
		lines[rank] = fmt.Sprintf(format, append([]any{rank}, args...)...)
	}
	return lines
}

func Number(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(text))
	Must(t, err)
	return n
}
