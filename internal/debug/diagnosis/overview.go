// Package diagnosis holds what tutti has found out about a job or a node.
package diagnosis

import (
	"fmt"
	"strconv"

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
}

// ID is what tutti status calls it.
func (o Origin) ID() string {
	if o.Job != "" {
		return o.Job
	}
	return strconv.Itoa(o.PID)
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
	// ID, if set, is the batch job or the pid that is meant.
	ID string
	// Stacks asks for the ranks' stacks, and Ranks for an entry for each rank.
	Stacks, Ranks bool
}

// Concerns reports whether a process should answer.
func (q Question) Concerns(o Origin) bool {
	return q.ID == "" || q.ID == o.Job || q.ID == strconv.Itoa(o.PID)
}

// Overview is one answer to a Question, as tutti status --json prints it.
type Overview struct {
	ID string `json:"id"`
	Origin
	// Kind is launch or pool, and State is running, suspended or silent.
	Kind    string         `json:"kind"`
	State   string         `json:"state"`
	Command []string       `json:"command,omitempty"`
	Seconds float64        `json:"seconds"`
	Ranks   []RankOverview `json:"ranks"`
	// Text is what is printed without --json.
	Text string `json:"text"`
}

// NewOverview returns that of a launch with no rank.
func NewOverview(origin Origin, state, text string) *Overview {
	return &Overview{ID: origin.ID(), Origin: origin, Kind: "launch", State: state, Ranks: []RankOverview{}, Text: text}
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
	Threads []Threads `json:"threads,omitempty"`
}
