package signals

import (
	"slices"
	"time"
)

const maxWitnessed = 128

// Witnessed holds the signals that a witness has got, and for which nobody has asked yet.
type Witnessed struct{ seen []Signal }

// Note makes room by dropping the oldest.
func (s *Witnessed) Note(seen Signal) {
	s.seen = append(s.seen[max(0, len(s.seen)-maxWitnessed):], seen)
}

// Take returns when the witness has got a signal too, or zero. It uses that copy up, which therefore cannot vouch for a
// second signal.
func (s *Witnessed) Take(asked Signal) time.Time {
	i := slices.IndexFunc(s.seen, func(seen Signal) bool {
		return seen.Number == asked.Number && within(WitnessMemory, seen.At, asked.At)
	})
	if i < 0 {
		return time.Time{}
	}

	at := s.seen[i].At
	s.seen = slices.Delete(s.seen, i, i+1)
	return at
}
