package launcher

import (
	"tutti/internal/console"
	"tutti/internal/job"
)

// putChunk gives output to the console, unless the caller has asked for it. It runs on a link's goroutine.
func (l *launcher) putChunk(chunk job.Chunk, release func()) {
	isDiverted := l.options.FirstStdout != nil && chunk.Proc.Job == job.First && chunk.Stream == job.Stdout
	if !isDiverted {
		l.voice.Put(chunk, release)
		return
	}

	l.options.FirstStdout(chunk.Data)
	release()
	if chunk.Partial() {
		go l.tasks.post(event{console: console.Written{Chunk: chunk}}) // The loop itself may be the caller.
	}
}
