package wire

import (
	"fmt"
	"io"

	"tutti/internal/tree/link"
)

// Link is a link that carries Messages.
type Link struct{ *link.Link }

// Handler is link.Handler for Messages.
type Handler struct {
	Message func(*Message)
	// Relay leaves the messages that concern only the launcher undecoded, with no field set.
	Relay  bool
	Chunk  func(link.Chunk)
	Closed func(error)
}

// New returns a link over conn. Start sets it going.
func New(conn io.ReadWriteCloser, options link.Options) *Link { return &Link{link.New(conn, options)} }

// Start begins reading and writing.
func (l *Link) Start(handler Handler) {
	receive := func(class link.Class, body []byte) error {
		m := &Message{}
		if class == link.Report && handler.Relay {
			m.unread = body
			handler.Message(m)
			return nil
		}

		err := codec().decoder.Unmarshal(body, m)
		if err != nil {
			return fmt.Errorf("decode a message: %w", err)
		}
		handler.Message(m)
		return nil
	}
	l.Link.Start(link.Handler{Message: receive, Chunk: handler.Chunk, Closed: handler.Closed})
}

// Send queues a message, and never blocks. A link that cannot take it closes.
func (l *Link) Send(m *Message) { Broadcast(m, l) }

// Broadcast sends one message on several links, encoding it once.
func Broadcast(m *Message, links ...*Link) {
	if len(links) == 0 {
		return
	}
	encoded, err := m.encode()
	for _, l := range links {
		if err != nil {
			_ = l.Fail(err)
		} else {
			l.Link.Send(encoded)
		}
	}
}

func (m *Message) encode() (link.Message, error) {
	if m.unread != nil {
		return link.NewMessage(link.Report, m.unread)
	}
	body, err := codec().encoder.Marshal(m)
	if err != nil {
		return link.Message{}, fmt.Errorf("encode a message: %w", err)
	}

	switch {
	case m.Ready != nil || m.Events != nil:
		return link.NewMessage(link.Report, body)
	case m.Part != nil || m.Result != nil || m.Fetch != nil:
		return link.NewMessage(link.Bulky, body)
	}
	return link.NewMessage(link.Control, body)
}
