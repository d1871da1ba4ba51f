package harness

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"tutti/internal/job"
)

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

// NewShell returns a shell that inherits no variable, so that a user's settings cannot change a result.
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
		s.killAll()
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

// Must stops the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Write makes an executable file in the shell's directory.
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

func (s *Shell) killAll() {
	for _, pid := range s.Processes() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

// Leftovers lists the temporary files, shared memory and processes that the shell's scripts have left.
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

// ExpectNothingLeft does not wait, because tutti must have cleaned up by the time that it exits.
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

// In returns the same shell for a subtest.
func (s *Shell) In(t *testing.T) *Shell {
	sub := *s
	sub.T = t
	return &sub
}

// With returns the same shell with more variables.
func (s *Shell) With(env ...string) *Shell {
	changed := *s
	changed.Env = s.Env.With(env)
	return &changed
}

// Has reports whether the shell's directory has a file.
func (s *Shell) Has(name string) bool {
	_, err := os.Stat(s.Dir + "/" + name)
	return err == nil
}
