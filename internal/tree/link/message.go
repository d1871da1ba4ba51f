package link

import (
	"encoding/binary"
	"fmt"
)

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
	// sent is how much of the first body has gone.
	sent int
}

func (b *bulkLane) add(body []byte) {
	b.bodies = append(b.bodies, body)
	b.backlog += len(body)
}

func (b *bulkLane) ready() bool { return len(b.bodies) > 0 && b.credit > 0 }

// take returns the frame of the next piece, in a buffer for recycle, or nil.
func (b *bulkLane) take() []byte {
	if !b.ready() {
		return nil
	}
	body := b.bodies[0]
	piece := body[b.sent:min(len(body), b.sent+MaxChunk)]
	b.credit--
	b.backlog -= len(piece)
	b.sent += len(piece)
	if b.sent == len(body) {
		b.bodies[0] = nil
		b.bodies, b.sent = b.bodies[1:], 0
	}

	frame := appendHeader(newChunkBuffer()[:0], kindPiece, pieceHeader+len(piece))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(body)))
	return append(frame, piece...)
}
