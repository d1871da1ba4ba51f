// Package console is where a launch's output goes: two writers, and any files. It also remembers what the verdict
// will want of that output.
package console

import (
	"cmp"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher/errscan"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/tree/link"
	"tutti/internal/tree/output"
)

// Config describes a console.
type Config struct {
	Output job.Output
	Hosts  []string
	// Together means that Stdout and Stderr lead to one place, so that their lines must be kept apart.
	Stdout, Stderr io.Writer
	Together       bool
	// Messages, if set, gets tutti's own text in the place of Stderr.
	Messages io.Writer
	// Terminal means that Stderr is one. KeepRepeats shows each rank's copy of Open MPI's banners.
	Terminal, KeepRepeats bool
	// Sorted means that SortBy will be called before any rank starts.
	Sorted bool
	// Files, if set, are those of an earlier console, which go on where it left them.
	Files *output.Files
	// Post hands an event to the owner's loop. It must return once that loop has ended.
	Post func(Event)
}

// Event is something that the console tells its owner.
type Event interface{ isEvent() }

type event struct{}

func (event) isEvent() {}

// The events.
type (
	// Written is a part of a line that is out, so that its stream may go on. It has no data.
	Written struct {
		event
		Chunk link.Chunk
	}
	// Failed is output that could not be written. The stream's further output is discarded.
	Failed struct {
		event
		Failure *job.Failure
	}
	// Noticed is an error that a rank has printed, and that cannot wait for the verdict.
	Noticed struct {
		event
		Proc    job.Proc
		Symptom mpilib.Symptom
	}
	// Drained follows Drain.
	Drained struct{ event }
	// Flushed follows Flush.
	Flushed struct{ event }
)

// Console has methods that never block, except for Claim and Close. Put and Claim may be called from any
// goroutine, and the rest from one.
type Console struct {
	config  Config
	mergers [job.Streams]*output.Merger
	files   *output.Files
	workers sync.WaitGroup
	hosts   atomic.Pointer[[]string]
	logs    atomic.Pointer[output.Logs]
	// waiting counts the chunks and tasks that are not yet written.
	waiting atomic.Int64
	// progress is the line that the terminal now shows, or "".
	progress string

	symptoms  *symptoms
	lastWords lastWords
	// heardAt is when a rank's output was last written, counted from when the console began.
	began   time.Time
	heardAt atomic.Int64

	reading sync.Mutex
	scanner *errscan.Scanner
}

// New starts a console. Close must follow.
func New(config Config) *Console {
	c := &Console{config: config, files: cmp.Or(config.Files, output.NewFiles()), symptoms: newSymptoms()}
	c.lastWords.tails = map[job.ID]map[int]tail{}
	c.began = time.Now()
	c.SetHosts(config.Hosts)
	c.scanner = errscan.New(!config.KeepRepeats && !config.Sorted && config.Output.Files == [job.Streams]string{})

	sink := output.Sink{Write: c.write, Divert: c.divert, Failed: c.failed}
	sink.Terminal[job.Stdout], sink.Terminal[job.Stderr] = config.Terminal && config.Together, config.Terminal
	if label := config.Output.Label; label != "" || config.Sorted {
		sink.Label = func(chunk link.Chunk, at time.Time) string {
			return output.Expand(label, chunk, c.hostOf(chunk), at) + c.logs.Load().Prefix(chunk)
		}
	}
	c.mergers[job.Stdout] = output.NewMerger(sink)
	c.mergers[job.Stderr] = c.mergers[job.Stdout]

	// Unless they go to one place, neither stream waits for the other.
	files := config.Output.Files
	oneFile := files[job.Stdout] != "" && files[job.Stdout] == files[job.Stderr]
	if !config.Together && !config.Output.Merge && !oneFile {
		c.mergers[job.Stderr] = output.NewMerger(sink)
	}
	return c
}

func (c *Console) hostOf(chunk link.Chunk) string {
	hosts := *c.hosts.Load()
	if chunk.Node < 0 || chunk.Node >= len(hosts) {
		return ""
	}
	return hosts[chunk.Node]
}

// SetHosts follows a spawn that has added some.
func (c *Console) SetHosts(hosts []string) { c.hosts.Store(&hosts) }

func (c *Console) writer(stream job.Stream) io.Writer {
	if stream == job.Stderr {
		return c.config.Stderr
	}
	return c.config.Stdout
}

func (c *Console) divert(chunk link.Chunk) (shown bool, err error) {
	logs := c.logs.Load()
	return logs.Shows(chunk.Proc, chunk.Stream), logs.Keep(c.files, chunk)
}

func (c *Console) write(chunk link.Chunk) error {
	options, ours := c.config.Output, chunk.Proc == job.Proc{}
	if options.Merge && !ours {
		chunk.Stream = job.Stdout
	}
	if options.Files[chunk.Stream] != "" && !ours {
		err := c.files.Write(options, chunk, c.hostOf(chunk))
		if err != nil || !options.Copy {
			return err
		}
	}

	to := c.writer(chunk.Stream)
	if ours {
		to = cmp.Or(c.config.Messages, to)
	}
	_, err := to.Write(chunk.Data)
	return err
}

func (c *Console) failed(stream job.Stream, err error) {
	c.config.Post(Failed{Failure: Unwritable(stream, err)})
}

// Claim makes the files of a job whose ranks have yet to start.
func (c *Console) Claim(id job.ID, layout job.Layout) error {
	return unclaimed(c.files.Claim(c.config.Output, id, layout, *c.hosts.Load()))
}

// SortBy makes the files of torchrun's logs, which may be nil, and has the ranks' output follow them. It may block.
func (c *Console) SortBy(logs *output.Logs) error {
	c.logs.Store(logs)
	return unclaimed(logs.Make(c.files))
}

func unclaimed(err error) error {
	if err == nil {
		return nil
	}
	failure := job.AsFailure(fmt.Errorf("cannot write the job's output: %w", err))
	failure.Cause = job.CauseOutput
	return failure
}

// Add has a job's files made, which exist even if they stay empty.
func (c *Console) Add(id job.ID, layout job.Layout) {
	for stream := job.Stdout; stream < job.Streams; stream++ {
		if c.config.Output.Files[stream] == "" {
			continue
		}
		c.Print(stream, func(io.Writer) error {
			err := c.files.Claim(c.config.Output, id, layout, *c.hosts.Load())
			if err != nil {
				return err
			}
			return c.files.OpenPipes()
		})
	}
}

// Put passes a rank's chunk to the user, and calls release when it is done with the data.
func (c *Console) Put(chunk link.Chunk, release func()) {
	if chunk.Stream != job.Stdout && chunk.Stream != job.Stderr {
		return
	}
	urgent := c.symptoms.scan(chunk)
	if chunk.Stream == job.Stderr {
		c.Consult(func(s *errscan.Scanner) { chunk.Data = s.Read(chunk) })
	}
	c.lastWords.note(chunk)

	written := chunk
	written.Data = nil
	c.waiting.Add(1)
	c.mergers[chunk.Stream].Put(chunk, func() {
		c.heardAt.Store(int64(time.Since(c.began)))
		c.waiting.Add(-1)
		release()
		for _, symptom := range urgent {
			c.config.Post(Noticed{Proc: written.Proc, Symptom: symptom})
		}
		if written.Partial() {
			c.config.Post(Written{Chunk: written})
		}
	})
}

// Print has a task write to a stream in its turn. Its error counts as the stream's.
func (c *Console) Print(stream job.Stream, task func(io.Writer) error) {
	c.waiting.Add(1)
	c.mergers[stream].Do(stream, func() error {
		defer c.waiting.Add(-1)
		return task(c.writer(stream))
	})
}

// Say shows tutti's own text on stderr, from a fresh line.
func (c *Console) Say(text string) {
	if text != "" {
		c.Progress("")
		c.mergers[job.Stderr].Say(text)
	}
}

// Interrupt answers a key that the terminal has echoed. Its text waits for no open line.
func (c *Console) Interrupt(text string) {
	c.Progress("")
	c.mergers[job.Stderr].Interrupt(text)
}

// Progress replaces the progress line, or with "" erases it. No rank runs while there is one.
func (c *Console) Progress(line string) {
	if line == c.progress {
		return
	}
	c.progress = line
	c.Print(job.Stderr, func(stderr io.Writer) error {
		_, err := io.WriteString(stderr, "\r\x1b[K"+line)
		return err
	})
}

// Abandon tells the nodes whose open lines will never be finished. lost runs on other goroutines.
func (c *Console) Abandon(lost func(node int) bool) {
	for _, merger := range c.mergers[job.Stdout:] {
		merger.Abandon(func(chunk link.Chunk) bool { return lost(chunk.Node) })
	}
}

// Waiting reports whether some output has yet to be taken by its reader.
func (c *Console) Waiting() bool { return c.waiting.Load() > 0 }

// LastActive returns when a rank last wrote. One that waits for the reader is still writing.
func (c *Console) LastActive(now time.Time) time.Time {
	if c.Waiting() {
		return now
	}
	return c.began.Add(time.Duration(c.heardAt.Load()))
}

// Consult lends out the scanner of the ranks' stderr.
func (c *Console) Consult(use func(*errscan.Scanner)) {
	c.reading.Lock()
	defer c.reading.Unlock()
	use(c.scanner)
}

// LastWords returns a rank's last lines of stderr, if the user can no longer see them.
func (c *Console) LastWords(proc job.Proc) []string {
	return c.lastWords.buried(proc, !c.logs.Load().Shows(proc, job.Stderr))
}

// Diagnosis gives the cause and cure of the first known error that any rank has printed, unless it only follows from
// the culprit's end. culprit may be nil.
func (c *Console) Diagnosis(culprit *job.Proc) []string { return c.symptoms.diagnosis(culprit) }

// Forget drops what is kept of a job that has ended well.
func (c *Console) Forget(id job.ID) {
	c.lastWords.forget(id)
	c.Consult(func(s *errscan.Scanner) { s.Forget(id) })
}

// Drain writes the ranks' remaining output, and closes their files.
func (c *Console) Drain() {
	c.workers.Go(func() {
		for _, merger := range c.mergers[job.Stdout:] {
			merger.Drain()
		}
		err := c.files.Close()
		if err != nil {
			c.failed(job.Stdout, err)
		}
		c.config.Post(Drained{})
	})
}

// Flush writes what has been said since Drain.
func (c *Console) Flush() {
	c.workers.Go(func() {
		c.mergers[job.Stderr].Drain()
		c.config.Post(Flushed{})
	})
}

// Close drops what is still queued. A Write that has blocked is not waited for, and is the last.
func (c *Console) Close() {
	for _, merger := range c.mergers[job.Stdout:] {
		merger.Discard()
	}
	c.workers.Wait()
}
