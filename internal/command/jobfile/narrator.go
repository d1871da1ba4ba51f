package jobfile

import (
	"tutti/internal/launcher/verdict"
)

// narrator writes the sweep's own words on stderr, so that the loop never waits for a reader.
type narrator struct {
	screen *Screen
	// progress holds the latest line that is not yet shown.
	progress chan string
	summary  []string
	// done is closed when all is written. A narrator whose reader has stopped ends with the process.
	done chan struct{}
}

func newNarrator(screen *Screen, warnings []string) *narrator {
	n := &narrator{screen: screen, progress: make(chan string, 1), done: make(chan struct{})}
	go func() {
		defer close(n.done)
		n.say(warnings)
		for text := range n.progress {
			screen.progress(text)
		}
		screen.progress("")
		n.say(n.summary)
	}()
	return n
}

func (n *narrator) say(lines []string) {
	if len(lines) > 0 {
		_ = n.screen.writeAboveProgress(n.screen.Stderr, []byte(verdict.Format(n.screen.Width(), lines...)))
	}
}

// show replaces the line of progress.
func (n *narrator) show(text string) {
	select {
	case <-n.progress:
	default:
	}
	n.progress <- text
}

// conclude is the last call.
func (n *narrator) conclude(summary []string) {
	n.summary = summary
	close(n.progress)
}
