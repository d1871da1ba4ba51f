package leasing

import (
	"time"

	"tutti/internal/job"
)

// The variables that tell the job of a line which it is.
const (
	LineVariable    = "TUTTI_JOB_LINE"
	AttemptVariable = "TUTTI_JOB_ATTEMPT"
)

// Identity says which of a pool's jobs a launch is.
type Identity struct {
	// Number is the N of the job's id, ID.N. With 0, the pool gives it the next one.
	Number int
	// Line and Attempt are 0 for a job that is no line of a file.
	Line, Attempt int
	// Subject is how each of its verdicts starts, as in "cases.txt:12", or "".
	Subject string
}

// Usage is what a job has had of a pool. That of a script includes its launches.
type Usage struct {
	// Hosts are those that it was given.
	Hosts []string
	// LaunchHosts are those of a script's launches.
	LaunchHosts []string
	// Ranks and Cores are the most that it had at a time, and CoreTime is the sum of the times that it held each core.
	Ranks, Cores int
	CoreTime     time.Duration
	// Usage is that of all its processes.
	job.Usage
}
