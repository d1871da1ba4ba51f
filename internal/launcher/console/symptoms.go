package console

import (
	"sync"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/tree/link"
)

// maxScanned is the largest chunk of stdout that is searched. Error messages come alone, and bulk output stays fast.
const maxScanned = 2 << 10

// symptoms watches the ranks' output for the errors that mpilib knows.
type symptoms struct {
	table []mpilib.Symptom

	mu sync.Mutex
	// printers holds the ranks that have printed each one.
	printers []map[job.Proc]bool
}

func newSymptoms() *symptoms {
	table := mpilib.Symptoms()
	return &symptoms{table: table, printers: make([]map[job.Proc]bool, len(table))}
}

// scan runs on the goroutine that brought the chunk. It returns the new symptoms that cannot wait for the verdict.
func (s *symptoms) scan(chunk link.Chunk) (urgent []mpilib.Symptom) {
	if chunk.Stream == job.Stdout && len(chunk.Data) > maxScanned {
		return nil
	}
	for _, i := range mpilib.Recognise(s.table, chunk.Data) {
		first := s.note(i, chunk.Proc)
		if first && (s.table[i].Refusal || s.table[i].Hangs) {
			urgent = append(urgent, s.table[i])
		}
	}
	return urgent
}

func (s *symptoms) note(symptom int, printer job.Proc) (first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first = s.printers[symptom] == nil
	if first {
		s.printers[symptom] = map[job.Proc]bool{}
	}
	s.printers[symptom][printer] = true
	return first
}

func (s *symptoms) diagnosis(culprit *job.Proc) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, symptom := range s.table {
		aftermath := symptom.FollowsDeath && culprit != nil && !s.printers[i][*culprit]
		if s.printers[i] != nil && !symptom.Refusal && !aftermath {
			return []string{symptom.Cause, symptom.Cure}
		}
	}
	return nil
}
