package poolcmd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"tutti/internal/cli"
	"tutti/internal/command/jobfile"
	"tutti/internal/command/launch"
	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/launcher"
	"tutti/internal/pool"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
	"tutti/internal/sys/textfile"
)

// runSweep runs a file of jobs. Their launchers all live in this process.
func runSweep(asked cli.Pool, input cli.Input, table *proc.Table) (int, error) {
	lines, err := readJobs(asked, input)
	if err != nil {
		return 0, err
	}
	limits, err := subprocess.InheritedLimits(context.Background(), table)
	if err != nil {
		return 0, err
	}
	log, err := jobfile.OpenLog(asked.Log, input.Dir)
	if err != nil {
		return 0, err
	}
	defer func() { _ = log.Close() }() // a sweep that has run has closed it already

	options := jobfile.Options{
		File: filepath.Base(asked.Jobs), Lines: lines, Log: log,
		Retries: asked.Retries, MaxFailures: asked.MaxFailures,
		Quiet: asked.Command.Quiet, Rules: asked.Command.Signals,
		Screen: &jobfile.Screen{
			Stdout: terminal.Stream{File: os.Stdout}, Stderr: terminal.Stream{File: os.Stderr},
			Together: terminal.Together(os.Stdout, os.Stderr), Width: terminal.Width,
		},
	}
	use := func(p *pool.Pool, heard <-chan launcher.Signal) (int, error) {
		if slices.ContainsFunc(lines, func(line jobfile.Line) bool { return line.AsksForGPUs }) {
			p.ExpectGPUJobs()
		}

		options.Signals, options.Suspend, options.Exhausted = heard, func() { suspend(p) }, p.Exhausted
		options.MaxRunning = p.MaxJobs()
		options.Submit = func(ctx context.Context, line string) (jobfile.Launch, error) {
			command, err := cli.ParseLine(input, line)
			if err != nil {
				return nil, err
			}
			command.State.Limits = limits
			command.State.Retried = asked.Retries > 0
			return launch.Submit(ctx, p.Address(), command, launch.Terms{})
		}
		options.ReportRefusal = func(line string, refusal *job.Failure) {
			command, _ := cli.ParseLine(input, line) // even a refused line names its report
			_ = launch.WithReport(command, launcher.Result{Failure: refusal})
		}
		return jobfile.Run(options).Status(), nil
	}
	return inPool(asked, table, use, jobfile.FurtherSignals(lines)...)
}

// readJobs checks every line, by itself and against the others.
func readJobs(asked cli.Pool, input cli.Input) ([]jobfile.Line, error) {
	text, err := textfile.Read(asked.Jobs)
	if err != nil {
		return nil, fmt.Errorf("--jobs: %w", err)
	}
	inLine := func(number int, err error) error {
		return fmt.Errorf("%s:%d: %w", wording.Show(filepath.Base(asked.Jobs)), number, err)
	}

	outputs := jobfile.NewOutputs(input.Dir)
	outputs.Reserve(asked.Jobs, "the file of jobs")
	outputs.Reserve(asked.Log, "the pool's --log")
	env := cli.EnvironmentOfLines(input)
	var lines []jobfile.Line
	for line := range cli.Lines(text) {
		command, err := cli.ParseLine(input, line.Text)
		if err == nil {
			err = launch.CheckReportPath(command.Report)
		}
		if err != nil {
			return nil, inLine(line.Number, err)
		}
		outputs.Add(line.Number, command)
		lines = append(lines, jobfile.NewLine(line, command, env))
	}
	if len(lines) == 0 {
		return nil, job.Errorf("--jobs: %s holds no job", wording.Show(asked.Jobs)).Advise("write one launch on each line")
	}

	number, err := outputs.Clash()
	if err != nil {
		return nil, inLine(number, err)
	}
	return lines, nil
}
