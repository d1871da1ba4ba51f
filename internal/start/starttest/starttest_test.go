package starttest

import (
	"context"
	"errors"
	"io"
	"testing"

	"tutti/internal/start"
)

func TestAnAgentSpeaksThroughThePipeAndLeavesItsFate(t *testing.T) {
	method := Method{Serve: func(route start.Route, conn io.ReadWriteCloser) string {
		_, _ = io.WriteString(conn, "this is "+route.Host)
		return "it went home"
	}}
	conn, err := method.Connect(t.Context(), start.Route{Host: "n1"})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	said, err := io.ReadAll(conn)
	fate := conn.End(t.Context())
	if err != nil || string(said) != "this is n1" || fate != "it went home" {
		t.Errorf("got %q, %v and the fate %q", said, err, fate)
	}
}

func TestARefusedHostGetsNoConnection(t *testing.T) {
	refusal := errors.New("no route")
	method := Method{Refuse: func(context.Context, start.Route) error { return refusal }}

	conn, err := method.Connect(t.Context(), start.Route{})
	if conn != nil || !errors.Is(err, refusal) {
		t.Errorf("got %v, %v", conn, err)
	}
}

func TestTheWaitForAnAgentEndsWithItsContext(t *testing.T) {
	method := Method{Serve: func(_ start.Route, conn io.ReadWriteCloser) string {
		_, _ = io.Copy(io.Discard, conn)
		return "too late"
	}}
	ctx, cancel := context.WithCancel(t.Context())
	conn, err := method.Connect(ctx, start.Route{})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	cancel()
	fate := conn.End(ctx)
	if fate != "" {
		t.Errorf("got %q", fate)
	}
}
