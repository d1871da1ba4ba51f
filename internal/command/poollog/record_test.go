package poollog

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestLinesEndAlikeInPiecesOfAnySize(t *testing.T) {
	const record = RecordStart + `a","status":0}`
	const log = record + "\r" + record + "\r\n" + record + "\n\r\r\n" + record + "\r"
	for _, from := range []io.Reader{
		strings.NewReader(log + RecordStart), iotest.OneByteReader(strings.NewReader(log + RecordStart)),
	} {
		records := 0
		tail, err := Read(from, func(Record) { records++ })
		if records != 4 || tail != (Tail{Whole: int64(len(log)), Cut: true}) || err != nil {
			t.Errorf("got %d records, %+v and %v", records, tail, err)
		}
	}
}
