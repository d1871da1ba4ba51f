package fleet

import (
	"time"

	"tutti/internal/sys/deadlines"
	"tutti/internal/tree/wire"
)

// surveys holds the questions to which agents have yet to answer. Their askers bound their number.
type surveys struct {
	open map[uint64]*survey
	last uint64
}

type survey struct {
	answers map[int]*wire.Findings
	until   time.Time
	// nodes counts the nodes that were ready at the time.
	nodes int
	done  func(map[int]*wire.Findings)
}

func (s *surveys) begin(until time.Time, nodes int, done func(map[int]*wire.Findings)) (ticket uint64) {
	s.last++
	s.open[s.last] = &survey{map[int]*wire.Findings{}, until, nodes, done}
	return s.last
}

func (s *surveys) found(answer *wire.Findings, present int) {
	asked := s.open[answer.Ticket]
	if asked == nil {
		return
	}
	asked.answers[answer.Node] = answer
	if len(asked.answers) >= min(asked.nodes, present) {
		s.close(answer.Ticket)
	}
}

func (s *surveys) close(ticket uint64) {
	asked := s.open[ticket]
	delete(s.open, ticket)
	asked.done(asked.answers)
}

func (s *surveys) deadline() (next time.Time) {
	for _, asked := range s.open {
		next = deadlines.Earliest(next, asked.until)
	}
	return next
}

func (s *surveys) expire(now time.Time) {
	for ticket, asked := range s.open {
		if !now.Before(asked.until) {
			s.close(ticket)
		}
	}
}

// closeAll is for when no answer can come. The owner's loop may end before their limits, and an asker outlive that.
func (s *surveys) closeAll() {
	for ticket := range s.open {
		s.close(ticket)
	}
}
