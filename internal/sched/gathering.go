package sched

import "context"

// Gathering is the Scheduler of an allocation whose nodes are held by processes that wait for this launch alone.
type Gathering interface {
	Scheduler
	// Life ends when one of those processes is told to end the job. Its cause is then the job's failure.
	Life() context.Context
	// AwaitReturn returns those of some lost hosts that can be used again. It waits, within a limit of its own, until
	// they are as many as wanted.
	AwaitReturn(ctx context.Context, lost []string, wanted int) []string
	// Dismiss lets those processes go.
	Dismiss()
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
func (c *Cluster) Release() {
	g, is := c.Allocation.gathering()
	if is {
		g.Dismiss()
	}
}
