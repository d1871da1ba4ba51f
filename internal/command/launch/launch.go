// Package launch runs one launch as this process's command: by itself, in a pool, or as a task of srun.
package launch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"tutti/internal/command/catch"
	"tutti/internal/command/methods"
	"tutti/internal/command/rendezvouscmd"
	"tutti/internal/command/schedulers"
	"tutti/internal/command/terminal"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/launcher/neighbours"
	"tutti/internal/pool/client"
	"tutti/internal/runtimes/scratch"
	"tutti/internal/sched"
	"tutti/internal/signals/witness"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/tree/input"
	"tutti/internal/tree/wire"
)

// Run returns a failure that has been explained, or an error that has not. firstStdout may be nil.
func Run(command job.Command, firstStdout func([]byte)) (failure *job.Failure, err error) {
	command.Rendezvous, err = rendezvouscmd.FindPlace(command)
	if err != nil {
		ReportRefusal(command, err)
		return nil, err
	}
	if command.Rendezvous.IsMember() {
		return nil, rendezvouscmd.Attend(command)
	}

	err = CheckReportPath(command.Report)
	if err != nil {
		rendezvouscmd.CallOff(command, err)
		return nil, err
	}
	early := catch.Ending(command.Signals.Ending...)
	cluster, err := findCluster(command)
	if err != nil {
		ReportRefusal(command, err)
		return nil, err
	}
	defer func() { cluster.ReleaseAfter(cmp.Or(failure, job.AsFailure(err))) }()

	command.Spec = cluster.WithParts(command.Spec)
	command.Warnings = append(command.Warnings, cluster.QuestionInterface(command.Remote.Interface)...)

	table, err := proc.NewTable()
	if err != nil {
		return nil, err
	}
	command.State.Limits, err = methods.LimitsToSend(cluster, table)
	if err != nil {
		ReportRefusal(command, err)
		return nil, err
	}
	if command.Settings.MaxRestarts > 0 {
		var handBack func()
		os.Stdin, handBack = input.Detach(os.Stdin)
		defer handBack()
	}

	config := methods.Config(command, table, reexec.Self())
	options := launcher.Options{Cluster: cluster, Method: methods.OfLauncher(cluster, config, table)}
	if direct := cluster.WithoutSteps(); direct != nil {
		options.Stepless = &launcher.Fallback{Cluster: direct, Method: methods.OfLauncher(direct, config, table)}
	}
	options.Withdrawn = func(ctx context.Context) []string { return cluster.Withdrawn(ctx, config) }
	if !command.Settings.Topology.Machine.Given() {
		options.Ledger = neighbours.Open(LedgerScope(command.Spec.Env))
		defer options.Ledger.Close()
	}

	// In the terminal's process group, rank 0 gets Ctrl-C by itself.
	options.Terminal.Group = terminal.Group()
	inGroup := new(witness.Witness)
	if options.Terminal.Group != 0 {
		signaller := catch.Signaller(command.Spec.Env)
		inGroup = witness.Call(config.Processes, config.Binary, options.Terminal.Group, signaller)
	}
	defer inGroup.Dismiss()

	sources, err := catch.AsLauncher(command, inGroup)
	if err != nil {
		return nil, err
	}
	defer sources.Release()
	err = catch.Stop(early)
	if err != nil {
		ReportRefusal(command, err)
		return nil, err
	}
	options.Scheduled = cluster.Allocation != nil || sources.FromScheduler != nil

	options.FirstStdout = firstStdout
	return launch(command, options, sources, nil), nil
}

// Status takes the results of a launch.
func Status(failure *job.Failure, err error) (int, error) {
	return launcher.Result{Failure: failure}.Status(), err
}

// findCluster does not wait for a slow scheduler after a signal, or beyond the time limit.
func findCluster(command job.Command) (*sched.Cluster, error) {
	ctx, release := catch.UntilSignalled(command.Signals.Ending...)
	defer release()
	if command.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, command.Timeout, job.TimeLimit(command.Timeout))
		defer cancel()
	}
	return schedulers.All().FindCluster(ctx, command, methods.Narrated(command, proc.Alone{}))
}

func sizeOf(stream *os.File) *wire.WindowSize {
	columns, rows, isTerminal := terminal.Size(stream)
	if !isTerminal {
		return nil
	}
	return &wire.WindowSize{Rows: uint16(rows), Columns: uint16(columns)}
}

// LedgerScope keeps apart the launches of different allocations, which have different slots even on one node.
func LedgerScope(env job.Env) string {
	jobs := schedulers.All().Jobs(env)
	if len(jobs) == 0 {
		return scratch.System().Temp
	}
	return fmt.Sprint(slices.Sorted(slices.Values(jobs)))
}

// streamFiles gives nil unless a scheduler may kill this process before the ranks.
func streamFiles(env job.Env, stdout, stderr *os.File) *sched.StreamFiles {
	scheduler := schedulers.All().Around(env)
	if scheduler == nil {
		return nil
	}
	return scheduler.StreamFiles(stdout, stderr)
}

// launch ties a launch to this process, and returns its first failure, which has been explained. inPool is nil
// outside one.
func launch(command job.Command, options launcher.Options, sources catch.Sources, inPool *client.Client) *job.Failure {
	_, failure := runAndReport(command, options, sources, inPool)
	return failure
}

// runAndReport is launch with the result too. It listens from the start, so that no signal falls between the two steps.
func runAndReport(
	command job.Command, options launcher.Options, sources catch.Sources, inPool *client.Client,
) (launcher.Result, *job.Failure) {
	signalled, release := catch.UntilEnded(command.Signals)
	defer release()

	result := runAsProcess(command, options, sources, inPool)
	return result, withReport(overdueAfter(signalled, command), command, result)
}

// runAsProcess is launch without the report.
func runAsProcess(
	command job.Command, options launcher.Options, sources catch.Sources, inPool *client.Client,
) launcher.Result {
	options.Stdin = os.Stdin
	options.Stdout, options.Stderr = terminal.Stream{File: os.Stdout}, terminal.Stream{File: os.Stderr}
	options.Together = terminal.Together(os.Stdout, os.Stderr)
	options.Terminal.Width, options.Terminal.Typed = terminal.Width, terminal.Group() != 0
	if !command.Settings.Torchrun.SortsOutput() { // A log is to have none of a terminal's colours and progress bars.
		options.Terminal.Size, options.Terminal.ErrorSize = sizeOf(os.Stdout), sizeOf(os.Stderr)
	}
	options.StreamFiles = streamFiles(command.Spec.Env, os.Stdout, os.Stderr)
	inheritStreamFiles(options.StreamFiles, inPool)

	running, ended := context.WithCancel(context.Background())
	signals := make(chan launcher.Signal)
	options.Signals = signals
	go sources.Relay(running, signals)
	steered := newSteering(options.Cluster.Life(), command.Spec.Env, inPool)
	stopAnswering := steered.serve()

	result := steered.run(command, options)
	ended()
	stopAnswering()
	Record(result.Explanation())
	return result
}

// WithReport writes the report, if one was asked for, and returns the first failure.
func WithReport(command job.Command, result launcher.Result) *job.Failure {
	return withReport(context.Background(), command, result)
}

func withReport(overdue context.Context, command job.Command, result launcher.Result) *job.Failure {
	if command.Report == "" {
		return result.Failure
	}
	err := writeUntilSignalled(overdue, command.Report, result.Report(command))
	if err != nil {
		failure := reportError(command.Report, err)
		terminal.Say(failure)
		return cmp.Or(result.Failure, failure)
	}
	return result.Failure
}

// OwnOrigin describes this process as `tutti status` shows it.
func OwnOrigin(env job.Env) diagnosis.Origin {
	origin := diagnosis.Origin{Host: hostaddr.Hostname(), PID: os.Getpid()}
	scheduler := schedulers.All().Around(env)
	if scheduler == nil {
		return origin
	}

	profile := scheduler.Profile()
	origin.Scheduler = profile.Name
	// A job's number is of use only where tutti status can follow it from another machine.
	if _, canVisit := scheduler.(sched.Visitor); canVisit {
		origin.Job = env.Get(profile.JobVariable)
	}
	return origin
}
