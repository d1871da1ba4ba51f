package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"tutti/internal/cli"
	"tutti/internal/helper"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/pool"
	"tutti/internal/proc"
	"tutti/internal/sweep"
	"tutti/internal/terminal"
	"tutti/internal/textfile"
	"tutti/internal/verdict"
)

// runSweep runs a file of jobs. Their launchers all live in this process.
func runSweep(asked cli.Pool, input cli.Input, table *proc.Table) (int, error) {
	lines, err := readJobs(asked, input)
	if err != nil {
		return 0, err
	}
	limits, err := helper.InheritedLimits(context.Background(), table)
	if err != nil {
		return 0, err
	}
	log, err := sweep.OpenLog(asked.Log, input.Dir)
	if err != nil {
		return 0, err
	}
	defer func() { _ = log.Close() }() // a sweep that has run has closed it already

	options := sweep.Options{
		Lines: lines, Log: log, Retries: asked.Retries, MaxFailures: asked.MaxFailures, MaxRunning: roomForJobs(),
		Screen: screenOf(asked.Command.Quiet),
		Warn: func(lines []string) {
			if len(lines) > 0 && !asked.Command.Quiet {
				fmt.Fprint(os.Stderr, verdict.Format(terminal.Width(), lines...))
			}
		},
	}
	return inPool(asked.Command, table, func(p *pool.Pool, heard <-chan launcher.Signal) (int, error) {
		options.Submit = func(ctx context.Context, line string) (sweep.Launch, error) {
			command, err := cli.ParseLine(input, line)
			if err != nil {
				return nil, err
			}
			command.Settings.Limits = limits
			command.Settings.Retried = asked.Retries > 0
			return submit(ctx, p.Address(), command)
		}
		ctx, release := untilEnding(heard)
		defer release()

		tally := sweep.Run(ctx, options)
		return concludeSweep(tally, asked, job.AsFailure(context.Cause(ctx))), nil
	})
}

// readJobs checks every line, by itself and against the others.
func readJobs(asked cli.Pool, input cli.Input) ([]sweep.Line, error) {
	text, err := textfile.Read(asked.Jobs)
	if err != nil {
		return nil, fmt.Errorf("--jobs: %w", err)
	}
	inLine := func(number int, err error) error {
		return fmt.Errorf("%s:%d: %w", job.Show(filepath.Base(asked.Jobs)), number, err)
	}

	outputs := sweep.NewOutputs(input.Dir)
	outputs.Reserve(asked.Jobs, "the file of jobs")
	outputs.Reserve(asked.Log, "the pool's --log")
	var lines []sweep.Line
	for line := range cli.Lines(text) {
		command, err := cli.ParseLine(input, line.Text)
		if err == nil {
			err = checkReportPath(command.Report)
		}
		if err != nil {
			return nil, inLine(line.Number, err)
		}
		outputs.Add(line.Number, command)
		lines = append(lines, sweep.NewLine(line, command))
	}
	if len(lines) == 0 {
		return nil, job.Errorf("--jobs: %s holds no job", job.Show(asked.Jobs)).Advise("write one launch on each line")
	}

	number, err := outputs.Clash()
	if err != nil {
		return nil, inLine(number, err)
	}
	return lines, nil
}

// roomForJobs keeps within the limit on descriptors. A job takes two, two more for each node, and its output files.
func roomForJobs() int {
	const descriptorsEach = 16
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return max(int(min(limit.Cur, 1<<20))/descriptorsEach, 1)
}

func screenOf(quiet bool) *sweep.Screen {
	screen := &sweep.Screen{
		Stdout: terminal.Stream{File: os.Stdout}, Stderr: terminal.Stream{File: os.Stderr}, Width: terminal.Width,
	}
	if quiet {
		screen.Width = func() int { return 0 }
	}
	return screen
}

// untilEnding returns a context whose cause is the failure of being interrupted by one of some signals.
func untilEnding(heard <-chan launcher.Signal) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		for ctx.Err() == nil {
			select {
			case signal := <-heard:
				if job.IsEnding(signal.Number) {
					cancel(job.Interrupted(signal.Number))
				}
			case <-ctx.Done():
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// concludeSweep says nothing of a run that did every line well, unless someone is watching.
func concludeSweep(tally sweep.Tally, asked cli.Pool, interrupted *job.Failure) (code int) {
	switch {
	case interrupted != nil:
		code = interrupted.Status
	case tally.LogError != nil:
		code = job.StatusTutti
	case tally.Failed > 0:
		code = 1
	}
	notable := tally.Skipped > 0 || terminal.Width() > 0
	if code != 0 || notable && !asked.Command.Quiet {
		fmt.Fprint(os.Stderr, verdict.Format(terminal.Width(), tally.Summary(filepath.Base(asked.Jobs))...))
	}
	return code
}
