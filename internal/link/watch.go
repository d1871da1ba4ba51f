package link

import (
	"errors"
	"time"

	"tutti/internal/patience"
)

// ErrSilent is the error of a link whose peer has not been heard for the timeout.
var ErrSilent = errors.New("it stopped answering")

// listener counts any bytes as a sign of life, so that a long frame on a slow network is no fault.
type listener struct{ *Link }

func (l listener) Read(p []byte) (int, error) {
	n, err := l.conn.Read(p)
	l.heard.Store(true)
	return n, err
}

// Watch closes the link within timeout of its peer falling silent. The peer must call Beat or KeepAlive.
func (l *Link) Watch(timeout time.Duration) {
	silent := 0
	l.everyTick(timeout, func() {
		silent++
		if l.heard.Swap(false) || l.paused.Load() {
			silent = 0
		}
		if silent >= patience.Ticks-1 {
			_ = l.Fail(ErrSilent)
		}
	})
}

// KeepAlive beats often enough for a peer that watches with the same timeout.
func (l *Link) KeepAlive(timeout time.Duration) { l.everyTick(timeout, l.Beat) }

func (l *Link) everyTick(timeout time.Duration, do func()) {
	l.workers.Go(func() {
		ticker := time.NewTicker(patience.Step(timeout))
		defer ticker.Stop()
		for {
			select {
			case <-l.closed:
				return
			case <-ticker.C:
				do()
			}
		}
	})
}

// Beat gives a sign of life. Called from an event loop, it shows that the loop still turns.
func (l *Link) Beat() {
	l.mu.Lock()
	idle := l.backlog == 0
	l.mu.Unlock()
	if idle {
		l.enqueue(frameOf(kindHeartbeat, nil))
	}
}

// Pause tells the peer not to mind this side's silence, until Resume.
func (l *Link) Pause() { l.enqueue(frameOf(kindPause, nil)) }

// Resume ends a Pause.
func (l *Link) Resume() { l.enqueue(frameOf(kindResume, nil)) }
