// Package subprocess runs the commands that tutti needs for itself, such as ssh and srun, and keeps their last words.
package subprocess

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/sys/proc"
)

// ExitWait is the time that a helper gets to exit once its work is done.
const ExitWait = 6 * time.Second

// Helper is a running command. It has a session of its own, so that it gets no signal from the
// terminal and cannot stop the launch with a prompt.
type Helper struct {
	*proc.Process
	// Stdout buffers stdio, which is both its stdin and its stdout.
	Stdout *bufio.Reader
	stdio  *os.File
	stderr *os.File
	heard  chan struct{} // closed when stderr has been read

	mu    sync.Mutex
	lines []string // the last of stderr
}

// Start runs a command, whose Files it sets. End must follow.
func Start(starter proc.Starter, cmd proc.Command) (*Helper, error) {
	stdio, err := proc.SocketPair()
	if err != nil {
		return nil, err
	}
	stderr, err := proc.PipeFrom()
	if err != nil {
		stdio.Discard()
		return nil, err
	}

	cmd.Files = []uintptr{stdio.Theirs, stdio.Theirs, stderr.Theirs}
	cmd.Session, cmd.Helper = true, true
	process, err := starter.Start(cmd)
	if err != nil {
		stdio.Discard()
		stderr.Discard()
		return nil, err
	}
	stdio.Handed()
	stderr.Handed()

	h := &Helper{
		Process: process, Stdout: bufio.NewReader(stdio.Ours), stdio: stdio.Ours, stderr: stderr.Ours,
		heard: make(chan struct{}),
	}
	go h.collectStderr()
	return h, nil
}

func (h *Helper) collectStderr() {
	const keep = 32
	defer close(h.heard)
	reader := bufio.NewReaderSize(io.MultiReader(untilDeadline{h.stderr}, &remainder{file: h.stderr}), 1024)
	for {
		raw, err := reader.ReadSlice('\n')
		if line := strings.TrimSpace(string(raw)); line != "" {
			h.mu.Lock()
			h.lines = append(h.lines[max(0, len(h.lines)-keep):], line)
			h.mu.Unlock()
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

// LastLines returns the end of its stderr so far.
func (h *Helper) LastLines() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.lines)
}

func (h *Helper) Read(p []byte) (int, error)  { return h.Stdout.Read(p) }
func (h *Helper) Write(p []byte) (int, error) { return h.stdio.Write(p) }

// Close closes its stdin and stdout, and interrupts Read and Write.
func (h *Helper) Close() error { return h.stdio.Close() }

// CloseStdin leaves stdout readable.
func (h *Helper) CloseStdin() {
	raw, err := h.stdio.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) })
	}
}

// End waits for the process, kills it after a limit or when ctx ends, and collects its last words.
// It reports whether the process ended by itself.
func (h *Helper) End(ctx context.Context, limit time.Duration) (unaided bool) {
	_ = h.Close()
	unaided = h.EndsWithin(ctx, limit)
	if !unaided {
		h.Kill()
	}

	// A ControlPersist master may hold stderr open for hours.
	_ = h.stderr.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	<-h.heard
	_ = h.stderr.Close()
	return unaided
}

// Outcome does not wait. A process that End could not get rid of counts as killed.
func (h *Helper) Outcome() syscall.WaitStatus {
	select {
	case <-h.Done():
		return h.Wait()
	default:
		return syscall.WaitStatus(syscall.SIGKILL)
	}
}

// LastWords gives the line of stderr that most likely says why the process ended. It is for after End.
func (h *Helper) LastWords() string {
	if lines := h.LastLines(); len(lines) > 0 && !h.Outcome().Signaled() {
		return wording.Show(lines[len(lines)-1])
	}
	return "the command " + job.Fate(h.Outcome())
}
