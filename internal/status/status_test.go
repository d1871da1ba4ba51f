package status

import (
	"context"
	"io"
	"net"
	"slices"
	"syscall"
	"testing"
)

func TestAQuestionForStacksHoldsUpNoOther(t *testing.T) {
	tracing, traced := make(chan struct{}), make(chan struct{})
	defer Serve(func(_ context.Context, stacks bool) string {
		if !stacks {
			return "places of the test"
		}
		close(tracing)
		<-traced
		return "stacks of the test"
	})()
	slow := make(chan []string)
	go func() {
		answers, _ := Ask(true)
		slow <- answers
	}()

	<-tracing
	answers, err := Ask(false)
	if err != nil || !slices.Contains(answers, "places of the test") {
		t.Errorf("got %q, %v", answers, err)
	}
	close(traced)
	answers = <-slow
	if !slices.Contains(answers, "stacks of the test") {
		t.Errorf("got %q", answers)
	}
}

func TestAFailedAcceptIsNotTheLast(t *testing.T) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: t.TempDir() + "/s"})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	failed := false
	next := func() (*net.UnixConn, error) {
		if !failed {
			failed = true
			return nil, syscall.EMFILE
		}
		return listener.AcceptUnix()
	}
	go accept(t.Context(), next, func(context.Context, bool) string { return "here" })

	conn, err := net.Dial("unix", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = conn.Write([]byte{askPlaces})
	answer, _ := io.ReadAll(conn)
	if string(answer) != "here" {
		t.Errorf("got %q", answer)
	}
}
