package launch

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tutti/internal/command/catch"
	"tutti/internal/command/schedulers"
	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/leasing"
	"tutti/internal/job/place"
	"tutti/internal/launcher"
	"tutti/internal/pool/client"
	"tutti/internal/sched"
	"tutti/internal/signals/witness"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/subprocess"
	"tutti/internal/tree/wire"
)

// Submission is a launch in a pool.
type Submission struct {
	command job.Command
	client  *client.Client
	// options are set once it may run.
	options launcher.Options
	lease   leasing.Lease
	leased  time.Time
	// result is set by Run.
	result launcher.Result
	// account is set by Run for a script.
	account wire.Account
}

// Terms are what a file of jobs says of a launch, beside its command.
type Terms struct {
	leasing.Identity
	// Avoid names the hosts on which it has failed, the most suspect first.
	Avoid []string
	// Urgent puts it before the lines that wait.
	Urgent bool
	// Script means that the command runs a shell, whose launches queue in the pool.
	Script bool
}

// Submit returns once the job is in the pool's queue. Leave must follow.
func Submit(ctx context.Context, address string, command job.Command, terms Terms) (*Submission, error) {
	if command.Settings.Topology.Machine.Given() && !command.Spec.Env.Has("TUTTI_TOPOLOGY") {
		refusal := job.Errorf("a job in a pool cannot have its own --topology").Advise("give it to tutti pool")
		TellPoolOfRefusal(command, refusal)
		return nil, refusal
	}
	guest := wire.Guest{
		KeepDaemons:   command.Settings.KeepDaemons,
		EndsAtSilence: command.State.MayRunAgain() || command.Remote.TimeoutStated,
	}
	var script *wire.ScriptTerms
	if terms.Script {
		script = makeScript(&command)
	}
	demand := place.DemandOf(command.Spec, command.Hosts)
	demand.Avoid, demand.Urgent = terms.Avoid, terms.Urgent
	if terms.Line > 0 { // Only a line can be left for the next run.
		demand.Time = command.Timeout
	}
	command.Subject = terms.Subject

	client, err := client.Submit(ctx, address, wire.Submission{
		Build: reexec.Self().ID(), PID: os.Getpid(), Title: strings.Join(command.Spec.Apps[0].Argv, " "),
		Dir: cmp.Or(command.Spec.Apps[0].Dir, command.Spec.Dir), Added: command.Added,
		Identity: terms.Identity, Demand: demand, Trial: command.DryRun, Script: script,
	}, guest)
	if err != nil {
		return nil, err
	}
	if heritage := client.Heritage; heritage != nil {
		command.Subject, command.State.Retried = heritage.Subject, heritage.Retried
	}
	return &Submission{command: command, client: client}, nil
}

// Await waits for the job's turn.
func (s *Submission) Await(ctx context.Context) error {
	lease, err := s.client.Await(ctx)
	var hosts []string
	if err == nil {
		hosts, err = hostlist.Expand(s.client.Hosts)
	}
	if err != nil {
		return err
	}

	s.lease, s.leased = lease, time.Now()
	routes := make([]start.Route, len(hosts))
	for i, host := range hosts {
		routes[i] = start.Route{Node: i, Host: host}
	}
	cluster := sched.OfRoutes(routes, job.Pooled)
	cluster.NodeRules = schedulers.All().NodeRulesIn(s.command.Spec.Env)
	s.command.Spec, cluster.Nodes = place.Confine(s.command.Spec, cluster.Nodes, lease)
	s.command.Settings.Topology.Machine = s.client.Machine
	s.command.Remote.FanOut = len(routes) // agents cannot start each other
	s.options = launcher.Options{
		Cluster: cluster, Method: client.Method{Client: s.client},
		Allocator: client.Allocator{Client: s.client}, Names: client.Names{Client: s.client},
		Scheduled: s.client.Traits.Scheduler != "" && !s.client.Traits.Signalled,
	}
	return nil
}

// Leave gives back the job's place in the queue, or its cores.
func (s *Submission) Leave() { s.client.Leave() }

// IsPooled is false for a dry run on a described machine, which contacts nobody.
func IsPooled(command job.Command) bool {
	described := command.DryRun && command.Settings.Topology.Machine.Given()
	return command.Spec.Env.Get(leasing.PoolVariable) != "" && !described
}

// RunInPool is Run inside a pool. The pool is told the status, in case its command does not wait for it.
func RunInPool(command job.Command, firstStdout func([]byte)) (*job.Failure, error) {
	err := CheckReportPath(command.Report)
	if err != nil {
		TellPoolOfRefusal(command, err)
		return nil, err
	}

	ctx, release := catch.UntilSignalled(command.Signals.Ending...)
	s, err := queue(ctx, command.Spec.Env.Get(leasing.PoolVariable), command)
	if err == nil {
		defer s.Leave()
		err = s.Await(ctx)
	}
	release()

	var failure *job.Failure
	if err == nil {
		s.options.FirstStdout = firstStdout
		if firstStdout != nil {
			// A stand-in needs no core, and its program may go on to wait for a launch that wants them all.
			s.client.Tell(wire.Pool{Release: s.lease.ID})
		}
		failure, err = s.launchAsCommand()
	} else {
		ReportRefusal(command, err)
	}
	if s != nil {
		s.exit(cmp.Or(failure, job.AsFailure(err)))
	}
	return failure, err
}

// exit may wait, if this is a script's last launch, until that has its GPUs or its memory back.
func (s *Submission) exit(failure *job.Failure) {
	if s.client.Heritage != nil {
		s.client.Depart(wire.Outcome{Failure: failure, Usage: s.result.Usage})
		return
	}
	s.client.Exit(launcher.Result{Failure: failure}.Status())
}

func queue(ctx context.Context, address string, command job.Command) (s *Submission, err error) {
	command.State.Limits, err = subprocess.InheritedLimits(ctx, proc.Alone{})
	if err != nil {
		TellPoolOfRefusal(command, err)
		return nil, err
	}
	return Submit(ctx, address, command, Terms{})
}

// launchAsCommand ties the launch to this process. Its failure has been explained, and its error has not.
func (s *Submission) launchAsCommand() (*job.Failure, error) {
	sources, err := catch.AsLauncher(s.command, new(witness.Witness))
	if err != nil {
		return nil, err
	}
	defer sources.Release()
	sources.FromPool = s.client.Signals()
	s.options.Measure = s.client.Heritage != nil
	if s.client.Heritage != nil && s.client.Traits.Signalled {
		sources.Origin = s.client.SourceOf
	}

	result, failure := runAndReport(s.command, s.options, sources, s.client)
	s.result = result
	return failure, nil
}

// TellPoolOfRefusal is for a launch that fails before it has submitted. Outside a pool it does nothing.
func TellPoolOfRefusal(command job.Command, refusal error) {
	address := command.Spec.Env.Get(leasing.PoolVariable)
	if address == "" {
		return
	}

	// The user should not wait for the error. A pool that is too busy to answer still reads the message later.
	const limit = time.Second
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	notice := wire.Submission{
		PID: os.Getpid(), Title: filepath.Base(os.Args[0]), Added: command.Added, Refusal: job.AsFailure(refusal),
	}
	_, _ = client.Submit(ctx, address, notice, wire.Guest{}) // the pool always refuses it
}
