package poolcmd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/cli"
	"tutti/internal/command/jobfile"
	"tutti/internal/command/launch"
	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/wording"
	"tutti/internal/launcher"
	"tutti/internal/pool"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
	"tutti/internal/sys/textfile"
)

// runSweep runs a file of jobs. Their launchers all live in this process.
func runSweep(asked cli.Pool, input cli.Input, table *proc.Table, steered *service, open opener) (int, error) {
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
	defer func() { _ = log.Close() }() // A sweep that has run has closed it already.
	results, err := jobfile.OpenResults(asked.Results)
	if err != nil {
		return 0, err
	}

	options := jobfile.Options{
		Work: log.Divide(nameOfJobs(asked), lines), Log: log, Results: results,
		Retries: asked.Retries, MaxFailures: asked.MaxFailures,
		Quiet: asked.Command.Quiet, Rules: asked.Command.Signals,
		Screen: &jobfile.Screen{
			Stdout: terminal.Stream{File: os.Stdout}, Stderr: terminal.Stream{File: os.Stderr},
			Together: terminal.Together(os.Stdout, os.Stderr), Width: terminal.Width,
		},
	}
	use := func(p *pool.Pool, heard <-chan launcher.Signal) (int, error) {
		if slices.ContainsFunc(options.Due, func(line jobfile.Line) bool { return line.AsksForGPUs }) {
			p.ExpectGPUJobs()
		}

		submitter := lineSubmitter{asked: asked, input: input, limits: limits, address: p.Address()}
		options.Pool, options.Submit, options.ReportRefusal = p, submitter.submit, submitter.reportRefusal
		options.Signals, options.Suspend = heard, func() { suspend(p) }
		p.Steering().Reserve(len(options.Due))
		sweep := jobfile.Start(options)
		steered.open(p, sweep)

		tally := sweep.Wait()
		status := tally.Status()
		if status != 0 {
			launch.Record(tally.Summary(0))
		}
		return conclude(p, heard, ending{status: status, interrupted: status > job.StatusSignal})
	}
	return open(use, jobfile.FurtherSignals(options.Due)...)
}

// previewSweep checks the lines and says how many are left. It contacts no node, and writes no file.
func previewSweep(asked cli.Pool, input cli.Input) error {
	lines, err := readJobs(asked, input)
	if err != nil {
		return err
	}
	log, err := jobfile.PeekAtLog(asked.Log, input.Dir)
	if err != nil {
		return err
	}

	_, err = fmt.Println(strings.Join(log.Divide(nameOfJobs(asked), lines).Opening(), "\n"))
	return err
}

// lineSubmitter parses each line again when its turn nears, so that the pool keeps only the text of the others.
type lineSubmitter struct {
	asked   cli.Pool
	input   cli.Input
	limits  *job.Limits
	address string
}

func (s lineSubmitter) submit(ctx context.Context, line string, terms launch.Terms) (jobfile.Launch, error) {
	parsed, err := cli.ParseLine(s.input, line)
	if err != nil {
		return nil, err
	}

	command := parsed.Command
	command.State.Limits, command.State.Retried = s.limits, s.asked.Retries > 0
	identity := job.Env{
		fmt.Sprint(leasing.LineVariable, "=", terms.Line), fmt.Sprint(leasing.AttemptVariable, "=", terms.Attempt),
	}
	for i, app := range command.Spec.Apps {
		command.Spec.Apps[i].Env = app.Env.With(identity)
	}

	// The next run starts a line's own files anew, so the attempt's folder gets a copy of all that is not thrown away.
	isKept := func(pattern string) bool { return pattern != "" && pattern != os.DevNull }
	if s.asked.Results != "" && slices.ContainsFunc(command.Output.Files[:], isKept) {
		command.Output.Copy = true
	}

	terms.Script = parsed.Script
	return launch.Submit(ctx, s.address, command, terms)
}

func (s lineSubmitter) reportRefusal(line string, refusal *job.Failure) {
	parsed, _ := cli.ParseLine(s.input, line) // Even a refused line names its report.
	_ = launch.WithReport(parsed.Command, launcher.Result{Failure: refusal})
}

func nameOfJobs(asked cli.Pool) string {
	if asked.Jobs == cli.StdinName {
		return "stdin"
	}
	return wording.Show(filepath.Base(asked.Jobs))
}

func textOfJobs(asked cli.Pool) (string, error) {
	if asked.Jobs == cli.StdinName {
		return textfile.ReadOpen(os.Stdin, nameOfJobs(asked))
	}
	return textfile.Read(asked.Jobs)
}

// readJobs checks every line, by itself and against the others.
func readJobs(asked cli.Pool, input cli.Input) ([]jobfile.Line, error) {
	text, err := textOfJobs(asked)
	if err != nil {
		return nil, fmt.Errorf("--jobs: %w", err)
	}
	inLine := func(number int, err error) error { return fmt.Errorf("%s:%d: %w", nameOfJobs(asked), number, err) }

	outputs := jobfile.NewOutputs(input.Dir)
	if asked.Jobs != cli.StdinName {
		outputs.Reserve(asked.Jobs, "the file of jobs")
	}
	outputs.Reserve(asked.Log, "the pool's --log")
	env := cli.EnvironmentOfLines(input)
	var lines []jobfile.Line
	for line := range cli.Lines(text) {
		parsed, err := cli.ParseLine(input, line.Text)
		if err == nil {
			err = launch.CheckReportPath(parsed.Command.Report)
		}
		if err != nil {
			return nil, inLine(line.Number, err)
		}
		outputs.Add(line.Number, parsed)
		lines = append(lines, jobfile.NewLine(line, parsed, env))
	}
	if len(lines) == 0 {
		failure := job.Errorf("--jobs: %s holds no job", nameOfJobs(asked))
		return nil, failure.Advise("write one launch or shell command on each line")
	}

	number, err := outputs.Clash()
	if err != nil {
		return nil, inLine(number, err)
	}
	return lines, nil
}
