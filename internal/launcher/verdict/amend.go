package verdict

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher/control"
)

// Amendment is one node's part in the report of a launch whose launcher was killed.
type Amendment struct {
	// Draft is the report as the launcher has left it, with no rank.
	Draft []byte
	// Failure replaces that of an earlier amendment, unless it only names the signal.
	Failure *job.Failure
	Hosts   []string
	Layout  job.Layout
	Ranks   []control.RankState
	Now     time.Time
}

// Apply returns the report that is to replace a file's text. It keeps what other nodes of the same launch have written
// there. A rank whose node has yet to write counts as lost, which it is if Slurm kills the node's agent first.
func (a Amendment) Apply(text []byte) ([]byte, error) {
	var r, present Report
	err := json.Unmarshal(a.Draft, &r)
	if err != nil {
		return nil, fmt.Errorf("read the launcher's draft: %w", err)
	}

	ranks := map[job.Proc]ReportRank{}
	for rank, node := range a.Layout.All() {
		entry := ReportRank{Job: job.First, Rank: rank, Host: a.Hosts[node], End: "lost"}
		ranks[job.Proc{Job: job.First, Rank: rank}] = entry
	}
	r.Status = a.Failure.Status
	r.Cause = &reportCause{Kind: a.Failure.Cause, Message: a.Failure.Message, Eviction: a.Failure.Eviction}

	sameLaunch := json.Unmarshal(text, &present) == nil && present.Began != nil && present.Began.Equal(*r.Began)
	if sameLaunch {
		for _, entry := range present.Ranks {
			ranks[job.Proc{Job: entry.Job, Rank: entry.Rank}] = entry
		}
	}
	if sameLaunch && a.Failure.Eviction == job.EvictedBySignal {
		r.Cause = present.Cause
	}

	for _, rank := range a.Ranks {
		ranks[rank.Proc] = Outcome{Hosts: a.Hosts}.entry(rank)
	}
	r.Ranks = slices.SortedFunc(maps.Values(ranks), func(a, b ReportRank) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Rank, b.Rank))
	})
	r.conclude(a.Now)

	amended, err := json.Marshal(r)
	return append(amended, '\n'), err
}

// conclude gives the last attempt the report's cause, and the time that the earlier ones have not taken.
func (r *Report) conclude(now time.Time) {
	seconds := now.Sub(*r.Began).Seconds()
	for _, earlier := range r.Attempts[:len(r.Attempts)-1] {
		seconds -= earlier.Seconds
	}

	last := &r.Attempts[len(r.Attempts)-1]
	last.Status, last.Cause, last.Seconds = r.Status, r.Cause, max(seconds, r.Phases.Agents)
	r.Phases.Run = last.Seconds - r.Phases.Agents
}
