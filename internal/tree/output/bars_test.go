package output

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/tree/link"
)

// shown gives what is written for some pieces of stderr, each of which starts with its rank.
func shown(sink Sink, pieces ...string) string {
	var text strings.Builder
	sink.Write = func(chunk link.Chunk) error {
		text.Write(chunk.Data)
		return nil
	}
	m, open := &Merger{sink: sink}, map[byte]bool{}
	for _, piece := range pieces {
		chunk := link.Chunk{Proc: job.Proc{Job: job.First, Rank: int(piece[0] - '0')}, Stream: job.Stderr, Data: []byte(piece[1:])}
		chunk.Open, chunk.Continues = !strings.HasSuffix(piece, "\n"), open[piece[0]]
		open[piece[0]] = chunk.Open
		m.emit(chunk, time.Time{})
	}
	return text.String()
}

func TestAProgressBarKeepsItsLabelAndItsLine(t *testing.T) {
	labelled := Sink{Label: func(chunk link.Chunk, _ time.Time) string { return fmt.Sprint(chunk.Proc.Rank, ":") }}
	terminal := Sink{Terminal: [job.Streams]bool{job.Stderr: true}}
	for _, c := range []struct{ got, want string }{
		{shown(labelled, "0\ra", "0\rb\r\n"), "0:\r0:a\r0:b\r\n"},
		{shown(labelled, "0a\r", "0b\r", "0\n"), "0:a\r0:b\r\n"},
		{shown(Sink{}, "0\ra", "0b", "1log\n", "0\rc\n"), "\rab\nlog\n\rc\n"},
		{shown(Sink{}, "0a", "1log\n"), "alog\n"},
		{shown(terminal, "0a", "1log\n"), "a\nlog\n"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestAnAnswerToAKeyWaitsForNoOpenLine(t *testing.T) {
	written := make(chan string)
	m := NewMerger(Sink{Write: func(chunk link.Chunk) error {
		written <- string(chunk.Data)
		return nil
	}})
	defer m.Discard()

	m.Put(link.Chunk{Proc: job.Proc{Job: job.First}, Stream: job.Stderr, Data: []byte(">>> "), Open: true}, func() {})
	<-written
	m.Interrupt("stopping\n")
	if got := <-written; got != "\nstopping\n" {
		t.Errorf("got %q", got)
	}
}
