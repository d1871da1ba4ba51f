package launcher

import (
	"sync/atomic"

	"tutti/internal/job"
	"tutti/internal/mpilib"
)

// maxScanned is the largest chunk of stdout that is searched. Error messages come alone, and bulk output stays fast.
const maxScanned = 2 << 10

// symptoms watches the ranks' output for the errors that mpilib knows.
type symptoms struct {
	table []mpilib.Symptom
	// seen holds, for each, the rank that showed it first.
	seen []atomic.Pointer[job.Proc]
}

func newSymptoms() symptoms {
	table := mpilib.Symptoms()
	return symptoms{table: table, seen: make([]atomic.Pointer[job.Proc], len(table))}
}

// scan runs on the goroutine that brought the chunk. It returns the new symptoms that cannot wait for the verdict.
func (s symptoms) scan(chunk job.Chunk) (urgent []mpilib.Symptom) {
	if chunk.Stream == job.Stdout && len(chunk.Data) > maxScanned {
		return nil
	}
	for _, i := range mpilib.Recognise(s.table, chunk.Data) {
		if s.seen[i].CompareAndSwap(nil, new(chunk.Proc)) && (s.table[i].Refusal || s.table[i].Hangs) {
			urgent = append(urgent, s.table[i])
		}
	}
	return urgent
}

// explainNow speaks only of MPI ranks, and not after a refusal of tutti's own, which libraries report in the same words.
func (l *launcher) explainNow(from job.Proc, urgent []mpilib.Symptom) {
	for _, symptom := range urgent {
		if l.core.HasJoined(from) && (symptom.Hangs || !l.jobs.refused) {
			l.sayOnce(symptom.Cause, symptom.Cure)
		}
	}
}

// diagnosis gives the cause and cure of the table's first error that any rank has printed.
func (s symptoms) diagnosis() []string {
	for i, symptom := range s.table {
		if s.seen[i].Load() != nil && !symptom.Refusal {
			return []string{symptom.Cause, symptom.Cure}
		}
	}
	return nil
}
