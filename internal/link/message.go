package link

import "fmt"

// Class says how a message travels.
type Class uint8

// The classes.
const (
	Control Class = iota
	// Report is on the control lane too. The mark lets a receiver pass it on unread.
	Report
	// Bulky goes in pieces if it is large, and control messages may then overtake it.
	Bulky
)

// bulkWindow is how many pieces may be on their way, and so in front of a control message.
const bulkWindow = 16

// Message is ready to be sent on any number of links.
type Message struct{ frame, bulk []byte }

// NewMessage keeps body, which must not change afterwards.
func NewMessage(class Class, body []byte) (Message, error) {
	switch {
	case len(body) > MaxMessage:
		return Message{}, fmt.Errorf("a message of %d MiB is over the limit of %d MiB", len(body)>>20, MaxMessage>>20)
	case class == Bulky && len(body) > MaxChunk:
		return Message{bulk: body}, nil
	case class == Report:
		return Message{frame: frameOf(kindReport, body)}, nil
	}
	return Message{frame: frameOf(kindMessage, body)}, nil
}

// bulkLane holds what is left to send of each bulky message.
type bulkLane struct {
	bodies          [][]byte
	backlog, credit int
}

func (b *bulkLane) add(body []byte) {
	b.bodies = append(b.bodies, body)
	b.backlog += len(body)
}

func (b *bulkLane) ready() bool { return len(b.bodies) > 0 && b.credit > 0 }

// take returns the frame of the next piece, or nil.
func (b *bulkLane) take() []byte {
	if !b.ready() {
		return nil
	}
	body := b.bodies[0]
	size := min(len(body), MaxChunk)
	b.credit--
	b.backlog -= size
	if size < len(body) {
		b.bodies[0] = body[size:]
		return frameOf(kindPiece, body[:size])
	}

	b.bodies[0] = nil
	b.bodies = b.bodies[1:]
	return frameOf(kindLastPiece, body)
}
