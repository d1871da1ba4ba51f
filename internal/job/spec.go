// Package job holds the plain values that describe a job: what was asked for, where it goes and how it ended.
package job

import "slices"

// Limits on what one launch may ask for.
const (
	MaxRanks = 1 << 24
	// MaxLocalRanks follows from PMIx, whose local rank has 16 bits.
	MaxLocalRanks = 1<<16 - 1
)

// ID numbers the jobs of one launch.
type ID uint32

// First is the job that the command line describes. Spawned jobs follow it.
const First ID = 1

// Proc names one rank of one job.
type Proc struct {
	_    struct{} `cbor:",toarray"`
	Job  ID
	Rank int
}

// AllRanks in a Proc stands for every rank of its job.
const AllRanks = -1

// Spec is a request for a job, from the command line or from MPI_Comm_spawn.
type Spec struct {
	Apps []App
	// Env is the environment that every rank starts from.
	Env Env
	// Dir is the directory in which the request was made.
	Dir string
	// AskedDir leads to a spawn's Dir from that of the first job. It is absolute if it was asked for so.
	AskedDir string
	Policy   Policy
}

// Unplaced returns a copy without the lists that grow with the job, which only placement reads.
func (s Spec) Unplaced() Spec {
	s.Apps, s.Policy.Rankfile, s.Policy.Turns = slices.Clone(s.Apps), nil, nil
	for i := range s.Apps {
		s.Apps[i].Hosts = nil
	}
	return s
}

// App is one program of a job. Its ranks follow those of the App before it.
type App struct {
	Argv []string
	// Count is the number of ranks. Zero asks for one in each free slot.
	Count int
	// Env overrides the Spec's.
	Env Env
	// Dir is the working directory, absolute, or empty for the Spec's.
	Dir string
	// RelativeDir is that directory as it was asked for, if that was from the Spec's.
	RelativeDir string
	// Hosts, if not empty, are the only ones on which its ranks may run.
	Hosts []Host
	// Path lists directories in which to look for the program first.
	Path []string
	// Filtered means that of the Spec's variables it gets only those in Inherit.
	Filtered bool
	Inherit  []string
	// Slip is the advice to give if the program is not found, when the command line looks mistyped.
	Slip string
}

// AppOf returns the index of the App that has a rank. Counts must be filled in.
func AppOf(apps []App, rank int) int {
	for i, app := range apps {
		if rank -= app.Count; rank < 0 {
			return i
		}
	}
	return len(apps) - 1
}

// Host is a node that the user or the scheduler named.
type Host struct {
	Name string
	User string
	// Port, if not zero, is that of its ssh server.
	Port uint16
	// Slots is how many ranks it takes before the next host is used. Zero means one for each core.
	Slots int
	// Limited means that the slots were stated, so that exceeding them needs --oversubscribe.
	Limited bool
	// Repeats means that stated slots are only the size of its turn, as under Hydra, and no limit.
	Repeats bool
	// Bare means that it was named once and without slots, so that an allocation's count for it applies.
	Bare bool
	// Max, if not zero, is never exceeded.
	Max int
}
