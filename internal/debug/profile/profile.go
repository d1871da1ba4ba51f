// Package profile reduces the samples of ranks, on each node and up the tree, and finds in them why a job is slow.
//
// It is a pure core.
package profile

// Live is what a rank has done in the last seconds.
type Live struct {
	// CPUPercent is 100 for each CPU that its processes keep busy. DelayPercent is likewise their wait for one.
	CPUPercent   float64 `json:"cpu_percent"`
	DelayPercent float64 `json:"delay_percent"`
	// RSS is in bytes, and RSSTrend in bytes a second.
	RSS      int64   `json:"rss"`
	RSSTrend float64 `json:"rss_trend"`
	// BusyThreads are those of its Threads that do a share of the work. CPUs counts those on which they may run.
	Threads     int `json:"threads"`
	BusyThreads int `json:"busy_threads"`
	CPUs        int `json:"cpu_count"`
	// MPIShare is from 0 to 1, or nil if its stack is not sampled. Samples counts the stacks on which it rests.
	MPIShare *float64 `json:"mpi_share,omitempty"`
	Samples  int      `json:"samples,omitempty"`
}

// Kind is a cause of slowness.
type Kind string

// The kinds.
const (
	Imbalance    Kind = "imbalance"
	SlowNode     Kind = "slow_node"
	Crowding     Kind = "too_many_threads"
	CPUsTaken    Kind = "cpus_taken"
	IdleCores    Kind = "idle_cores"
	InputOutput  Kind = "io"
	MemoryGrowth Kind = "memory_growth"
	// Missing is no cause. It says what could not be measured.
	Missing Kind = "missing"
)

// Finding is one line of a Summary.
type Finding struct {
	Kind Kind   `json:"kind"`
	Text string `json:"text"`
	// Cost estimates the share of the job's time that is lost, from 0 to 1.
	Cost float64 `json:"cost"`
}

// Summary is what --summary prints. The most costly finding is the first.
type Summary struct {
	Headline string    `json:"headline"`
	Findings []Finding `json:"findings"`
}

// History shows the first job's ranks over time, in at most MaxRows rows of at most MaxSteps steps.
type History struct {
	// StepSeconds is the length of each step. The first begins when the ranks are started.
	StepSeconds float64 `json:"step_seconds"`
	Rows        []Row   `json:"rows"`
}

// These bound a History.
const (
	MaxRows  = 64
	MaxSteps = 128
)

// Row is the mean of some consecutive ranks. All rows have the same number of steps, and nil where nothing is known.
type Row struct {
	FirstRank  int        `json:"first_rank"`
	LastRank   int        `json:"last_rank"`
	MPIShare   []*float64 `json:"mpi_share"`
	CPUPercent []*float64 `json:"cpu_percent"`
	// RSS is in bytes.
	RSS []*float64 `json:"rss"`
}
