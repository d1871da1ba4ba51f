package sched

import (
	"context"
	"io"
	"os"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
)

// Scheduler is all that tutti knows of one batch system. A type that embeds Basic need only describe, detect and find.
type Scheduler interface {
	Profile() Profile
	// Detect reports whether env suggests an allocation of this scheduler. It asks nobody.
	Detect(env job.Env) bool
	// Find reads the allocation that was detected, or gives nil if it turns out not to be the user's.
	// The Scheduler in its result knows the job, and is the one to ask for Method, Withdrawn and End.
	Find(ctx context.Context, command job.Command, processes proc.Starter) (*Allocation, error)
	// Method gives the way to start a cluster's agents. usual is the one that would serve outside any allocation, and
	// the scheduler may return, wrap or replace it.
	Method(cluster *Cluster, usual start.Method, config start.Config) start.Method
	// Withdrawn lists the hosts that the job no longer has. Without an answer, it has them all.
	Withdrawn(ctx context.Context, config start.Config) []string
	// End asks when the job will reach its time limit. It gives zero if there is none, or nobody to ask.
	End(ctx context.Context, config start.Config) (time.Time, error)
	// WhyEnded asks why the job of config's environment has been sent SIGTERM.
	WhyEnded(ctx context.Context, config start.Config) start.Reason

	// StreamFiles gives nil unless the scheduler may kill this process before its ranks.
	StreamFiles(stdout, stderr *os.File) *StreamFiles
	// Version is that of the installed commands, or "".
	Version(ctx context.Context, config start.Config) string
	// SlingshotFindings judges the site's settings for that network.
	SlingshotFindings(ctx context.Context, config start.Config) []diagnosis.Finding
}

// Visitor is a Scheduler through which tutti status can reach a job from outside it.
type Visitor interface {
	Scheduler
	// FindJob returns the plain number of a job that runs, and its nodes, of which the first runs any batch script.
	FindJob(ctx context.Context, config start.Config, name string) (id string, hosts []string, err error)
	// Visit runs tutti with some arguments on one node of a job, and returns its stdio.
	// Close waits for its end, and may be called again, also during a Read.
	Visit(ctx context.Context, config start.Config, id, host string, args []string) (io.ReadWriteCloser, error)
}

// Profile is what holds of a scheduler in every job.
type Profile struct {
	// Name is the one that messages use.
	Name string
	// Method is the value of --launcher that asks for the scheduler's own start method, if it has one.
	// Unavailable is the failure of a launch that asks for it where it cannot serve.
	Method      job.Method
	Unavailable *job.Failure
	// OnRequest means that it serves every command that asks for that method, in whichever allocation, and no other.
	OnRequest bool
	// Signaller is the name of the process that sends the scheduler's signals, if those can be told from others.
	Signaller string

	// JobVariable holds the job's ID. Marker is set only inside a job, which a name such as JOB_ID need not be.
	JobVariable, Marker string
	// Variables are patterns for job.Names that match all which the scheduler sets.
	// ArrayIndexes are those among them that number the parts of a job array.
	Variables, ArrayIndexes []string
	NodeRules               start.NodeRules
}

// Basic is the part of a Scheduler that only lists nodes, and leaves them to be reached by a remote shell.
type Basic struct{}

// Method keeps the usual one.
func (Basic) Method(_ *Cluster, usual start.Method, _ start.Config) start.Method { return usual }

// Withdrawn has nobody to ask.
func (Basic) Withdrawn(context.Context, start.Config) []string { return nil }

// End has nobody to ask.
func (Basic) End(context.Context, start.Config) (time.Time, error) { return time.Time{}, nil }

// WhyEnded has nobody to ask.
func (Basic) WhyEnded(context.Context, start.Config) start.Reason { return start.OnlySignal() }

// StreamFiles gives nil, since the launcher is expected to outlive its ranks.
func (Basic) StreamFiles(_, _ *os.File) *StreamFiles { return nil }

// Version is not known.
func (Basic) Version(context.Context, start.Config) string { return "" }

// SlingshotFindings has no settings to judge.
func (Basic) SlingshotFindings(context.Context, start.Config) []diagnosis.Finding { return nil }
