package tracer

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

var (
	start     = time.Unix(1000, 0)
	site      = position{pc: 0x1004, stack: 0x8000}
	inHandler = position{pc: 0x2004, stack: 0x7000}
)

func expectReturn(t *testing.T, got remedy, original call, result int64) {
	t.Helper()
	original.result = result
	if got.leave == nil || *got.leave != original {
		t.Fatalf("got %+v, want a return of %+v", got.leave, original)
	}
}

func TestAHandlerEndsAWaitThatWasAboutToBeMadeAgain(t *testing.T) {
	wait := call{epollWait, [6]uint64{7, 1, 2, 3}, interrupted, site}
	r, first := newRepair(wait, limit{length: endless}, nil, start)
	if first.make == nil || first.make.arguments != wait.arguments || r.atSignal(false, start) != (remedy{}) {
		t.Fatalf("got %+v, want the same call again", first.make)
	}
	expectReturn(t, r.atSignal(true, start), wait, interrupted)

	// On arm64 the handler's return looks like a new call's EINTR, until the thread has made another call.
	for _, at := range []position{inHandler, inHandler, inHandler, site} {
		r.atCall(at, 0, false, start)
	}
	if r.phase == over || !r.covers(site) || r.covers(inHandler) || r.atSignal(false, start) != (remedy{}) {
		t.Fatalf("got %+v after the handler's return, want the result kept", r)
	}
	r.atCall(site, 0, false, start)
	if r.phase != over {
		t.Errorf("got %+v at the next call, want the repair over", r)
	}
}

func TestAHandlerThatNeverReturnsIsNotFollowedForEver(t *testing.T) {
	r, _ := newRepair(call{result: interrupted, position: site}, limit{length: endless}, nil, start)
	r.atSignal(true, start)
	for range maxHandlerStops + 1 {
		r.atCall(inHandler, 0, false, start)
	}
	if r.phase != over {
		t.Errorf("got %+v, want the repair over", r)
	}
}

func TestASecondConnectEndsAsTheFirstWould(t *testing.T) {
	const inProgress = -int64(unix.EINPROGRESS)
	connect := call{number: unix.SYS_CONNECT, result: interrupted, position: site}
	late := start.Add(time.Second)

	for result, want := range map[int64]int64{-int64(unix.EALREADY): inProgress, interrupted: inProgress, 0: 0} {
		r, _ := newRepair(connect, limit{length: time.Second, result: inProgress}, nil, start)
		if !r.atCall(site, 0, false, late).stop {
			t.Error("a call is entered after its time and is not stopped")
		}
		expectReturn(t, r.atCall(site, result, false, late), connect, want)
	}
}

func TestAWriteGoesOnWhereItWasCutShort(t *testing.T) {
	write := call{unix.SYS_WRITEV, [6]uint64{1, 0x500, 3}, 4, site}
	rest := inPieces(write, []span{{100, 10}, {0, 0}, {200, 5}}, func(s span) [6]uint64 {
		return [6]uint64{s.Address, s.Length}
	})

	r, next := newRepair(write, limit{length: endless}, rest, start)
	for _, step := range []struct {
		want   span
		result int64
	}{{span{104, 6}, firstRestartCode}, {span{104, 6}, 6}, {span{200, 5}, 2}, {span{202, 3}, -int64(unix.EPIPE)}} {
		if next.make == nil || next.make.arguments != [6]uint64{step.want.Address, step.want.Length} {
			t.Fatalf("got %+v, want a call for %v", next.make, step.want)
		}
		r.atCall(site, 0, false, start)
		next = r.atCall(site, step.result, false, start)
	}
	expectReturn(t, next, write, 12)
}

func TestAResetThatAStepHasTakenIsNotLost(t *testing.T) {
	const reset = -int64(unix.ECONNRESET)
	send := call{unix.SYS_SENDTO, [6]uint64{1, 0x500, 9}, 4, site}

	for takesReset, want := range map[bool]int64{true: reset, false: 4} {
		rest := func(int64) (step, bool) { return step{call: send, takesReset: takesReset}, true }
		r, _ := newRepair(send, limit{length: endless}, rest, start)
		r.atCall(site, 0, false, start)
		expectReturn(t, r.atCall(site, reset, false, start), send, want)
	}
}

func TestARingSubmitsOnceAndWaitsUntilNoSignalHasEndedThat(t *testing.T) {
	enter := call{unix.SYS_IO_URING_ENTER, [6]uint64{3, 2, 2, ringWaits}, 2, site}
	r, next := newRepair(enter, limit{length: endless}, ofRing(enter), start)
	for _, signalled := range []bool{true, false} {
		if next.make == nil || next.make.arguments != [6]uint64{3, 0, 2, ringWaits} {
			t.Fatalf("got %+v, want only the wait", next.make)
		}
		r.atCall(site, 0, false, start)
		next = r.atCall(site, 0, signalled, start)
	}
	expectReturn(t, next, enter, 2)
}

func TestATracerLeavesNoCallWithItsOwnArguments(t *testing.T) {
	events := call{unix.SYS_IO_GETEVENTS, [6]uint64{9, 3, 5, 0x100}, 1, site}
	r, next := newRepair(events, limit{length: endless}, ofEvents(events), start)
	if next.make.arguments != [6]uint64{9, 2, 4, 0x120} {
		t.Fatalf("got %+v, want a wait for two more events", next.make)
	}

	w := newWaits()
	w.repairs[1] = r
	if w.close(start) {
		t.Fatal("the tracer may leave at once")
	}
	expectReturn(t, r.atSignal(false, start), events, 1)
	if !w.close(start) {
		t.Error("the tracer must stay after the call's end")
	}
}
