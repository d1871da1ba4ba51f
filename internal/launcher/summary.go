package launcher

import (
	"cmp"

	"tutti/internal/debug/profile"
	"tutti/internal/job"
	"tutti/internal/launcher/verdict"
)

// summary gathers what --summary says of one attempt.
type summary struct {
	digest  profile.Digest
	started int
}

func (s *summary) follow(event job.Event) {
	if event.Kind == job.Started {
		s.started++
	}
}

// conclude gives nil if no rank has run.
func (s *summary) conclude(phases verdict.Phases, hosts []string) *verdict.Profile {
	if s.started == 0 {
		return nil
	}
	seconds := phases.Finished.Sub(cmp.Or(phases.Started, phases.Began)).Seconds()
	run := profile.Run{Ranks: s.started, Seconds: seconds, Hosts: hosts}
	return &verdict.Profile{Summary: s.digest.Summary(run), Digest: &s.digest}
}
