package flux

import (
	"bufio"
	"context"
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/start/bootstrap"
	"tutti/internal/sys/proc"
)

// rankError is how flux exec tells that it cannot start or has lost one of its processes. It goes on with the others.
var rankError = regexp.MustCompile(`^flux-exec: Error: rank (\d+): /bin/sh: (.*)`)

// client is a running flux exec. Its stdin and stderr are separate pipes, since it makes the first non-blocking, and
// would drop what did not fit if they were one socket.
type client struct {
	process       *proc.Process
	stdin, stderr *os.File
	lines         *bufio.Reader
	// hosts holds the name of each rank's host.
	hosts map[int]string
	// noise is the last line that was no report.
	noise string
}

// runExec gives the client a session of its own. It would die of the signal that ends the job, and the brokers would
// then kill the keepers.
func runExec(starter proc.Starter, env job.Env, args []string, hosts map[int]string) (*client, error) {
	path, err := proc.Find("flux", env.Get("PATH"))
	if err != nil {
		return nil, err
	}
	stdin, err := proc.PipeTo()
	if err != nil {
		return nil, err
	}
	stderr, err := proc.PipeFrom()
	if err != nil {
		stdin.Discard()
		return nil, err
	}

	process, err := starter.Start(proc.Command{
		Path: path, Argv: append([]string{"flux", "exec"}, args...), Env: env,
		Files: []uintptr{stdin.Theirs, stderr.Theirs, stderr.Theirs}, Session: true, Helper: true,
	})
	if err != nil {
		stdin.Discard()
		stderr.Discard()
		return nil, err
	}
	stdin.Handed()
	stderr.Handed()

	return &client{
		process: process, stdin: stdin.Ours, stderr: stderr.Ours, lines: bufio.NewReader(stderr.Ours), hosts: hosts,
	}, nil
}

// next returns the next report, under the name of its host.
func (c *client) next() (bootstrap.Report, error) {
	for {
		raw, err := c.lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return bootstrap.Report{}, err
		}

		line := strings.TrimSpace(string(raw))
		r, isReport := reportIn(line)
		if isReport && err == nil {
			return c.withHost(r)
		}
		if line != "" {
			c.noise = line
		}
	}
}

// reportIn takes an error of flux exec's own for the fate of that rank's node.
func reportIn(line string) (bootstrap.Report, bool) {
	match := rankError.FindStringSubmatch(line)
	if match == nil {
		return bootstrap.ParseReport(line)
	}
	return bootstrap.Report{Node: match[1], Word: bootstrap.SaysFate, Text: "flux exec says: " + match[2]}, true
}

// withHost fails for a node that could not learn its rank, whose noise then says why.
func (c *client) withHost(r bootstrap.Report) (bootstrap.Report, error) {
	rank, err := strconv.Atoi(r.Node)
	host, known := c.hosts[rank]
	if err != nil || !known {
		return r, errors.New("a node does not know its rank")
	}
	r.Node = host
	return r, nil
}

// hangUp interrupts reading and writing.
func (c *client) hangUp() {
	_ = c.stdin.Close()
	_ = c.stderr.Close()
}

// end closes the agents' stdin, which dismisses those that still wait, and kills the client after a limit.
func (c *client) end(ctx context.Context, limit time.Duration) {
	c.process.Signal(syscall.SIGCONT)
	_ = c.stdin.Close()
	if !c.process.EndsWithin(ctx, limit) {
		c.process.Kill()
	}
	c.hangUp()
}

// lastWords says why the client has ended. It is for after end.
func (c *client) lastWords() string {
	if c.noise != "" {
		return wording.Show(c.noise)
	}
	select {
	case <-c.process.Done():
		return "it " + job.Fate(c.process.Wait())
	default:
		return "it did not end"
	}
}
