package exchange

import (
	"time"

	"tutti/internal/job"
)

// Operation is a service that a rank asks of the launcher.
type Operation uint8

// The operations beyond start-up.
const (
	Spawn Operation = iota + 1
	Publish
	Lookup
	Unpublish
	// Group is sent only to have a refusal explained. Agents build groups among themselves.
	Group
)

// Name is a key and its value.
type Name struct {
	Key, Value string
	// Binary means that the value is not text to PMIx.
	Binary bool
	Owner  job.Proc
}

// Child is one program of a spawn request.
type Child struct {
	job.App
	// Host and HostFile are the info keys as they were given. The asker's agent turns them into App.Hosts.
	Host, HostFile string
	// AddHost and AddHostFile are those that name hosts which the launch may lack. The agent turns them into Added.
	AddHost, AddHostFile string
	Added                []job.Host
}

// Request is a rank's call for an Operation, in the same form for every protocol.
type Request struct {
	Operation Operation
	From      job.Proc
	Children  []Child
	// Names is what to publish, look up or withdraw, or what a spawned job's PMI store starts with.
	Names []Name
	// Once withdraws published names when they have been read.
	Once bool
	// Wait is how long a look-up waits for its names.
	Wait time.Duration
	// Problem is a reason to refuse that the agent has found.
	Problem *job.Failure
}

// Outcome is how a Request ended.
type Outcome uint8

// The outcomes. Each protocol has its own code for them.
const (
	Done Outcome = iota
	Unsupported
	Failed
	NotFound
	Duplicate
	TimedOut
)

// Answer is the reply to a Request.
type Answer struct {
	Outcome Outcome
	// Job and JobName identify a spawned job.
	Job     job.ID
	JobName string
	Names   []Name
}
