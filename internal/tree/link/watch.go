package link

import (
	"context"
	"errors"
	"time"

	"tutti/internal/sys/deadlines"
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
	l.WatchUnless(timeout, func(context.Context) bool { return false })
}

// WatchUnless is Watch for a peer that may have an excuse. excused may block until its context ends.
func (l *Link) WatchUnless(timeout time.Duration, excused func(context.Context) bool) {
	l.watch(timeout, excused, func() { _ = l.Fail(ErrSilent) })
}

// OnSilence is Watch, but leaves the link open. It calls silent once in each silence.
func (l *Link) OnSilence(timeout time.Duration, silent func()) {
	l.watch(timeout, func(context.Context) bool { return false }, silent)
}

// watch asks for an excuse halfway too, so that a peer whose excuse has just ended has the time to speak.
func (l *Link) watch(timeout time.Duration, excused func(context.Context) bool, silent func()) {
	const halfway, last = deadlines.Ticks / 2, deadlines.Ticks - 1
	ticks := 0
	l.everyTick(timeout, func() {
		ticks++
		if (ticks == halfway || ticks == last) && !l.heard.Load() && excused(l.open) {
			ticks = 0
		}
		if l.heard.Swap(false) || l.paused.Load() {
			ticks = 0
		}
		if ticks == last {
			silent()
		}
	})
}

// KeepAlive beats often enough for a peer that watches with the same timeout.
func (l *Link) KeepAlive(timeout time.Duration) { l.everyTick(timeout, l.Beat) }

func (l *Link) everyTick(timeout time.Duration, do func()) {
	l.workers.Go(func() {
		ticker := time.NewTicker(deadlines.Step(timeout))
		defer ticker.Stop()
		for {
			select {
			case <-l.open.Done():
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
