package sched

import (
	"context"

	"tutti/internal/job"
)

// Gathering is the Scheduler of an allocation whose nodes are held by processes that wait for this launch alone.
type Gathering interface {
	Scheduler
	// Life ends when one of those processes is told to end the job. Its cause is then the job's failure.
	Life() context.Context
	// AwaitReturn returns those of some lost hosts that can be used again. It waits, within a limit of its own, until
	// they are as many as wanted.
	AwaitReturn(ctx context.Context, lost []string, wanted int) []string
	// Dismiss lets those processes go, and tells them the job's status.
	Dismiss(status int)
}

func (a *Allocation) gathering() (g Gathering, is bool) {
	if a != nil {
		g, is = a.Scheduler.(Gathering)
	}
	return g, is
}

// Life ends, with a failure as its cause, when one of the nodes asks for the end of the job.
func (c *Cluster) Life() context.Context {
	g, is := c.Allocation.gathering()
	if !is {
		return context.Background()
	}
	return g.Life()
}

// AwaitReturn is that of a Gathering. Other nodes that are lost never return.
func (c *Cluster) AwaitReturn(ctx context.Context, lost []string, wanted int) []string {
	g, is := c.Allocation.gathering()
	if !is {
		return nil
	}
	return g.AwaitReturn(ctx, lost, wanted)
}

// Release must follow the last use of a cluster that FindCluster has returned.
func (c *Cluster) Release() { c.ReleaseAfter(nil) }

// ReleaseAfter is Release for a launch, whose failure may be nil.
func (c *Cluster) ReleaseAfter(failure *job.Failure) {
	g, is := c.Allocation.gathering()
	switch {
	case !is:
	case failure == nil:
		g.Dismiss(0)
	default:
		g.Dismiss(failure.Status)
	}
}

// WithParts has each node run its own part, if they differ. Neighbours that run the same make one program.
func (c *Cluster) WithParts(spec job.Spec) job.Spec {
	if c.Allocation == nil || c.Allocation.Parts == nil {
		return spec
	}

	parts, common := c.Allocation.Parts, spec.Apps[0]
	spec.Apps = nil
	if parts[0].Ranks > 0 {
		spec.Policy.PerNode = 0
	}
	for i, part := range parts {
		if i == 0 || !part.Equal(parts[i-1]) {
			spec.Apps = append(spec.Apps, common)
		}
		app := &spec.Apps[len(spec.Apps)-1]
		app.Argv, app.Count, app.Hosts = part.Argv(), app.Count+part.Ranks, append(app.Hosts, c.Allocation.Hosts[i])
	}
	return spec
}
