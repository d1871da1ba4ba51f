package link

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"tutti/internal/job"
	"tutti/internal/wire"
)

// Limits on frames. A fence over a million ranks is the largest message.
const (
	maxFrame = 1 << 30
	// MaxChunk is the most data in one chunk.
	MaxChunk = 64 << 10
)

// protocol is the body of the first frame, after the window. It changes whenever a message does.
const protocol = "tutti link 3"

// A frame is a kind, a 32-bit big-endian length and a body.
type frameKind byte

const (
	kindHello frameKind = iota + 1
	kindMessage
	kindReport // a message that agents pass on to the launcher unread
	kindChunk
	kindCredit
	kindHeartbeat
	kindPause
	kindResume

	frameHeader = 5
	chunkHeader = 10
)

func appendHeader(to []byte, kind frameKind, size int) []byte {
	return binary.BigEndian.AppendUint32(append(to, byte(kind)), uint32(size))
}

func frameOf(kind frameKind, body []byte) []byte {
	return append(appendHeader(make([]byte, 0, frameHeader+len(body)), kind, len(body)), body...)
}

func encodeMessage(m *wire.Message) ([]byte, error) {
	if m.Unread != nil {
		return frameOf(kindReport, m.Unread), nil
	}
	body, err := wire.Codec().Encoder.Marshal(m)
	if err != nil {
		return nil, fmt.Errorf("encode a message: %w", err)
	}
	if len(body) > maxFrame {
		return nil, fmt.Errorf("a message of %d MiB is over the limit of %d MiB", len(body)>>20, maxFrame>>20)
	}
	if m.Ready != nil || m.Events != nil {
		return frameOf(kindReport, body), nil
	}
	return frameOf(kindMessage, body), nil
}

func decodeMessage(body []byte) (*wire.Message, error) {
	m := &wire.Message{}
	if err := wire.Codec().Decoder.Unmarshal(body, m); err != nil {
		return nil, fmt.Errorf("decode a message: %w", err)
	}
	return m, nil
}

// chunkBuffers holds the frames of large chunks, on their way out or in.
var chunkBuffers = sync.Pool{New: func() any { return new(chunkBuffer) }}

type chunkBuffer [frameHeader + chunkHeader + MaxChunk]byte

func newChunkBuffer() *chunkBuffer {
	buffer, _ := chunkBuffers.Get().(*chunkBuffer)
	return buffer
}

func appendChunk(to []byte, c job.Chunk) []byte {
	to = appendHeader(to, kindChunk, chunkHeader+len(c.Data))
	to = binary.BigEndian.AppendUint32(to, uint32(c.Proc.Job))
	to = binary.BigEndian.AppendUint32(to, uint32(c.Proc.Rank))
	var flags byte
	for i, set := range []bool{c.Open, c.Continues, c.Stale} {
		if set {
			flags |= 1 << i
		}
	}
	return append(append(to, byte(c.Stream), flags), c.Data...)
}

// readChunk reads the body of a chunk's frame. Large data gets a buffer from the pool, to which recycle returns it.
func readChunk(r io.Reader, size int) (job.Chunk, error) {
	const large = MaxChunk / 8
	var header [chunkHeader]byte
	if size -= chunkHeader; size < 0 || size > MaxChunk {
		return job.Chunk{}, errors.New("malformed chunk")
	}
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return job.Chunk{}, err
	}
	c, flags := job.Chunk{Stream: job.Stream(header[8])}, header[9]
	if c.Stream >= job.Streams {
		return c, errors.New("malformed chunk")
	}
	c.Proc = job.Proc{Job: job.ID(binary.BigEndian.Uint32(header[:])), Rank: int(int32(binary.BigEndian.Uint32(header[4:])))}
	c.Open, c.Continues, c.Stale = flags&1 != 0, flags&2 != 0, flags&4 != 0
	if size < large {
		c.Data = make([]byte, size)
	} else {
		c.Data = newChunkBuffer()[:size]
	}
	_, err := io.ReadFull(r, c.Data)
	return c, err
}

func recycle(data []byte) {
	if cap(data) == len(chunkBuffer{}) {
		chunkBuffers.Put((*chunkBuffer)(data[:cap(data)]))
	}
}

func readHeader(r io.Reader) (frameKind, int, error) {
	var header [frameHeader]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, 0, err
	}
	kind, size := frameKind(header[0]), int(binary.BigEndian.Uint32(header[1:]))
	if kind < kindHello || kind > kindResume || size > maxFrame {
		return 0, 0, fmt.Errorf("received %q, which is not a frame", header)
	}
	return kind, size, nil
}

// readBody takes memory for a large body as it arrives, not on the word of its header.
func readBody(r io.Reader, size int) ([]byte, error) {
	var body []byte
	for len(body) < size {
		have, more := len(body), min(size-len(body), max(MaxChunk, 3*len(body)))
		body = slices.Grow(body, more)[:have+more]
		if _, err := io.ReadFull(r, body[have:]); err != nil {
			return nil, err
		}
	}
	return body, nil
}
