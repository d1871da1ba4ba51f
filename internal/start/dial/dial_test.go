package dial

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/reexec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// awaiting starts an agent on loopback that echoes its link, and returns its stdio and its route.
func awaiting(t *testing.T) (stdio net.Conn, route start.Route, ended <-chan error) {
	stdio, agents := net.Pipe()
	t.Cleanup(func() { _ = stdio.Close() })
	result := make(chan error, 1)
	go func() {
		link, _, err := AwaitParent(t.Context(), reexec.Options{Node: "localhost", Interfaces: "lo"}, agents)
		if err == nil {
			_, _ = io.CopyN(link, link, int64(len("hello")))
			_ = link.Close()
		}
		result <- err
	}()

	r, err := bootstrap.Next(bufio.NewReader(stdio))
	if err != nil || r.Word != bootstrap.SaysAgent {
		t.Fatalf("got %+v, %v", r, err)
	}
	return stdio, start.Route{Host: r.Node, Addresses: strings.Fields(r.Text)}, result
}

func TestOnlyAParentWithTheSecretReachesAWaitingAgent(t *testing.T) {
	stdio, route, ended := awaiting(t)
	parent := Dialer{Config: start.Config{Remote: job.Remote{Timeout: time.Minute}}, Secret: mtls.NewSecret()}
	_, _ = io.WriteString(stdio, "a script for other nodes\n"+Admission(parent.Secret))

	_, err := Dialer{Config: parent.Config, Secret: mtls.NewSecret()}.Connect(t.Context(), route)
	const refusal = "cannot connect to tutti's agent on localhost: the other end does not know the job's secret"
	if err == nil || err.Error() != refusal {
		t.Errorf("another launch got %v", err)
	}

	link, err := parent.Connect(t.Context(), route)
	must(t, err)
	defer link.Close()
	_, _ = io.WriteString(link, "hello")
	echo, _ := io.ReadAll(link)
	if string(echo) != "hello" {
		t.Errorf("got %q", echo)
	}
	must(t, <-ended)
}

func TestAnAgentStopsWaitingWhenItsStdinEnds(t *testing.T) {
	stdio, _, ended := awaiting(t)
	_ = stdio.Close()

	err := <-ended
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAParentWithoutTheSecretFailsAtOnce(t *testing.T) {
	_, route, _ := awaiting(t)
	_, err := Dialer{}.Connect(t.Context(), route)

	const want = "cannot connect to tutti's agent on localhost: its parent was not given the secret"
	if err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
