package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"tutti/internal/job"
	"tutti/internal/topo"
)

// Limits on frames. A fence over a million ranks is the largest message.
const (
	maxFrame = 1 << 30
	// MaxChunk is the most data in one chunk.
	MaxChunk = 64 << 10
)

// protocol is the body of the first frame, after the window. It changes whenever a message does.
const protocol = "tutti link 1"

// A frame is a kind, a 32-bit big-endian length and a body.
type frameKind byte

const (
	kindHello frameKind = iota + 1
	kindMessage
	kindChunk
	kindCredit
	kindHeartbeat
	kindPause
	kindResume

	frameHeader = 5
	chunkHeader = 10
)

type codecs struct {
	encoder cbor.EncMode
	decoder cbor.DecMode
}

// Arguments and variables are bytes, not UTF-8, so strings travel as byte strings.
var codec = sync.OnceValue(func() codecs {
	encoder, errEncoder := cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	decoder, errDecoder := cbor.DecOptions{
		ByteStringToString:  cbor.ByteStringToStringAllowed,
		FieldNameByteString: cbor.FieldNameByteStringAllowed,
		MaxArrayElements:    math.MaxInt32,
	}.DecMode()
	if err := errors.Join(errEncoder, errDecoder); err != nil {
		panic(err)
	}
	return codecs{encoder, decoder}
})

func appendHeader(to []byte, kind frameKind, size int) []byte {
	return binary.BigEndian.AppendUint32(append(to, byte(kind)), uint32(size))
}

func frameOf(kind frameKind, body []byte) []byte {
	return append(appendHeader(make([]byte, 0, frameHeader+len(body)), kind, len(body)), body...)
}

func encodeMessage(m *Message) ([]byte, error) {
	body, err := codec().encoder.Marshal(m)
	if err != nil {
		return nil, fmt.Errorf("encode a message: %w", err)
	}
	if len(body) > maxFrame {
		return nil, fmt.Errorf("a message of %d MiB is over the limit of %d MiB", len(body)>>20, maxFrame>>20)
	}
	return frameOf(kindMessage, body), nil
}

func decodeMessage(body []byte) (*Message, error) {
	m := &Message{}
	if err := codec().decoder.Unmarshal(body, m); err != nil {
		return nil, fmt.Errorf("decode a message: %w", err)
	}
	return m, nil
}

// chunkPrefix returns all of a chunk's frame but its data, which is written without a copy.
func chunkPrefix(c job.Chunk) []byte {
	prefix := appendHeader(make([]byte, 0, frameHeader+chunkHeader), kindChunk, chunkHeader+len(c.Data))
	prefix = binary.BigEndian.AppendUint32(prefix, uint32(c.Proc.Job))
	prefix = binary.BigEndian.AppendUint32(prefix, uint32(c.Proc.Rank))
	var flags byte
	for i, set := range []bool{c.Open, c.Continues, c.Stale} {
		if set {
			flags |= 1 << i
		}
	}
	return append(prefix, byte(c.Stream), flags)
}

func decodeChunk(body []byte) (job.Chunk, error) {
	if len(body) < chunkHeader || len(body) > chunkHeader+MaxChunk || job.Stream(body[8]) >= job.Streams {
		return job.Chunk{}, errors.New("malformed chunk")
	}
	flags := body[9]
	return job.Chunk{
		Proc:   job.Proc{Job: job.ID(binary.BigEndian.Uint32(body)), Rank: int(int32(binary.BigEndian.Uint32(body[4:])))},
		Stream: job.Stream(body[8]),
		Open:   flags&1 != 0, Continues: flags&2 != 0, Stale: flags&4 != 0,
		Data: body[chunkHeader:],
	}, nil
}

func readFrame(r io.Reader) (frameKind, []byte, error) {
	var header [frameHeader]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	kind, size := frameKind(header[0]), int64(binary.BigEndian.Uint32(header[1:]))
	if kind < kindHello || kind > kindResume || size > maxFrame {
		return 0, nil, fmt.Errorf("received %q, which is not a frame", header)
	}
	if size <= chunkHeader+MaxChunk {
		body := make([]byte, size)
		_, err := io.ReadFull(r, body)
		return kind, body, err
	}
	// A large body takes memory as it arrives, not on the word of its header.
	var body bytes.Buffer
	_, err := io.CopyN(&body, r, size)
	return kind, body.Bytes(), err
}

// Fingerprint is the same for equal topologies, and only for them.
func Fingerprint(t *topo.Topology) string {
	encoded, _ := codec().encoder.Marshal(t) // it came through a link, so it can be encoded
	return string(encoded)
}
