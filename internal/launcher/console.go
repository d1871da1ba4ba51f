package launcher

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/output"
	"tutti/internal/wire"
)

// lastWordsWait is how long an abandoned launch waits for stderr to take its verdict.
const lastWordsWait = 200 * time.Millisecond

// console is where the ranks' output goes: the launcher's stdout and stderr, and any files.
type console struct {
	options job.Output
	hosts   []string
	mergers [job.Streams]*output.Merger
	files   *output.Files
	closed  bool
	// progress is the line that the terminal now shows, or "".
	progress string
	// layouts maps each job.ID to its job.Layout. The mergers read it.
	layouts sync.Map
}

func newConsole(options job.Output, hosts []string, failed func(job.Stream, error)) *console {
	c := &console{options: options, hosts: hosts, files: output.NewFiles()}
	sink := output.Sink{Write: c.write, Failed: failed}
	if options.Label != "" {
		sink.Label = func(chunk job.Chunk, at time.Time) string { return c.expand(options.Label, chunk, at) }
	}
	c.mergers[job.Stdout] = output.NewMerger(sink)
	c.mergers[job.Stderr] = c.mergers[job.Stdout]
	out, errOut := os.Stdout.Stat()
	errs, errErrs := os.Stderr.Stat()
	// Lines of both streams are kept apart only when they go to one place. Otherwise neither waits for the other.
	together := errOut == nil && errErrs == nil && os.SameFile(out, errs) || options.Merge ||
		options.Files[job.Stdout] != "" && options.Files[job.Stdout] == options.Files[job.Stderr]
	if !together {
		c.mergers[job.Stderr] = output.NewMerger(sink)
	}
	return c
}

// add makes a job's ranks known, and has their files made, which exist even if they stay empty.
func (c *console) add(id job.ID, layout job.Layout) {
	c.layouts.Store(id, layout)
	for stream := job.Stdout; stream < job.Streams; stream++ {
		if pattern := c.options.Files[stream]; pattern != "" && (stream == job.Stdout || !c.options.Merge) {
			c.mergers[stream].Do(stream, func() (err error) {
				for rank := 0; rank < layout.Size() && err == nil; rank++ {
					err = c.files.Write(pattern, c.expand(pattern, job.Chunk{Proc: job.Proc{Job: id, Rank: rank}, Stream: stream}, time.Time{}), nil)
				}
				return err
			})
		}
	}
}

// nodeOf returns a rank's node, or -1.
func (c *console) nodeOf(p job.Proc) int {
	stored, _ := c.layouts.Load(p.Job)
	if layout, _ := stored.(job.Layout); p.Rank >= 0 && p.Rank < layout.Size() {
		return layout.NodeOf(p.Rank)
	}
	return -1
}

func (c *console) expand(pattern string, chunk job.Chunk, at time.Time) string {
	return output.Expand(pattern, chunk, c.hosts[max(c.nodeOf(chunk.Proc), 0)], at)
}

func (c *console) write(chunk job.Chunk) error {
	if chunk.Proc == (job.Proc{}) {
		return output.WriteStandard(chunk.Stream, chunk.Data)
	}
	if c.options.Merge {
		chunk.Stream = job.Stdout
	}
	if pattern := c.options.Files[chunk.Stream]; pattern != "" {
		if err := c.files.Write(pattern, c.expand(pattern, chunk, time.Time{}), chunk.Data); err != nil || !c.options.Copy {
			return err
		}
	}
	return output.WriteStandard(chunk.Stream, chunk.Data)
}

// terminalWidth is that of stderr, or 0 if that is no terminal.
func terminalWidth() int {
	size, err := unix.IoctlGetWinsize(output.Descriptor(job.Stderr), unix.TIOCGWINSZ)
	if err != nil {
		return 0
	}
	return int(size.Col)
}

// Format gives lines as tutti prints its own. For a terminal they break between words, and in a log each stays whole.
func Format(lines ...string) (text string) {
	const prefix = "tutti: "
	width := terminalWidth()
	for _, line := range lines {
		if width > 0 && len(prefix+line) > width {
			text += job.Wrap(line, prefix, "       ", width)
		} else {
			text += prefix + line + "\n"
		}
	}
	return text
}

func (c *console) say(lines ...string) { c.show(Format(lines...)) }

func (c *console) show(text string) {
	c.setProgress("")
	c.mergers[job.Stderr].Say(text)
}

// setProgress replaces the progress line, or with "" erases it. No rank runs while there is one.
func (c *console) setProgress(line string) {
	if line != c.progress {
		c.progress = line
		c.mergers[job.Stderr].Do(job.Stderr, func() error { return output.WriteStandard(job.Stderr, []byte("\r\x1b[K"+line)) })
	}
}

// put passes a rank's chunk to the user. It may be called from any goroutine.
func (l *launcher) put(chunk job.Chunk, release func()) {
	if chunk.Stream == job.Stdin || chunk.Stream >= job.Streams {
		return
	}
	written := wire.Written{Proc: chunk.Proc, Stream: chunk.Stream}
	partial := chunk.Partial()
	urgent := l.symptoms.scan(chunk)
	l.lastWords.note(chunk)
	l.console.mergers[chunk.Stream].Put(chunk, func() {
		if len(urgent) > 0 {
			l.post(func() { l.explainNow(written.Proc, urgent) })
		}
		if release(); partial {
			l.post(func() {
				written.Node = l.console.nodeOf(written.Proc) // the tree forgets a spawned job when its ranks end
				l.tree.Forward(&wire.Message{Written: &written})
			})
		}
	})
}

func (l *launcher) outputFailed(stream job.Stream, err error) {
	failure := job.Errorf("cannot write the job's %v: %v", stream, err)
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
		err := l.console.files.Close()
		l.post(func() {
			if err != nil {
				l.outputFailed(job.Stdout, err)
			}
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
