package main

import (
	"bytes"
	"os"
)

// lineWriter writes each line by itself, so that a pipe does not mix the short lines of several tasks.
type lineWriter struct {
	to      *os.File
	pending []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		w.pending = append(w.pending, part...)
		if bytes.HasSuffix(part, []byte("\n")) {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	_, _ = w.to.Write(w.pending)
	w.pending = w.pending[:0]
}
