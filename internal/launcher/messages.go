package launcher

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/console"
	"tutti/internal/launcher/errscan"
	"tutti/internal/launcher/verdict"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/tree/link"
	"tutti/internal/tree/output"
	"tutti/internal/tree/wire"
)

// messages is the console, with tutti's own lines formatted for it and not repeated.
type messages struct {
	*console.Console
	width          func() int
	subject        string
	quiet, verbose bool
	began          time.Time
	said           map[string]bool
}

func newMessages(command job.Command, options Options, files *output.Files, post func(console.Event)) *messages {
	v := &messages{width: options.Terminal.Width, quiet: command.Quiet, said: map[string]bool{}}
	v.subject, v.verbose, v.began = command.Subject, command.Verbose, time.Now()
	if v.width == nil {
		v.width = func() int { return 0 }
	}
	v.Console = console.New(console.Config{
		Output: command.Output, Hosts: options.Cluster.Names(), Together: options.Together, Post: post, Files: files,
		Stdout: cmp.Or(options.Stdout, io.Discard), Stderr: cmp.Or(options.Stderr, io.Discard),
		Messages:    options.Messages,
		Sorted:      command.Settings.Torchrun.SortsOutput(),
		Terminal:    options.Terminal.ErrorSize != nil,
		KeepRepeats: command.Output.KeepRepeats || mpilib.WantsEveryBanner(command.Spec),
	})
	return v
}

// Say shows text that is formatted already.
func (v *messages) Say(text string) { v.Console.Say(verdict.About(v.subject, text)) }

func (v *messages) say(lines ...string) { v.Say(verdict.Format(v.width(), lines...)) }

// sayOnce prints a message unless it has been printed before.
func (v *messages) sayOnce(lines ...string) {
	const maxRemembered = 1000
	if !v.said[lines[0]] && len(v.said) < maxRemembered {
		v.said[lines[0]] = true
		v.say(lines...)
	}
}

func (v *messages) warn(warnings []string) {
	for _, warning := range warnings {
		if !v.quiet {
			v.sayOnce("warning: " + warning)
		}
	}
}

// sayFolded tells of the banners whose repeats were left out.
func (v *messages) sayFolded(failure *job.Failure) {
	var banners []errscan.Folded
	v.Consult(func(s *errscan.Scanner) { banners = s.Folded() })
	v.Say(verdict.Folded(v.width(), banners, failure))
}

// interrupted answers Ctrl-C, if there is a terminal. stopping counts the ranks that it has begun to stop.
func (v *messages) interrupted(stopping int) {
	switch {
	case v.width() == 0:
	case stopping == 0:
		v.Interrupt("")
	case stopping == 1:
		v.Interrupt(verdict.Format(v.width(), "stopping 1 rank; Ctrl-C again kills it"))
	default:
		v.Interrupt(verdict.Format(v.width(), fmt.Sprintf("stopping %d ranks; Ctrl-C again kills them", stopping)))
	}
}

// brokeIn answers a Ctrl-C that a debugger has had, also without a terminal, since the job does not end as it may be
// expected to.
func (v *messages) brokeIn(ranks string) {
	v.Interrupt(verdict.Format(v.width(), "Ctrl-C goes to the debugger of "+ranks+`; Ctrl-\ ends the job`))
}

// narrate says what has just happened, under -v.
func (v *messages) narrate(event string) {
	if v.verbose {
		v.say(fmt.Sprintf("at %.3f s, %s", time.Since(v.began).Seconds(), event))
	}
}

func (v *messages) narrateLaunch(order *wire.Launch) {
	for i := 0; v.verbose && i < len(order.Spec.Apps); i++ {
		app := order.Spec.Apps[i]
		v.narrate("starting " + wording.Count(app.Count, "rank") + " of " + wording.CommandLine(app.Argv))
	}
}

func (v *messages) narratePhases(phases verdict.Phases) {
	if v.verbose {
		phases.Ended = time.Now()
		v.say("it took " + phases.String())
	}
}

// ranksErrorTerminal leaves room for the label, so that a progress bar still fits its line.
func ranksErrorTerminal(command job.Command, options Options) *wire.WindowSize {
	size, to := options.Terminal.ErrorSize, command.Output
	if size == nil || to.Merge || to.Files[job.Stderr] != "" {
		return nil
	}

	const anyRank, anyPID, narrowest = 9999, 9999999, 20
	longest := slices.MaxFunc(options.Cluster.Names(), func(a, b string) int { return len(a) - len(b) })
	widest := link.Chunk{Proc: job.Proc{Job: job.First, Rank: anyRank}, PID: anyPID, Stream: job.Stderr}
	label := output.Expand(to.Label, widest, longest, time.Now())
	if int(size.Columns) < len(label)+narrowest {
		return size
	}
	return &wire.WindowSize{Rows: size.Rows, Columns: size.Columns - uint16(len(label))}
}
