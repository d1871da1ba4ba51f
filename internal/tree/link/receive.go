package link

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"tutti/internal/job"
)

var errMalformed = errors.New("malformed frame")

func (l *Link) readLoop(handler Handler) error {
	reader := bufio.NewReader(listener{l})
	err := l.readHello(reader)
	for err == nil {
		err = l.receive(handler, reader)
	}
	return err
}

func (l *Link) readHello(reader io.Reader) error {
	kind, size, err := readHeader(reader)
	if err != nil {
		return err
	}
	body, err := readBody(reader, size)
	if err != nil {
		return err
	}
	if kind != kindHello || len(body) == 0 || string(body[1:]) != protocol {
		return fmt.Errorf("it is another version of tutti, which does not speak %q", protocol)
	}

	for stream := range job.Streams {
		l.addCredit(stream, int(body[0]))
	}
	return nil
}

func (l *Link) receive(handler Handler, reader io.Reader) error {
	kind, size, err := readHeader(reader)
	if err != nil {
		return err
	}
	switch kind {
	case kindChunk:
		return l.receiveChunk(handler, reader, size)
	case kindPiece:
		return l.receivePiece(handler, reader, size)
	}
	body, err := readBody(reader, size)
	if err != nil {
		return err
	}

	switch kind {
	case kindMessage:
		return handler.Message(Control, body)
	case kindReport:
		return handler.Message(Report, body)
	case kindCredit:
		return l.takeCredit(body)
	case kindPieceCredit:
		l.takePieceCredit()
	case kindPause, kindResume:
		l.paused.Store(kind == kindPause)
	case kindHello:
		return errMalformed
	}
	return nil
}

func (l *Link) receiveChunk(handler Handler, reader io.Reader, size int) error {
	c, err := readChunk(reader, size)
	if err != nil {
		return err
	}

	l.mu.Lock()
	l.unclaimed[c.Stream]--
	overdrawn := l.unclaimed[c.Stream] < 0
	l.mu.Unlock()
	if overdrawn {
		return errors.New("it sent more than its credit")
	}
	handler.Chunk(c)
	return nil
}

func (l *Link) receivePiece(handler Handler, reader io.Reader, size int) error {
	var header [pieceHeader]byte
	_, err := io.ReadFull(reader, header[:])
	if err != nil {
		return err
	}
	size -= pieceHeader
	total := int(binary.BigEndian.Uint32(header[:]))
	if size < 0 || total > MaxMessage || len(l.assembled)+size > total {
		return errMalformed
	}

	l.assembled, err = readPart(reader, l.assembled, size, total)
	if err != nil {
		return err
	}
	l.enqueue(frameOf(kindPieceCredit, nil))
	if len(l.assembled) < total {
		return nil
	}

	body := l.assembled
	l.assembled = nil
	return handler.Message(Bulky, body)
}

func (l *Link) takePieceCredit() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bulk.credit++
	l.sendable.Signal()
}

func (l *Link) takeCredit(body []byte) error {
	if len(body) != 2 || job.Stream(body[0]) >= job.Streams {
		return errMalformed
	}
	l.addCredit(job.Stream(body[0]), int(body[1]))
	return nil
}

func (l *Link) addCredit(stream job.Stream, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.credit[stream] += n
	for range n {
		l.credited[stream].Signal()
	}
}
