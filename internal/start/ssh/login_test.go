package ssh

import (
	"io"
	"os"
	"strings"
	"testing"

	"tutti/internal/start"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// countTries begins a script that knows in $tries how often it has been run.
const countTries = `echo >>"$0.tries"; tries=$(wc -l <"$0.tries"); `

func expectTries(t *testing.T, method Method, want int) {
	t.Helper()
	got, err := os.ReadFile(method.Config.Dir + "/ssh.tries")
	if err != nil || len(got) != want {
		t.Errorf("got %d tries, %v; want %d", len(got), err, want)
	}
}

const hangUp = `{ echo "Connection closed by UNKNOWN port 65535" >&2; exit 255; }; `

func TestALoginThatIsTurnedAwayIsTriedAgain(t *testing.T) {
	method := withSSH(t, countTries+`[ $tries = 3 ] || `+hangUp+greeting)
	connect(t, method, start.Route{Host: "n1"}).End(t.Context())
	expectTries(t, method, 3)
}

func TestALoginThatWasRefusedOrHadBegunIsNot(t *testing.T) {
	for _, before := range []string{
		`echo "me@gate: Permission denied (publickey)." >&2; `,
		`echo "channel 0: open failed: connect failed: No route to host" >&2; `,
		`echo "@@tutti@@ - shell"; read -r script; `,
	} {
		method := withSSH(t, countTries+before+hangUp)
		expectFailure(t, method, "cannot reach n1: Connection closed by UNKNOWN port 65535"+checkLogin)
		expectTries(t, method, 1)
	}
}

// withScheduler gives a route whose remote shell is a stand-in for a scheduler's.
func withScheduler(t *testing.T, method Method, script string) start.Route {
	path := method.Config.Dir + "/blaunch"
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700))
	return start.Route{Host: "n1", Grant: &start.Grant{Shell: []string{path, "n1"}}}
}

// soundGreeting runs the first script, which is the test of the carrier, and takes the second for granted.
const soundGreeting = `echo "@@tutti@@ - shell"; read -r s; eval "${s%eval*}"; echo "@@tutti@@ - agent"; `

func TestTheSchedulersShellGoesFirstUnlessAnotherIsNamed(t *testing.T) {
	for named, want := range map[bool]string{false: "by blaunch\n", true: "by ssh 1\n"} {
		method := withSSH(t, greeting+`echo by ssh ${CUDA_VISIBLE_DEVICES-1}`)
		method.Config.Remote.Named = named
		method.Config.OwnEnv = append(method.Config.OwnEnv, "CUDA_VISIBLE_DEVICES=0")
		conn := connect(t, method, withScheduler(t, method, soundGreeting+`echo by blaunch $CUDA_VISIBLE_DEVICES`))

		got, err := io.ReadAll(conn)
		conn.End(t.Context())
		if err != nil || string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestSSHStandsInForASchedulersShellThatFails(t *testing.T) {
	for script, reason := range map[string]string{
		`echo "no task on n1" >&2; exit 1`:                "no task on HOST",
		`{ ` + soundGreeting + `} | stdbuf -o0 tr '\r' x`: "it does not pass binary data",
	} {
		method := withSSH(t, greeting)
		conn := connect(t, method, withScheduler(t, method, script))
		conn.End(t.Context())

		warnings, remote := conn.(start.Fallback).Instead()
		if len(warnings) != 1 || !strings.Contains(warnings[0], "blaunch failed: "+reason) || !remote.Named {
			t.Errorf("%s: got %q, %+v", script, warnings, remote)
		}
	}
}

func TestAnAgentLeavesThatToTheLauncher(t *testing.T) {
	method := withSSH(t, greeting)
	method.Config.Inner = true

	_, err := method.Connect(t.Context(), withScheduler(t, method, "echo busy >&2"))
	if err == nil || err.Error() != "cannot reach n1: busy" {
		t.Errorf("got %v", err)
	}
}
