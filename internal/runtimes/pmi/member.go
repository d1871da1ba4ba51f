package pmi

import (
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Member is as much of a PMI-1 client as it takes to exchange values at a barrier.
type Member struct {
	client Client
	// space is the name of the job's store.
	space string
}

// Join opens a session as one task of a job.
func Join(conn io.ReadWriter) (*Member, error) {
	m := &Member{client: Client{conn: conn, replies: NewReader(conn), protocol: "PMI-1"}}
	_, err := m.call("init", number("pmi_version", 1), number("pmi_subversion", 1))
	if err != nil {
		return nil, err
	}

	reply, err := m.call("get_my_kvsname")
	if err != nil {
		return nil, err
	}
	m.space = reply.Get("kvsname")
	return m, nil
}

func (m *Member) call(name string, fields ...Field) (Command, error) {
	return m.client.call(Command{Version: 1, Name: name, Fields: fields})
}

// Get returns a value, or "" if there is none.
func (m *Member) Get(key string) (string, error) {
	reply, err := m.call("get", Field{"kvsname", m.space}, Field{"key", key})
	if reply.Int("rc") != 0 {
		return "", err
	}
	return reply.Get("value"), err
}

// A text travels in pieces that fit in a value. Each begins with one of these marks.
const (
	morePieces = "+"
	lastPiece  = "."
	pieceSize  = maxValue - 64
)

func pieceKey(key string, index int) string { return key + "." + strconv.Itoa(index) }

// PutText stores one line of any length, which other nodes can read after the next barrier.
func (m *Member) PutText(key, text string) error {
	for index := 0; ; index++ {
		piece := lastPiece + text
		if len(text) > pieceSize {
			piece, text = morePieces+text[:pieceSize], text[pieceSize:]
		}

		_, err := m.call("put", Field{"kvsname", m.space}, Field{"key", pieceKey(key, index)}, Field{"value", piece})
		if err != nil || strings.HasPrefix(piece, lastPiece) {
			return err
		}
	}
}

// GetText reads what PutText has stored.
func (m *Member) GetText(key string) (string, error) {
	var text strings.Builder
	for index := 0; ; index++ {
		piece, err := m.Get(pieceKey(key, index))
		if err != nil {
			return "", err
		}
		if piece == "" {
			return "", fmt.Errorf("nobody has put %s", key)
		}

		text.WriteString(piece[1:])
		if !strings.HasPrefix(piece, morePieces) {
			return text.String(), nil
		}
	}
}

// Barrier returns when every task of the job has called it.
func (m *Member) Barrier() error {
	_, err := m.call("barrier_in")
	return err
}

// Close ends the session.
func (m *Member) Close() { _, _ = m.call("finalize") }
