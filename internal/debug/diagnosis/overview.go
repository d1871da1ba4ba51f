// Package diagnosis holds what tutti has found out about a job or a node.
package diagnosis

import (
	"fmt"
	"slices"
	"strconv"

	"tutti/internal/debug/profile"
	"tutti/internal/job"
)

// Origin is the process that runs a launch or a pool.
type Origin struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// Job is the batch job by whose number tutti status can find it, or "".
	Job string `json:"slurm_job,omitempty"`
	// Scheduler names the one in whose job it runs, or is "". Only messages use it.
	Scheduler string `json:"-" cbor:"scheduler,omitempty"`
	// PoolPID and Number are the two parts of a launch's id in a pool, and 0 outside one.
	PoolPID int `json:"pool_pid,omitempty"`
	Number  int `json:"number,omitempty"`
}

// ID is what tutti status calls it.
func (o Origin) ID() string {
	if o.Job != "" {
		return o.Job
	}
	return strconv.Itoa(o.PID)
}

// Name is its id in its pool, or else its ID.
func (o Origin) Name() string {
	if o.Number > 0 {
		return JobID(o.PoolPID, o.Number)
	}
	return o.ID()
}

// String says what the ID stands for.
func (o Origin) String() string {
	if o.Job != "" {
		return fmt.Sprintf("%s job %s, pid %d on %s", o.Scheduler, o.Job, o.PID, o.Host)
	}
	return fmt.Sprintf("pid %d on %s", o.PID, o.Host)
}

// Question is what tutti status asks.
type Question struct {
	Target
	// Stacks asks for the ranks' stacks, and Ranks for an entry for each rank.
	Stacks, Ranks bool
	// Usage asks what each rank uses. Live adds its share in MPI, for which it is stopped briefly.
	Usage, Live bool
	// Answered lists the pids of the pools that have answered for their launches already.
	Answered []int
}

// WantsLoad is true of the question of tutti top's screen, which is answered with a Load in the place of all ranks.
func (q Question) WantsLoad() bool { return q.Live && !q.Ranks }

// Concerns reports whether a process should answer.
func (q Question) Concerns(o Origin) bool {
	isAnotherJob := q.Number > 0 && o.Number > 0 && q.Number != o.Number
	if isAnotherJob || slices.Contains(q.Answered, o.PoolPID) {
		return false
	}
	return q.ID == "" || q.IsPIDOf(o) || q.IsBatchJobOf(o)
}

// Kind is what a process of tutti's runs.
type Kind string

// The kinds.
const (
	OfLaunch Kind = "launch"
	OfPool   Kind = "pool"
)

// Overview is one answer to a Question, as tutti status --json prints it.
type Overview struct {
	ID string `json:"id"`
	Origin
	Kind Kind `json:"kind"`
	// State is starting, running, suspended or silent.
	State   string         `json:"state"`
	Command []string       `json:"command,omitempty"`
	Seconds float64        `json:"seconds"`
	Ranks   []RankOverview `json:"ranks"`
	// Pool is set for one that runs.
	Pool *Pool `json:"pool,omitempty"`
	// Load is only for tutti top's screen.
	Load *Load `json:"load,omitempty"`
	// Relayed means that an agent on this machine has passed it on. A launch outlives that agent if it restarts.
	Relayed bool `json:"-"`
	// Text is what is printed without --json.
	Text string `json:"text"`
}

// NewOverview returns that of a launch with no rank.
func NewOverview(origin Origin, state, text string) *Overview {
	return &Overview{ID: origin.ID(), Origin: origin, Kind: OfLaunch, State: state, Ranks: []RankOverview{}, Text: text}
}

// RankOverview is one rank of an Overview.
type RankOverview struct {
	Job  job.ID `json:"job"`
	Rank int    `json:"rank"`
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// State is one word, and Detail says more.
	State  string   `json:"state"`
	Detail string   `json:"detail"`
	Stack  []string `json:"stack,omitempty"`
	// Threads are those that run the program's code, apart from the main one.
	Threads []Threads `json:"other_threads,omitempty"`
	// Live is nil unless it was asked for, and the rank could be measured.
	*profile.Live
}
