package link

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"

	"tutti/internal/job"
)

// Limits on frames. A fence over a million ranks is the largest message.
const (
	MaxMessage = 1 << 30
	// MaxChunk is the most data in one chunk.
	MaxChunk = 64 << 10
)

// protocol is the body of the first frame, after the window. It changes whenever a message does.
const protocol = "tutti link 6"

// A frame is a kind, a 32-bit big-endian length and a body.
type frameKind byte

const (
	kindHello frameKind = iota + 1
	kindMessage
	kindReport
	kindPiece
	kindPieceCredit
	kindChunk
	kindCredit
	kindHeartbeat
	kindPause
	kindResume

	frameHeader = 5
	chunkHeader = 18
	// A piece begins with the size of its whole message.
	pieceHeader = 4
)

func appendHeader(to []byte, kind frameKind, size int) []byte {
	return binary.BigEndian.AppendUint32(append(to, byte(kind)), uint32(size))
}

func frameOf(kind frameKind, body []byte) []byte {
	return append(appendHeader(make([]byte, 0, frameHeader+len(body)), kind, len(body)), body...)
}

// chunkBuffers holds the frames of pieces and large chunks, on their way out or in.
var chunkBuffers = sync.Pool{New: func() any { return new(chunkBuffer) }}

type chunkBuffer [frameHeader + chunkHeader + MaxChunk]byte

func newChunkBuffer() *chunkBuffer {
	buffer, _ := chunkBuffers.Get().(*chunkBuffer)
	return buffer
}

func appendChunk(to []byte, c Chunk) []byte {
	to = appendHeader(to, kindChunk, chunkHeader+len(c.Data))
	to = binary.BigEndian.AppendUint32(to, uint32(c.Proc.Job))
	to = binary.BigEndian.AppendUint32(to, uint32(c.Proc.Rank))
	to = binary.BigEndian.AppendUint32(to, uint32(c.Node))
	to = binary.BigEndian.AppendUint32(to, uint32(c.PID))

	var flags byte
	for i, set := range []bool{c.Open, c.Continues, c.Stale} {
		if set {
			flags |= 1 << i
		}
	}
	return append(append(to, byte(c.Stream), flags), c.Data...)
}

// readChunk reads the body of a chunk's frame. Large data gets a buffer from the pool, to which recycle returns it.
func readChunk(r io.Reader, size int) (Chunk, error) {
	const large = MaxChunk / 8
	size -= chunkHeader
	if size < 0 || size > MaxChunk {
		return Chunk{}, errMalformed
	}
	var header [chunkHeader]byte
	_, err := io.ReadFull(r, header[:])
	if err != nil {
		return Chunk{}, err
	}

	number := func(at int) int { return int(int32(binary.BigEndian.Uint32(header[at:]))) }
	flags := header[17]
	c := Chunk{
		Proc: job.Proc{Job: job.ID(number(0)), Rank: number(4)}, Node: number(8), PID: number(12),
		Stream: job.Stream(header[16]), Open: flags&1 != 0, Continues: flags&2 != 0, Stale: flags&4 != 0,
	}
	if c.Stream >= job.Streams {
		return c, errMalformed
	}

	if size < large {
		c.Data = make([]byte, size)
	} else {
		c.Data = newChunkBuffer()[:size]
	}
	_, err = io.ReadFull(r, c.Data)
	return c, err
}

func recycle(data []byte) {
	if cap(data) == len(chunkBuffer{}) {
		chunkBuffers.Put((*chunkBuffer)(data[:cap(data)]))
	}
}

func readHeader(r io.Reader) (frameKind, int, error) {
	var header [frameHeader]byte
	_, err := io.ReadFull(r, header[:])
	if err != nil {
		return 0, 0, err
	}
	kind, size := frameKind(header[0]), int(binary.BigEndian.Uint32(header[1:]))
	if kind < kindHello || kind > kindResume || size > MaxMessage {
		return 0, 0, fmt.Errorf("received %q, which is not a frame", header)
	}
	return kind, size, nil
}

func readBody(r io.Reader, size int) ([]byte, error) { return readPart(r, nil, size, size) }

// readPart adds size bytes to a body that will have total. It takes memory as they arrive, not on a header's word.
func readPart(r io.Reader, body []byte, size, total int) ([]byte, error) {
	for end := len(body) + size; len(body) < end; {
		have := len(body)
		if have == cap(body) {
			body = slices.Grow(body, min(total-have, max(MaxChunk, 15*have)))
		}
		body = body[:min(end, cap(body))]

		_, err := io.ReadFull(r, body[have:])
		if err != nil {
			return nil, err
		}
	}
	return body, nil
}
