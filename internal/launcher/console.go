package launcher

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/output"
	"tutti/internal/wire"
)

// lastWordsWait is how long an abandoned launch waits for stderr to take its verdict.
const lastWordsWait = 200 * time.Millisecond

// console is the launcher's stdout and stderr.
type console struct {
	mergers [job.Streams]*output.Merger
	closed  bool
}

func newConsole(failed func(job.Stream, error)) *console {
	c := &console{}
	c.mergers[job.Stdout] = output.NewMerger(output.WriteStandard, failed)
	c.mergers[job.Stderr] = c.mergers[job.Stdout]
	out, errOut := os.Stdout.Stat()
	errs, errErrs := os.Stderr.Stat()
	// Lines of both streams are kept apart only when they go to one place. Otherwise neither waits for the other.
	if errOut != nil || errErrs != nil || !os.SameFile(out, errs) {
		c.mergers[job.Stderr] = output.NewMerger(output.WriteStandard, failed)
	}
	return c
}

// Format gives lines as tutti prints its own.
func Format(lines ...string) string { return "tutti: " + strings.Join(lines, "\ntutti: ") + "\n" }

func (c *console) say(lines ...string) { c.mergers[job.Stderr].Say(Format(lines...)) }

// put passes a rank's chunk to the user. It may be called from any goroutine.
func (l *launcher) put(chunk job.Chunk, release func()) {
	if chunk.Stream == job.Stdin || chunk.Stream >= job.Streams {
		return
	}
	written := wire.Written{Proc: chunk.Proc, Stream: chunk.Stream}
	partial := chunk.Partial()
	l.console.mergers[chunk.Stream].Put(chunk, func() {
		if release(); partial {
			l.post(func() {
				written.Node, _ = l.tree.NodeOf(written.Proc)
				l.tree.Forward(&wire.Message{Written: &written})
			})
		}
	})
}

func (l *launcher) outputFailed(stream job.Stream, err error) {
	failure := job.Errorf("cannot write the job's %s: %v", map[job.Stream]string{job.Stdout: "stdout", job.Stderr: "stderr"}[stream], err)
	failure.Cause = job.CauseOutput
	if errors.Is(err, syscall.EPIPE) {
		// The reader has had enough, as head does. Any other command would die of SIGPIPE, in silence.
		failure.Status, failure.Message = job.StatusSignal+int(syscall.SIGPIPE), ""
	}
	l.fail(failure)
}

// closeConsole writes the remaining output, and then the verdict, which that output can still change.
func (l *launcher) closeConsole() {
	l.agentsGone = true
	go func() {
		for _, merger := range l.console.mergers[job.Stdout:] {
			merger.Drain()
		}
		l.post(func() {
			l.giveVerdict()
			go func() {
				for _, merger := range l.console.mergers[job.Stdout:] {
					merger.Close()
				}
				l.post(func() { l.console.closed = true })
			}()
		})
	}()
}

// abandon stops waiting for a reader that is not reading. The agents clean up when their links close.
func (l *launcher) abandon() {
	l.giveVerdict()
	l.tree.Close()
	l.after(lastWordsWait, func() { l.abandoned = true })
}
