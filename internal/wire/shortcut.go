package wire

import (
	"errors"
	"io"
)

// Shortcut arranges a second, faster connection for all that a child sends, and for the credit that it gets back.
// The parent sends the address and secret, and the child answers with the port at which it listens.
//
// The parent's other frames stay on the first connection, whose end therefore still ends the link.
type Shortcut struct {
	Address string
	Secret  string
	Port    uint16
}

// adopt makes the link close a shortcut with itself, and reports whether both are still open.
func (l *Link) adopt(shortcut io.ReadWriteCloser) bool {
	l.mu.Lock()
	usable := l.err == nil && l.shortcut == nil
	if usable {
		l.shortcut = shortcut
	}
	l.mu.Unlock()
	if !usable {
		_ = shortcut.Close()
	}
	return usable
}

// Offer is the parent's part. Its first bytes on the shortcut tell the child that it may move there.
func (l *Link) Offer(shortcut io.ReadWriteCloser) {
	if l.adopt(shortcut) {
		l.answer(frameOf(kindHeartbeat, nil))
	}
}

// answer writes on the shortcut. It cannot block, since no more than a window of credit is ever on its way.
func (l *Link) answer(frame []byte) {
	l.answering.Lock()
	defer l.answering.Unlock()
	_, _ = l.shortcut.Write(frame) // if this fails, so does the reader
}

// follow has the parent read on where the child has moved.
func (l *Link) follow() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shortcut == nil {
		return errors.New("it moved to a connection that does not exist")
	}
	l.in, l.followed = l.shortcut, true
	return nil
}

// Divert is the child's part, once bytes have come on the shortcut. It returns when the link has closed.
func (l *Link) Divert(shortcut io.ReadWriteCloser) {
	if !l.adopt(shortcut) {
		return
	}
	l.writing.Lock()
	_, _ = l.out.Write(frameOf(kindDivert, nil)) // if this fails, so does the reader
	l.out = shortcut
	l.writing.Unlock()
	var err error
	for err == nil {
		err = l.receiveCredit(shortcut)
	}
	_ = l.fail(err)
}

func (l *Link) receiveCredit(from io.Reader) error {
	kind, size, err := readHeader(from)
	if err != nil {
		return err
	}
	body, err := readBody(from, size)
	if err != nil || kind == kindHeartbeat {
		return err
	}
	return l.takeCredit(kind, body)
}
