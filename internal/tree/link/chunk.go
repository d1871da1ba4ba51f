package link

import "tutti/internal/job"

// Chunk is a piece of a stream: whole lines, or a part of one line. Empty Stdin data is the end of input.
type Chunk struct {
	_    struct{} `cbor:",toarray"`
	Proc job.Proc
	// Node and PID are the rank's. Its last output can arrive when its job is forgotten.
	Node, PID int
	Stream    job.Stream
	// Open means that more of this line will follow.
	Open bool
	// Continues means that the stream's last chunk was Open.
	Continues bool
	// Stale means that the line has been Open for too long to keep others waiting.
	Stale bool
	Data  []byte
}

// Partial reports whether the sender waits until this chunk has been written.
func (c Chunk) Partial() bool { return c.Open || c.Continues }
