package link

import (
	"errors"
	"time"
)

// ticksPerTimeout is how many heartbeats are sent within one timeout.
const ticksPerTimeout = 8

// ErrSilent is the error of a link whose peer has not been heard for the timeout.
var ErrSilent = errors.New("it stopped answering")

// listener counts any bytes as a sign of life, so that a long frame on a slow network is no fault.
type listener struct{ *Link }

func (l listener) Read(p []byte) (int, error) {
	n, err := l.conn.Read(p)
	l.heard.Store(true)
	return n, err
}

// Watch sends heartbeats, and closes the link within timeout of its peer falling silent. Both ends must call it.
// It counts ticks, not time, so that a process that was suspended does not blame its peers.
func (l *Link) Watch(timeout time.Duration) {
	l.workers.Go(func() {
		ticker := time.NewTicker(timeout / ticksPerTimeout)
		defer ticker.Stop()
		for silent := 0; silent < ticksPerTimeout-1; silent++ {
			select {
			case <-l.closed:
				return
			case <-ticker.C:
			}
			if l.heard.Swap(false) || l.paused.Load() {
				silent = -1
			}
			if l.idle() {
				l.enqueue(frameOf(kindHeartbeat, nil))
			}
		}
		_ = l.fail(ErrSilent)
	})
}

func (l *Link) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.backlog == 0
}

// Pause tells the peer not to mind this side's silence, until Resume.
func (l *Link) Pause() { l.enqueue(frameOf(kindPause, nil)) }

// Resume ends a Pause.
func (l *Link) Resume() { l.enqueue(frameOf(kindResume, nil)) }
