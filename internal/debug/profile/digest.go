package profile

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"tutti/internal/job"
)

// maxJobs is how many of a launch's first jobs are examined for imbalance.
const maxJobs = 16

// Digest is the sums of some nodes. Only its Shares grow with their number, and nothing with time.
type Digest struct {
	// Ranks counts those that the nodes have started, and Samples the looks at their stacks.
	Ranks, Samples int
	// Sampled counts the ranks that have had any.
	Sampled int
	// Unwound is the time for which those stand, and InMPI the part of it.
	Unwound, InMPI   float64
	Cores, IdleCores int
	Causes           map[Kind]Cause
	Jobs             map[job.ID]*Balance
	// These two are empty unless a report is wanted.
	Shares   []Share
	Timeline Timeline
}

// Share is that of one rank's time.
type Share struct {
	_     struct{} `cbor:",toarray"`
	Proc  job.Proc
	InMPI float32
}

// Cause counts the Ranks that suffer from one, and describes the worst.
type Cause struct {
	Ranks int
	Proc  job.Proc
	Node  int
	// Share is that of its time which is lost, or the bytes by which its memory has grown.
	Share float64
	// Figures are the threads and CPUs of Crowding, or the bytes at each end of a MemoryGrowth.
	Figures []int64
	Reason  string
}

// Work is a rank's time outside MPI. The samples make it Likely, and leave it between Least and Most.
type Work struct {
	Proc                job.Proc
	Node                int
	Least, Likely, Most float64
	// Whole is all its time but that in which it has waited for a CPU. Delayed means that there was much of that.
	Whole   float64
	Delayed bool
	// Place is where it has spent the largest share of its work.
	Place      string
	PlaceShare float64
}

// SlowestNode is the one whose lightest rank has worked the longest. Likely is the sum of its Ranks.
type SlowestNode struct {
	Node, Ranks   int
	Least, Likely float64
}

// Class is the ranks whose Most is about the same. Likely is their sum.
type Class struct {
	_      struct{} `cbor:",toarray"`
	Ranks  int
	Likely float64
}

// Balance is how the work of one job is divided.
type Balance struct {
	Ranks   int
	Busiest Work
	Slowest SlowestNode
	// Delayed means that some rank is.
	Delayed bool
	// Waiters holds the ranks that have waited in MPI, by the logarithm of their Most.
	Waiters map[int]Class
}

// classBase is the ratio of one class's work to that of the next. It makes some 500 classes from 1 ms to a month.
const classBase, leastWork = 1.04, 0.001

func balanceOf(work Work, r *rank) Balance {
	b := Balance{Ranks: 1, Busiest: work, Delayed: work.Delayed}
	if r.inMPI >= 0.1*r.unwound {
		class := int(math.Ceil(math.Log(max(work.Most, leastWork)) / math.Log(classBase)))
		b.Waiters = map[int]Class{class: {Ranks: 1, Likely: work.Likely}}
	}
	return b
}

func (b *Balance) merge(other Balance) {
	if b.Ranks == 0 || other.Busiest.Least > b.Busiest.Least {
		b.Busiest = other.Busiest
	}
	if other.Slowest.Least > b.Slowest.Least {
		b.Slowest = other.Slowest
	}
	b.Ranks, b.Delayed = b.Ranks+other.Ranks, b.Delayed || other.Delayed

	if b.Waiters == nil {
		b.Waiters = map[int]Class{}
	}
	for index, class := range other.Waiters {
		b.Waiters[index] = b.Waiters[index].plus(class)
	}
}

func (c Class) plus(other Class) Class {
	return Class{Ranks: c.Ranks + other.Ranks, Likely: c.Likely + other.Likely}
}

// waitersBelow sums the ranks that have surely worked for less than some time.
func (b *Balance) waitersBelow(seconds float64) (total Class) {
	for index, class := range b.Waiters {
		if math.Pow(classBase, float64(index)) <= seconds {
			total = total.plus(class)
		}
	}
	return total
}

// Merge adds the sums of other nodes.
func (d *Digest) Merge(other *Digest) {
	d.Ranks, d.Sampled, d.Samples = d.Ranks+other.Ranks, d.Sampled+other.Sampled, d.Samples+other.Samples
	d.Unwound, d.InMPI = d.Unwound+other.Unwound, d.InMPI+other.InMPI
	d.Cores, d.IdleCores = d.Cores+other.Cores, d.IdleCores+other.IdleCores
	d.Shares = append(d.Shares, other.Shares...)
	d.Timeline.merge(other.Timeline)

	for kind, cause := range other.Causes {
		d.addCause(kind, cause)
	}
	for id, balance := range other.Jobs {
		d.addBalance(id, *balance)
	}
}

func (d *Digest) addCause(kind Kind, cause Cause) {
	if d.Causes == nil {
		d.Causes = map[Kind]Cause{}
	}

	worst, known := d.Causes[kind]
	ranks := worst.Ranks + cause.Ranks
	order := cmp.Or(cmp.Compare(cause.Share, worst.Share), cmp.Compare(worst.Proc.Job, cause.Proc.Job),
		cmp.Compare(worst.Proc.Rank, cause.Proc.Rank))
	if !known || order > 0 {
		worst = cause
	}
	worst.Ranks = ranks
	d.Causes[kind] = worst
}

// addBalance keeps the earliest jobs, so that one which the launcher has is whole.
func (d *Digest) addBalance(id job.ID, balance Balance) {
	if d.Jobs == nil {
		d.Jobs = map[job.ID]*Balance{}
	}
	if d.Jobs[id] == nil {
		d.Jobs[id] = &Balance{}
	}
	d.Jobs[id].merge(balance)

	if len(d.Jobs) > maxJobs {
		delete(d.Jobs, slices.Max(slices.Collect(maps.Keys(d.Jobs))))
	}
}

// MPIShares gives that of each rank whose stack was sampled, to three places.
func (d *Digest) MPIShares() map[job.Proc]*float64 {
	shares := make(map[job.Proc]*float64, len(d.Shares))
	for _, share := range d.Shares {
		shares[share.Proc] = mean(share.InMPI, 1, 1000)
	}
	return shares
}
