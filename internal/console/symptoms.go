package console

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
	seen  []atomic.Bool
}

func newSymptoms() symptoms {
	table := mpilib.Symptoms()
	return symptoms{table: table, seen: make([]atomic.Bool, len(table))}
}

// scan runs on the goroutine that brought the chunk. It returns the new symptoms that cannot wait for the verdict.
func (s symptoms) scan(chunk job.Chunk) (urgent []mpilib.Symptom) {
	if chunk.Stream == job.Stdout && len(chunk.Data) > maxScanned {
		return nil
	}
	for _, i := range mpilib.Recognise(s.table, chunk.Data) {
		known := s.seen[i].Swap(true)
		if !known && (s.table[i].Refusal || s.table[i].Hangs) {
			urgent = append(urgent, s.table[i])
		}
	}
	return urgent
}

func (s symptoms) diagnosis() []string {
	for i, symptom := range s.table {
		if s.seen[i].Load() && !symptom.Refusal {
			return []string{symptom.Cause, symptom.Cure}
		}
	}
	return nil
}
