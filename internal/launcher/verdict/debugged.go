package verdict

import (
	"tutti/internal/job"
	"tutti/internal/launcher/control"
)

// Debugged names the ranks whose debuggers have had Ctrl-C, or gives "".
func (s Snapshot) Debugged() string {
	debugged := map[job.Proc]bool{}
	for _, answer := range s.Answers {
		for _, rank := range answer.Ranks {
			debugged[rank.Proc] = rank.Debugged
		}
	}
	return s.rankList(func(r control.RankState) bool { return debugged[r.Proc] })
}
