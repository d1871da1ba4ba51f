package usersock

import (
	"errors"
	"io"
	"sync"
	"syscall"
	"time"
)

// refusalLimit ends the tries for a name that stays bound while nobody listens on it.
const refusalLimit = 2 * time.Second

// Lock takes a name that only one process can have, and holds it until unlock or the process's end. Those who wait
// for it connect to its holder, and so hear when that lets go. wanted, if not nil, is called when the first does.
//
// It returns without the name once a deadline that is not zero has passed, or if another user has the name or it
// cannot be used. Nobody can thus keep the caller from its work by taking the name.
func Lock(name string, deadline time.Time, wanted func()) (unlock func()) {
	lastHeld := time.Now()
	for deadline.IsZero() || time.Now().Before(deadline) {
		listener, err := Listen(name)
		if err == nil {
			return hold(listener, wanted)
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			break
		}

		err = awaitHolder(name, deadline)
		if err == nil {
			lastHeld = time.Now()
			continue
		}
		if errors.Is(err, ErrStranger) || time.Since(lastHeld) > refusalLimit {
			break
		}
		time.Sleep(time.Millisecond) // The holder has just let go, or does not listen yet.
	}
	return func() {}
}

// awaitHolder fails if no process of this user's listens at the name.
func awaitHolder(name string, deadline time.Time) error {
	conn, err := Dial(name)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()

	_ = conn.SetDeadline(deadline)
	_, _ = io.Copy(io.Discard, conn)
	return nil
}

// hold accepts at most one connection. The others stay in the backlog, where the listener's end resets them.
func hold(listener *Listener, wanted func()) (unlock func()) {
	if wanted == nil {
		return func() { _ = listener.Close() }
	}

	unlocked := make(chan struct{})
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		wanted()
		<-unlocked
		_ = conn.Close()
	}()
	return sync.OnceFunc(func() {
		_ = listener.Close()
		close(unlocked)
	})
}
