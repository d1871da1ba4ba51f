package local

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func withKeeper(t *testing.T, script string) Method {
	path := t.TempDir() + "/tutti"
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700))
	return Method{Config: start.Config{Processes: proc.Alone{}, Binary: reexec.At(path), OwnEnv: job.Env{"WORD=own"}}}
}

func TestTheLinkIsTheKeepersStdoutAndStdinStaysTheUsers(t *testing.T) {
	stdin, typing, err := os.Pipe()
	must(t, err)
	defer stdin.Close()
	defer typing.Close()
	method := withKeeper(t, `read -r typed; read -r sent <&1; echo "$* $WORD $typed $sent"`)
	method.Stdin, method.Config.Settings.KeepDaemons = stdin, true

	conn, err := method.Connect(t.Context(), start.Route{})
	must(t, err)
	_, _ = io.WriteString(typing, "typed\n")
	_, _ = io.WriteString(conn, "sent\n")
	got, _ := io.ReadAll(conn)
	_ = conn.Close()

	fate := conn.End(t.Context())
	if string(got) != "--internal-keeper stdout keep-daemons own typed sent\n" || fate != "" {
		t.Errorf("got %q and the fate %q", got, fate)
	}
}

func TestWhatLibrariesPrintedIsPassedOnWithoutTheFate(t *testing.T) {
	var stderr strings.Builder
	method := withKeeper(t, `printf 'a warning\n\n@@tutti@@ - fate it fell\n' >&2`)
	method.Stderr = &stderr

	conn, err := method.Connect(t.Context(), start.Route{})
	must(t, err)
	_, _ = io.Copy(io.Discard, conn)
	_ = conn.Close()

	fate := conn.End(t.Context())
	if fate != "it fell" || stderr.String() != "a warning\n" {
		t.Errorf("got %q and %q", fate, stderr.String())
	}
}

func TestALingeringKeeperIsAskedToGiveUp(t *testing.T) {
	// The sleep is killed by the same signal, and only bounds a test that fails.
	const script = `trap 'echo "@@tutti@@ - fate it gave up" >&2; exit' PWR; (echo; exec sleep 600) & wait`
	conn, err := withKeeper(t, script).Connect(t.Context(), start.Route{})
	must(t, err)
	_, err = conn.Read(make([]byte, 1))
	must(t, err)
	_ = conn.Close()

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	fate := conn.End(ctx)
	if fate != "it gave up" {
		t.Errorf("got %q", fate)
	}
}

func TestAMissingBinaryIsAFailureToStart(t *testing.T) {
	method := withKeeper(t, "")
	must(t, os.Remove(method.Config.Binary.Path))

	_, err := method.Connect(t.Context(), start.Route{})
	if err == nil || !strings.HasPrefix(err.Error(), "start the agent: no such file or directory") {
		t.Errorf("got %v", err)
	}
}
