package pool

import (
	"os"
	"slices"
	"syscall"

	"tutti/internal/job/leasing"
)

// spareDescriptors are for tutti status, for asking the scheduler and for reading /proc.
const spareDescriptors = 16

// descriptorLimit is ulimit -n, which Go has raised as far as it may.
func descriptorLimit() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, 1<<20))
}

// roomOnEachSocket divides the free descriptors between clients and their agents, so that the clients which wait can
// never take those that a job needs to start.
func roomOnEachSocket(clientsAreLocal bool) int {
	open, _ := os.ReadDir("/proc/self/fd")
	connections := descriptorLimit() - len(open) - spareDescriptors
	if clientsAreLocal {
		connections /= 2
	}
	return max(connections/2, 1)
}

// agentRoom holds leases back while the pool has no descriptors for their agents. A job takes one for each node.
type agentRoom struct {
	size, used int
	// nodes holds those on which each client may have an agent.
	nodes   map[*client]map[int]bool
	delayed []award
	// exempt holds those of scripts and of their launches, which are neither delayed nor counted. A job that held its
	// cores until a script had ended could block that script. Launches take no descriptor here, and MaxJobs
	// bounds the scripts.
	exempt []award
}

// award is a lease that its client has not yet been told of.
type award struct {
	client *client
	lease  leasing.Lease
}

func (r *agentRoom) add(c *client, lease leasing.Lease) {
	if c.family() != nil {
		r.exempt = append(r.exempt, award{c, lease})
		return
	}
	r.delayed = append(r.delayed, award{c, lease})
}

// next returns the oldest lease if there is room for it. One that is larger than all the room is tried alone.
func (r *agentRoom) next() (a award, found bool) {
	if len(r.exempt) > 0 {
		a, r.exempt = r.exempt[0], r.exempt[1:]
		return a, true
	}
	if len(r.delayed) == 0 {
		return award{}, false
	}
	a = r.delayed[0]
	if r.used > 0 && r.used+len(slices.Concat(a.lease.Parts...)) > r.size {
		return award{}, false
	}

	r.delayed = r.delayed[1:]
	r.take(a.client, a.lease)
	return a, true
}

// take counts a lease whether or not there is room, since a spawn never waits.
func (r *agentRoom) take(c *client, lease leasing.Lease) {
	if c.family() != nil {
		return
	}
	if r.nodes[c] == nil {
		r.nodes[c] = map[int]bool{}
	}
	r.used -= len(r.nodes[c])
	for _, part := range slices.Concat(lease.Parts...) {
		r.nodes[c][part.Node] = true
	}
	r.used += len(r.nodes[c])
}

func (r *agentRoom) remove(c *client) {
	r.used -= len(r.nodes[c])
	delete(r.nodes, c)
	r.delayed = slices.DeleteFunc(r.delayed, func(a award) bool { return a.client == c })
}
