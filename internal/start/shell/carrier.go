package shell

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

	"tutti/internal/proc"
)

// carrier is a running ssh or srun. It has a session of its own, so that it gets no signal from the
// terminal and cannot stop the launch with a prompt.
type carrier struct {
	process *proc.Process
	// stdio is both its stdin and its stdout, and reader buffers the latter.
	stdio  *os.File
	reader *bufio.Reader
	stderr *os.File
	heard  chan struct{} // closed when stderr has been read

	mu    sync.Mutex
	lines []string // the last of stderr
}

func startCarrier(table *proc.Table, cmd proc.Command) (*carrier, error) {
	stdio, err := proc.SocketPair()
	if err != nil {
		return nil, err
	}
	stderr, err := proc.PipeFrom()
	c := &carrier{stdio: stdio.Ours, reader: bufio.NewReader(stdio.Ours), stderr: stderr.Ours, heard: make(chan struct{})}
	if err == nil {
		cmd.Files, cmd.Session, cmd.Helper = []uintptr{stdio.Theirs, stdio.Theirs, stderr.Theirs}, true, true
		c.process, err = table.Start(cmd)
	}
	if err != nil {
		stdio.Discard()
		stderr.Discard()
		return nil, err
	}
	stdio.Handed()
	stderr.Handed()
	go c.collectStderr()
	return c, nil
}

func (c *carrier) collectStderr() {
	const keep = 32
	defer close(c.heard)
	for reader := bufio.NewReaderSize(c.stderr, 1024); ; {
		raw, err := reader.ReadSlice('\n')
		if line := strings.TrimSpace(string(raw)); line != "" {
			c.mu.Lock()
			c.lines = append(c.lines[max(0, len(c.lines)-keep):], line)
			c.mu.Unlock()
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

func (c *carrier) lastLines() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.lines)
}

// fate returns the first thing that a node's keeper or agent has said on stderr of its end, or "". Node "-" is any.
func (c *carrier) fate(node string) string {
	for _, line := range c.lastLines() {
		r, found := parseReport(line)
		if found && r.word == saysFate && (node == "-" || node == r.node) {
			return r.text
		}
	}
	return ""
}

// end waits for the process, kills it after a limit, and collects its last words.
func (c *carrier) end(limit time.Duration) {
	_ = c.stdio.Close()
	c.process.WaitOrKill(limit)
	// A ControlPersist master may hold stderr open for hours.
	_ = c.stderr.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	<-c.heard
	_ = c.stderr.Close()
}

func (c *carrier) Read(p []byte) (int, error)  { return c.reader.Read(p) }
func (c *carrier) Write(p []byte) (int, error) { return c.stdio.Write(p) }
func (c *carrier) Close() error                { return c.stdio.Close() }

func (c *carrier) send(line string) error {
	_, err := io.WriteString(c.stdio, line+"\n")
	return err
}

// errOverdue ends a context from withPatience.
var errOverdue = errors.New("no answer")

// withPatience is context.WithTimeout, except that time during which this process was suspended hardly counts.
func withPatience(parent context.Context, limit time.Duration) (context.Context, func()) {
	const steps = 8
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		for range steps {
			select {
			case <-ctx.Done():
				return
			case <-time.After(limit / steps):
			}
		}
		cancel(errOverdue)
	}()
	return ctx, func() { cancel(nil) }
}

// closeStdin leaves stdout readable.
func (c *carrier) closeStdin() {
	if raw, err := c.stdio.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) })
	}
}
