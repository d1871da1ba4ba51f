package launch

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/command/catch"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/verdict"
	"tutti/internal/sys/trust"
)

// reportTime is what a report has beyond the grace period, once a signal has come.
const reportTime = 2 * time.Second

func reportError(path string, err error) *job.Failure {
	err = wording.WithoutPath(err)
	if interrupted, ok := errors.AsType[*job.Failure](err); ok {
		return interrupted.Advise("the report to %s was not written", wording.Show(path))
	}
	advice := "name a file in a directory that you can write"
	if errors.Is(err, trust.ErrStranger) {
		advice = "tutti writes through no link or file that another user laid there; choose another name"
	}
	return job.Errorf("--report: cannot write %s: %v", wording.Show(path), err).Advise("%s", advice)
}

// CheckReportPath finds out before the job what would otherwise lose its report.
func CheckReportPath(path string) error {
	if path == "" {
		return nil
	}
	destination, err := trust.Resolve(path)
	switch {
	case err != nil:
	case destination.Mode.IsDir():
		err = unix.EISDIR
	case destination.Mode.IsRegular():
		err = unix.Access(filepath.Dir(destination.Path), unix.W_OK|unix.X_OK)
	}
	if err != nil {
		return reportError(path, err)
	}
	return nil
}

// writeReport replaces the file in one step, so that a reader sees the old report or the whole new one.
func writeReport(path string, text []byte) error {
	destination, err := trust.Resolve(path)
	if err != nil {
		return err
	}
	if !destination.Mode.IsRegular() { // a pipe, a device or /dev/stdout must not be replaced
		return destination.Append(text)
	}
	return destination.Replace(text)
}

// writeUntilSignalled is for a pipe that nobody reads, or a file system that hangs. It also gives up when overdue ends.
func writeUntilSignalled(overdue context.Context, path string, text []byte) error {
	ctx, release := catch.UntilSignalled()
	defer release()
	written := make(chan error, 1)
	go func() { written <- writeReport(path, text) }() // if it is left, it ends with the process

	select {
	case err := <-written:
		return err
	case <-overdue.Done():
		return context.Cause(overdue)
	case <-ctx.Done():
	}
	select {
	case err := <-written: // the signal was for the job, and its report is wanted all the more
		return err
	case <-time.After(time.Second):
		return context.Cause(ctx)
	}
}

// overdueAfter ends some time after a signal that ends the job, however late in the launch that came.
func overdueAfter(signalled context.Context, command job.Command) context.Context {
	overdue, giveUp := context.WithCancelCause(context.Background())
	context.AfterFunc(signalled, func() {
		time.AfterFunc(command.Grace+reportTime, func() { giveUp(context.Cause(signalled)) })
	})
	return overdue
}

// ReportRefusal writes the report, if one was asked for, of a launch that never began.
func ReportRefusal(command job.Command, err error) {
	if command.Report != "" {
		outcome := verdict.Outcome{Failure: job.AsFailure(err)}
		_ = writeReport(command.Report, outcome.Report(command)) // the refusal is the error to show
	}
}
