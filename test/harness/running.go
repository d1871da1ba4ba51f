package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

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
		matches = regexp.MustCompile(pattern).FindAllStringSubmatch(r.Stdout.String(), -1)
		if len(matches) < n && ended {
			r.T.Fatalf("ended without %q\n%v", pattern, r.Wait())
		}
		return len(matches) >= n
	})
	return matches
}

// Signal reaches only the script's own process.
func (r *Running) Signal(signal syscall.Signal) { Must(r.T, r.Cmd.Process.Signal(signal)) }

// Wait fails the test if the script runs for longer than HangLimit.
func (r *Running) Wait() Result {
	r.T.Helper()
	return r.WaitFor(HangLimit)
}

// WaitFor is Wait for a script that makes many launches.
func (r *Running) WaitFor(limit time.Duration) Result {
	r.T.Helper()
	select {
	case <-r.done:
	case <-time.After(limit):
		r.T.Fatalf("hung: %s\nstdout:\n%s\nstderr:\n%s", r.Script, r.Stdout.String(), r.Stderr.String())
	}
	return Result{r.T, r.Script, r.Cmd.ProcessState.ExitCode(), r.Stdout.String(), r.Stderr.String()}
}

// Interrupt sends SIGTERM, and waits for the script.
func (r *Running) Interrupt() Result {
	r.T.Helper()
	r.Signal(syscall.SIGTERM)
	return r.Wait()
}

// Finish closes the script's stdin, and waits for it.
func (r *Running) Finish() Result {
	r.T.Helper()
	Must(r.T, r.Stdin.Close())
	return r.Wait()
}

// Terminal starts an interactive shell on a pseudo-terminal 80 columns wide.
func (s *Shell) Terminal() *Running {
	r := &Running{T: s.T, Script: "an interactive shell", Cmd: s.command("PS1='$ ' TERM=dumb exec bash --norc -i"), done: make(chan struct{})}
	screen, err := pty.StartWithSize(r.Cmd, &pty.Winsize{Rows: 24, Cols: 80})
	Must(s.T, err)
	r.Stdin = screen
	go func() {
		_, _ = io.Copy(&r.Stdout, screen)
		_ = r.Cmd.Wait()
		_ = screen.Close()
		close(r.done)
	}()
	s.T.Cleanup(func() {
		r.Press("exit\n")
		r.Wait()
	})
	r.AwaitOutput(`\$ `, 1)
	return r
}

// Press types keys into a Terminal.
func (r *Running) Press(keys string) {
	_, err := io.WriteString(r.Stdin, keys)
	Must(r.T, err)
}

// AwaitStopped takes matches whose first group is a pid.
func (s *Shell) AwaitStopped(pids [][]string) {
	s.T.Helper()
	for _, pid := range pids {
		Await(s.T, "the ranks to stop", func() bool {
			return s.Run("grep -q 'State:.T' /proc/%s/status", pid[1]).Status == 0
		})
	}
}

// AwaitAnswer asks until the answer has a text, since a rank says nothing as it enters a call.
func (s *Shell) AwaitAnswer(arguments, text string) (answer Result) {
	s.T.Helper()
	Await(s.T, text, func() bool {
		answer = s.Run("tutti status " + arguments)
		return strings.Contains(answer.Stdout, text)
	})
	return answer
}
