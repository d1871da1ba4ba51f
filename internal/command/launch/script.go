package launch

import (
	"context"
	"io/fs"
	"os"
	"sync"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/launcher"
	"tutti/internal/launcher/restart"
	"tutti/internal/pool/client"
	"tutti/internal/sched"
	"tutti/internal/signals"
	"tutti/internal/tree/wire"
)

// makeScript turns a command of one rank into a script, and returns the terms for the pool.
func makeScript(command *job.Command) *wire.ScriptTerms {
	command.State.Script = leasing.NewScriptAddress()

	// What is meant for ranks is left to its launches.
	settings := &command.Settings
	settings.PMI, settings.Buffering = job.PMISettings{LibPMIx: job.NoLibrary}, job.BufferFully
	settings.Topology.Sharing = job.ShareOff
	command.Spec.Policy.Unthreaded = true

	return &wire.ScriptTerms{
		Address: command.State.Script, Grace: command.Grace, Signals: command.Signals,
		KeepDaemons: settings.KeepDaemons, Retried: command.State.Retried,
	}
}

// script is a launcher.Script, which keeps the pool's account for the submission.
type script struct {
	*client.Client
	account *wire.Account
}

func (s script) End(ctx context.Context) (cutoffs []restart.Cutoff) {
	*s.account, _ = s.Account(ctx) // A pool that has ended has ended the launches too.
	for node, at := range s.account.Lost {
		cutoffs = append(cutoffs, restart.Cutoff{At: at, Node: node})
	}
	return cutoffs
}

func (s *Submission) runScript(ctx context.Context) launcher.Result {
	options, passed := s.options, make(chan launcher.Signal)
	options.Script, options.Signals = script{s.client, &s.account}, passed
	if options.StreamFiles != nil {
		s.client.Tell(wire.Pool{Script: &wire.Script{StreamFiles: options.StreamFiles}})
	}

	var passing sync.WaitGroup
	defer passing.Wait()
	running, ended := context.WithCancel(context.Background())
	defer ended()
	passing.Go(func() { s.passSignals(running, passed) })

	result := newSteering(ctx, s.command.Spec.Env, s.client).run(s.command, options)
	result.Failure = s.explain(result.Failure)
	return result
}

// passSignals tells the pool of the scheduler's, for the script's launchers will ask.
func (s *Submission) passSignals(ctx context.Context, to chan<- launcher.Signal) {
	for {
		select {
		case signal := <-s.options.Signals:
			if signal.Source == signals.FromScheduler {
				s.client.Tell(wire.Pool{Script: &wire.Script{Scheduled: signal.Number}})
			}
			select {
			case to <- signal:
			case <-ctx.Done():
			}
		case <-ctx.Done():
			return
		}
	}
}

// inheritStreamFiles lets a script's files stand in for its launch's pipes, which lead nowhere once the pool is killed.
func inheritStreamFiles(own *sched.StreamFiles, inPool *client.Client) {
	if own == nil || inPool == nil || inPool.Heritage == nil || inPool.Heritage.StreamFiles == nil {
		return
	}

	inherited := inPool.Heritage.StreamFiles
	for stream, file := range map[job.Stream]*os.File{job.Stdout: os.Stdout, job.Stderr: os.Stderr} {
		info, err := file.Stat()
		if err == nil && info.Mode()&fs.ModeDevice == 0 {
			own.Streams[stream] = append(own.Streams[stream], inherited.Streams[stream]...)
		}
	}
}

// explain replaces the failure of a script that has exited with the status of one of its launches.
func (s *Submission) explain(failure *job.Failure) *job.Failure {
	if failure == nil || failure.Cause != job.CauseExit || s.account.Failures[failure.Status] == nil {
		return failure
	}
	return s.account.Failures[failure.Status]
}

// withLaunches takes the usage of a job's own ranks, and adds that of its launches if it is a script.
func (s *Submission) withLaunches(own leasing.Usage) leasing.Usage {
	usage := s.account.Usage
	if len(usage.Hosts) == 0 {
		return own
	}
	usage.Usage = usage.Plus(own.Usage)
	return usage
}
