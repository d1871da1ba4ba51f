package resident

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tutti/internal/start"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func stepAgent(t *testing.T, keeper string) (*Agent, error) {
	path := t.TempDir() + "/tutti"
	must(t, os.WriteFile(path, []byte("#!/bin/sh\nsay() { echo \"@@tutti@@ $*\"; }\n"+keeper), 0o700))
	config := start.Config{Processes: proc.Alone{}, Binary: reexec.At(path)}
	return Start(config, "", "slurmstepd")
}

func TestATasksAgentIsAdmittedAndItsLossExplained(t *testing.T) {
	agent, err := stepAgent(t, `say n1 agent "$@"; read -r blank; read -r _ _ word text; say n1 fate $word $text`)
	must(t, err)
	if agent.Host != "n1" || !slices.Equal(agent.Addresses, []string{reexec.Keeper, "listen", "signaller=slurmstepd"}) {
		t.Errorf("got %s at %q", agent.Host, agent.Addresses)
	}

	secret, method := mtls.NewSecret(), Method{Own: agent}
	agent.Admit(secret)
	<-agent.Gone()
	method.Close(t.Context(), start.Aftermath{})
	agent.Finish()

	want := "secret " + secret.Text()
	if agent.Loss().Message != "lost n1: "+want || method.Explain("n1") != want || method.Explain("n2") != "" {
		t.Errorf("got %q, %q and %q", agent.Loss(), method.Explain("n1"), method.Explain("n2"))
	}
}

func TestADismissedTaskLeavesItsAgentTimeToGo(t *testing.T) {
	// A real keeper kills a stopped agent once its stdin has ended.
	agent, err := stepAgent(t, `say n1 agent lo=127.0.0.1:9; timeout .2 cat; say n1 fate $?`)
	must(t, err)
	agent.AwaitEnd(time.Minute)
	agent.Finish()

	const stillReading = "lost n1: 124"
	if agent.Loss().Message != stillReading {
		t.Errorf("got %q", agent.Loss())
	}
}

func TestATasksAgentThatDoesNotStartSaysWhy(t *testing.T) {
	for keeper, want := range map[string]string{
		`say n1 error no port`:    "no port",
		`say n1 fate it fell >&2`: "start the agent: it fell",
		`exit 3`:                  "start the agent: its keeper exited with status 3",
	} {
		_, err := stepAgent(t, keeper)
		if err == nil || !strings.HasPrefix(err.Error(), want) { // tight limits may be named next
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestExplainDoesNotWaitForAnExplanation(t *testing.T) {
	silent := &Agent{Host: "n1", heard: make(chan struct{})}

	// In the bubble, a wait either moves the clock or never ends.
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		got := Method{}.Explain("n1") + Method{Own: silent}.Explain("n1")
		if got != "" || time.Since(began) != 0 {
			t.Errorf("got %q after %v", got, time.Since(began))
		}
	})
}
