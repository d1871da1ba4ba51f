package verdict

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"

	"tutti/internal/debug/profile"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/restart"
)

// ReportVersion changes only when a field's meaning does.
const ReportVersion = 1

// Report is what --report writes.
type Report struct {
	Version   int             `json:"version"`
	Status    int             `json:"status"`
	Cause     *reportCause    `json:"cause"`
	Ranks     []ReportRank    `json:"ranks"`
	Phases    reportPhases    `json:"phases"`
	Attempts  []reportAttempt `json:"attempts"`
	Command   []string        `json:"command"`
	Directory string          `json:"directory"`
	Began     *time.Time      `json:"began"`
	Versions  reportVersions  `json:"versions"`
	Settings  []job.Setting   `json:"settings"`
	Folders   []string        `json:"output_folders,omitempty"`
	// These two come with --summary.
	Summary *profile.Summary `json:"summary,omitempty"`
	History *profile.History `json:"history,omitempty"`
}

type reportVersions struct {
	Tutti string `json:"tutti"`
	*job.Software
}

type reportAttempt struct {
	Status  int          `json:"status"`
	Cause   *reportCause `json:"cause"`
	Seconds float64      `json:"seconds"`
	Lost    []string     `json:"lost"`
}

type reportCause struct {
	Kind     job.Cause    `json:"kind"`
	Job      job.ID       `json:"job,omitempty"`
	Rank     *int         `json:"rank"`
	Host     string       `json:"host"`
	Message  string       `json:"message"`
	Eviction job.Eviction `json:"slurm,omitempty"`
}

// ReportRank is how one rank has ended.
type ReportRank struct {
	Job    job.ID `json:"job"`
	Rank   int    `json:"rank"`
	Host   string `json:"host"`
	End    string `json:"end"`
	Status *int   `json:"status"`
	Signal string `json:"signal,omitempty"`
	// These are null for a rank that never started, and the last two also if its end was not seen.
	PID        *int     `json:"pid"`
	CPUs       *string  `json:"cpus"`
	CPUSeconds *float64 `json:"cpu_seconds"`
	MaxRSS     *int64   `json:"max_rss"`
	// MPIShare comes with --summary, for a rank whose stack was sampled.
	MPIShare *float64 `json:"mpi_share,omitempty"`
}

// reportPhases is in seconds.
type reportPhases struct {
	Agents   float64 `json:"agents"`
	Start    float64 `json:"start"`
	Run      float64 `json:"run"`
	Teardown float64 `json:"teardown"`
}

// Phases holds the times at which a launch moved on. Those that it never reached are zero.
type Phases struct{ Began, Ready, Started, Finished, Ended time.Time }

func (p Phases) seconds() reportPhases {
	marks := []time.Time{p.Began, p.Ready, p.Started, p.Finished, p.Ended}
	for i := len(marks) - 2; i >= 0; i-- {
		if marks[i].IsZero() || marks[i].After(marks[i+1]) {
			marks[i] = marks[i+1]
		}
	}
	span := func(i int) float64 { return marks[i+1].Sub(marks[i]).Round(time.Microsecond).Seconds() }
	return reportPhases{span(0), span(1), span(2), span(3)}
}

// String gives the time of each phase, for -v.
func (p Phases) String() string {
	const form = "%.3f s until the nodes were ready, %.3f s to start the ranks, %.3f s to run, %.3f s to end"
	s := p.seconds()
	return fmt.Sprintf(form, s.Agents, s.Start, s.Run, s.Teardown)
}

// Outcome is what a report is made of. A launch that never began has only a Failure.
type Outcome struct {
	Failure  *job.Failure
	Ranks    iter.Seq[control.RankState]
	Hosts    []string
	Phases   Phases
	Software *job.Software
	// Folders are those that the launch took for its output.
	Folders []string
	// Usage is that of the ranks of all attempts.
	Usage job.Usage
	// Attempts has one entry more than there were restarts. The other fields are of the last.
	Attempts []restart.Attempt
	// Verdict is the text of the last one that was given, or "".
	Verdict string
	// Profile is nil without --summary.
	Profile *Profile
}

// Profile is what the samples of the ranks have shown.
type Profile struct {
	Summary profile.Summary
	Digest  *profile.Digest
}

// Explanation gives the verdict as a log would have it, or "" for a launch that has succeeded or failed in silence.
func (o Outcome) Explanation() string {
	if o.Failure == nil || o.Failure.Message == "" {
		return ""
	}
	if strings.Contains(o.Verdict, o.Failure.Message) {
		return o.Verdict
	}
	return Format(0, o.Failure.Lines()...) // It was announced before the verdict, or came after it.
}

// Status returns the launch's exit status.
func (o Outcome) Status() int { return control.Result{Failure: o.Failure}.Status() }

// Report returns the line of JSON that --report asks for.
func (o Outcome) Report(command job.Command) []byte {
	r := Report{Version: ReportVersion, Status: o.Status(), Ranks: []ReportRank{}, Phases: o.Phases.seconds()}
	r.Directory, r.Versions = command.Spec.Dir, reportVersions{command.Release, o.Software}
	r.Folders = o.Folders

	redact := newRedactor(command)
	r.Command = redact.words(command.Argv)
	r.Settings = redact.settings(command.Given)
	r.Cause, r.Attempts = causeOf(o.Failure, redact), []reportAttempt{}
	if len(o.Attempts) > 0 {
		r.Began = &o.Attempts[0].Began
	}

	for _, attempt := range o.Attempts {
		r.Attempts = append(r.Attempts, o.attempt(attempt, redact))
	}

	var shares map[job.Proc]*float64
	if o.Profile != nil {
		r.Summary, r.History = &o.Profile.Summary, o.Profile.Digest.Timeline.History()
		shares = o.Profile.Digest.MPIShares()
	}
	if o.Ranks != nil {
		for rank := range o.Ranks {
			entry := o.entry(rank)
			entry.MPIShare = shares[rank.Proc]
			r.Ranks = append(r.Ranks, entry)
		}
	}

	text, _ := json.Marshal(r) // it has no type that JSON lacks
	return append(text, '\n')
}

func causeOf(failure *job.Failure, redact *redactor) *reportCause {
	if failure == nil {
		return nil
	}
	cause := &reportCause{Kind: failure.Cause, Host: failure.Host, Eviction: failure.Eviction}
	cause.Message = wording.Shorten(redact.message(failure.Message))
	if failure.Proc != nil {
		cause.Job, cause.Rank = failure.Proc.Job, &failure.Proc.Rank
	}
	return cause
}

func (o Outcome) attempt(a restart.Attempt, redact *redactor) reportAttempt {
	entry := reportAttempt{
		Status: Outcome{Failure: a.Failure}.Status(), Cause: causeOf(a.Failure, redact), Lost: []string{},
		Seconds: a.Ended.Sub(a.Began).Round(time.Microsecond).Seconds(),
	}
	for _, node := range a.Lost {
		entry.Lost = append(entry.Lost, o.Hosts[node])
	}
	return entry
}

func (o Outcome) entry(rank control.RankState) ReportRank {
	entry := ReportRank{Job: rank.Proc.Job, Rank: rank.Proc.Rank, Host: o.Hosts[rank.Node], End: end(rank)}
	if rank.Signal != 0 {
		entry.Signal = job.SignalName(rank.Signal)
	} else if rank.Exited {
		entry.Status = new(rank.Status)
	}

	if rank.PID != 0 {
		entry.PID, entry.CPUs = new(rank.PID), new(rank.Footprint.CPUs.String())
	}
	if used := rank.Footprint.Usage; used.MaxRSS > 0 {
		entry.CPUSeconds, entry.MaxRSS = new(used.CPUTime.Seconds()), new(used.MaxRSS)
	}
	return entry
}
