package jobfile

import (
	"time"

	"tutti/internal/launcher/verdict"
	"tutti/internal/sys/channels"
)

// Without a terminal, the progress is a line now and then. The pause grows, so that a long run's output stays short.
const firstPause, longestPause = 10 * time.Second, 30 * time.Minute

// narrator writes the sweep's own words on stderr, so that the loop never waits for a reader.
type narrator struct {
	screen *Screen
	quiet  bool
	// notices drops those for which a stopped reader has left no room. The summary repeats them.
	notices chan []string
	// progress holds the latest line that is not yet shown.
	progress chan string
	summary  string
	// done is closed when all is written. A narrator whose reader has stopped ends with the process.
	done chan struct{}
}

func newNarrator(screen *Screen, quiet bool) *narrator {
	n := &narrator{
		screen: screen, quiet: quiet, notices: make(chan []string, 64), progress: make(chan string, 1),
		done: make(chan struct{}),
	}
	go n.run()
	return n
}

func (n *narrator) run() {
	defer close(n.done)
	pause := firstPause
	due := time.Now().Add(pause)

	for text := range n.progress {
		n.writeNotices()
		n.screen.progress(text)
		if n.screen.Width() == 0 && time.Now().After(due) {
			n.write(verdict.Format(0, text))
			pause = min(2*pause, longestPause)
			due = time.Now().Add(pause)
		}
	}

	n.screen.progress("")
	n.writeNotices()
	n.write(n.summary)
}

func (n *narrator) writeNotices() {
	for len(n.notices) > 0 {
		n.write(verdict.Format(n.screen.Width(), <-n.notices...))
	}
}

func (n *narrator) write(text string) {
	if text != "" {
		_ = n.screen.writeAboveProgress(n.screen.Stderr, []byte(text))
	}
}

// say has some lines written before the next progress.
func (n *narrator) say(lines ...string) {
	if !n.quiet {
		channels.Offer(n.notices, lines)
	}
}

// show replaces the line of progress.
func (n *narrator) show(text string) {
	select {
	case <-n.progress:
	default:
	}
	if !n.quiet {
		n.progress <- text
	}
}

// conclude is the last call.
func (n *narrator) conclude(summary string) {
	n.summary = summary
	close(n.progress)
}
