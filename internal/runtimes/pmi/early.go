package pmi

import "tutti/internal/job"

// Some ranks cannot reach the barrier of MPI_Finalize until others have left it. That is safe only once all ranks of
// the job are in MPI_Finalize, on which the nodes agree in a fence of its own.

// rehearsalKey marks the data of that fence. No client can put a key with a space.
const rehearsalKey = "all finalize"

// AllFinalize tells the other nodes that all ranks here are in MPI_Finalize, though some are not yet in its barrier.
// Entering that barrier says as much for the ranks of a node. The fence then ends no barrier, and another follows.
func (s *Server) AllFinalize() Effects {
	if s.fencing || s.allFinalize {
		return Effects{}
	}

	s.fencing = true
	s.store.put(rehearsalKey, "")
	return Effects{Fence: true, Data: s.store.takeFresh()}
}

// endRehearsal takes the end of any fence, and reports whether a node began that with AllFinalize.
func (s *Server) endRehearsal() bool {
	_, s.allFinalize = s.store.values[rehearsalKey]
	delete(s.store.values, rehearsalKey)
	return s.allFinalize
}

// MayRelease reports whether ReleaseEarly applies to a local rank.
func (s *Server) MayRelease(local int) bool {
	c, waiting := s.barrier[local]
	return s.allFinalize && waiting && !c.answered && c.Name != "finalize"
}

// ReleaseEarly answers a rank that waits in the barrier of MPI_Finalize, and still counts it as there. Its finalize is
// answered only when the barrier has ended, so MPI_Finalize returns no sooner than it would have.
func (s *Server) ReleaseEarly(local int) Effects {
	if !s.MayRelease(local) {
		return Effects{}
	}

	c := s.barrier[local]
	c.answered = true
	s.barrier[local] = c
	return send(c.ok())
}

func (s *Server) finalize(c call) Effects {
	effects := s.step(c, job.Finalized, c.ok())
	if s.barrier[c.local].answered {
		s.barrier[c.local], effects.Replies = c, nil
	}
	return effects
}
