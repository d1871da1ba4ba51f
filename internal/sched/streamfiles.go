package sched

import "tutti/internal/job"

// StreamFiles are the files that can stand for a launcher's stdout and stderr.
type StreamFiles struct {
	// Streams lists them for each stream, the best first.
	Streams [job.Streams][]string
	// StderrSize is that of the first file for stderr when the launch began.
	StderrSize int64
}
