package roster

import (
	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// Task is a node's place in a scheduler's step that has one task for each node. It is zero outside such a step.
type Task struct {
	Step   string
	Number int
}

// step follows the other tasks of node 0's step. Nobody starts one of those again after a refusal.
type step struct {
	// heard holds the numbers of those that have called, and calling the host of each that has not left.
	heard   map[int]bool
	calling map[Caller]string
	// refused is the host of the first that has left without an index.
	refused string
}

func (r *Roster) noteTask(caller Caller, card Card) {
	if card.Task.Step != "" && card.Task.Step == r.own.Task.Step {
		r.step.heard[card.Task.Number], r.step.calling[caller] = true, card.Host
	}
}

func (r *Roster) noteTaskLeft(caller Caller) {
	_, hasClaim := r.indexes[caller]
	if !hasClaim && r.step.refused == "" {
		r.step.refused = r.step.calling[caller]
	}
	delete(r.step.calling, caller)
}

// Hopeless gives a failure once a task has been refused and all others have their answers. A task that came after node
// 0 had gone would wait in vain.
func (r *Roster) Hopeless() *job.Failure {
	if r.step.refused == "" || len(r.step.heard) < r.own.Nodes-1 || r.IsComplete() {
		return nil
	}
	for caller := range r.step.calling {
		_, holds := r.IndexOf(caller)
		if !holds {
			return nil
		}
	}

	failure := job.Errorf("the job cannot begin, since its task on %s was refused", wording.Show(r.step.refused)).
		Advise("that task has said why")
	failure.Cause = job.CauseNodeStart
	return failure
}
