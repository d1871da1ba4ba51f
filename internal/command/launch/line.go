package launch

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/launcher"
	"tutti/internal/tree/output"
)

// Streams are where the output of a line of a file of jobs goes. Messages gets tutti's own words.
type Streams struct {
	Stdout, Stderr, Messages io.Writer
	// StdoutFile and StderrFile are where the first two end, if that is not in this process's own.
	StdoutFile, StderrFile *os.File
	// Written is the same for all attempts at the line, so that each appends to the files of the last.
	Written *output.History
}

// Run is for a line of a file of jobs, which has no stdin. When ctx ends, the job is stopped as by SIGTERM.
func (s *Submission) Run(ctx context.Context, streams Streams, signals <-chan launcher.Signal) *job.Failure {
	env := s.command.Spec.Env
	s.command.Stdin, s.options.Signals = job.NoRank, signals
	s.options.Stdout, s.options.Stderr, s.options.Messages = streams.Stdout, streams.Stderr, streams.Messages
	s.options.StreamFiles = streamFiles(env, cmp.Or(streams.StdoutFile, os.Stdout), cmp.Or(streams.StderrFile, os.Stderr))
	s.options.Written, s.options.Measure = streams.Written, true

	if s.command.State.Script != "" {
		s.result = s.runScript(ctx)
	} else {
		s.result = newSteering(ctx, env, s.client).run(s.command, s.options)
	}
	return s.result.Failure
}

// Usage follows the launch's end.
func (s *Submission) Usage() leasing.Usage {
	usage := leasing.Usage{Usage: s.result.Usage}
	for _, part := range slices.Concat(s.lease.Parts...) {
		usage.Cores += part.Cores
	}
	usage.CoreTime = time.Duration(usage.Cores) * s.result.Phases.Ended.Sub(s.leased)

	if s.result.Ranks != nil {
		for rank := range s.result.Ranks {
			if rank.Proc.Job == job.First {
				usage.Ranks++
			}
		}
	}
	for _, node := range s.options.Cluster.Nodes {
		if node.Part != nil {
			usage.Hosts = append(usage.Hosts, node.Name)
		}
	}
	return s.withLaunches(usage)
}

// Report takes the failure that Run has returned, or a later one.
func (s *Submission) Report(failure *job.Failure) *job.Failure {
	s.result.Failure = failure
	s.result.Attempts[len(s.result.Attempts)-1].Failure = failure
	return WithReport(s.command, s.result)
}
