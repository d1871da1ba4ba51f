// Package leasing holds what a job asks of a pool, and what it is given.
package leasing

import (
	"time"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// PoolVariable names the pool to which launches submit.
const PoolVariable = "TUTTI_POOL"

// Demand is what a job asks of a pool.
type Demand struct {
	// Needs has one entry, or one for each program if those name their own hosts.
	Needs []Need
	// Shrinks means that a job which is too large takes all that there is, and oversubscribes it.
	Shrinks bool
	// Avoid names hosts that the job waits to keep off. If it could never fit without them all, the last give way first.
	Avoid []string
	// Urgent puts the job before the others that wait, and behind the launches of scripts.
	Urgent bool
	// Script marks a job of one rank that has launches of its own. In theirs, Of is that job's ID.
	Script bool
	Of     int
	// Time, if set, must be left in the allocation when the job starts.
	Time time.Duration
}

// Need is some like ranks.
type Need struct {
	// Ranks is their number, or 0 for as many as the nodes hold when idle.
	Ranks int
	// Cores and GPUs are for each rank.
	Cores, GPUs int
	// Memory is for each rank, in bytes.
	Memory int64
	// Threads is how many each rank runs. It gets a core for each, or as many as the job can ever have.
	Threads int
	// AllGPUs means that the ranks are to see all GPUs and own none, whatever the pool's Defaults say.
	AllGPUs bool
	// PerNode, or else PerObject at Level, says how many each node gets, if it is set.
	PerNode, PerObject int
	Level              topo.Level
	// Whole asks for idle nodes, and all of each.
	Whole bool
	// AllNodes means that the job counts the pool's nodes itself, so that none may be left out.
	AllNodes bool
	// Hosts, if there are any, are the only ones. Their Slots, if set, are the most ranks that each may get.
	Hosts []job.Host
}

// Lease is what a pool has given a job.
type Lease struct {
	ID int
	// Parts holds those of each Need.
	Parts [][]Part
	// Defaults are those of the pool's allocation.
	Defaults job.Defaults
}

// Part is a lease's share of one node.
type Part struct {
	Node, Ranks int
	// Cores counts those whose threads are in CPUs.
	Cores int
	// GPUs holds the Index of each.
	CPUs, GPUs topo.Set
	// Memory is in bytes.
	Memory int64
	// SpareGPUs holds the Index of those that were no job's, for ranks that have none of their own to see.
	SpareGPUs topo.Set
}
