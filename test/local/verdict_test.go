package local

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	. "tutti/test/harness"
)

func TestVerdictDigsUpLastWords(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("app", `#!/bin/sh
if [ $TUTTI_RANK = 0 ]; then
	echo mesh is corrupt >&2; until grep -q '^50$' err && [ -e ready1 -a -e ready2 ]; do sleep .02; done; exit 3
fi
trap 'exit 9' TERM; until grep -q corrupt err; do sleep .02; done; seq 50 >&2; touch ready$TUTTI_RANK
while :; do sleep .02; done
`)
	s.Run("tutti --oversubscribe -n 3 ./app 2>err; cat err >&2").Says("^rank 0 .* exited with status 3", "other 2").
		Mentions(`^  also ranks 1-2: exited with status 9\n  the last stderr of rank 0:\n  \| mesh is corrupt$`)
	r := s.Run("tutti -n 1 sh -c 'echo in plain sight >&2; exit 1'")
	r.Check(strings.Count(r.Stderr, "in plain sight") == 1, "no repeat of what is in sight")
}

func TestOutOfMemoryIsCalledThat(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s := NewShell(t)
	enter := s.Cgroup("memory", map[string]string{"memory.limit_in_bytes": "150M", "memory.swappiness": "0", "memory.max": "150M", "memory.swap.max": "0"})
	s.Run(enter+"tutti -n 1 dd if=/dev/zero of=/dev/null bs=1G count=1").Exits(137).Says("^rank 0 .* was killed for running out of memory", "fewer ranks")
	s.Run(enter + "tutti -n 1 sh -c 'kill -9 $$'").Exits(137).Says("was killed by SIGKILL")
}

func TestReport(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	expect := func(want string) {
		t.Helper()
		var report struct {
			Version, Status int
			Cause           *struct {
				Kind, Host, Message string
				Rank                json.RawMessage
			}
			Ranks  []struct{ Host, End string }
			Phases map[string]float64
		}
		text, err := os.ReadFile(s.Dir + "/r.json")
		Must(t, err)
		Must(t, json.Unmarshal(text, &report))
		got := fmt.Sprint(report.Version, report.Status)
		if c := report.Cause; c != nil && c.Message != "" {
			got += fmt.Sprintf(" %s %s", c.Kind, c.Rank)
		}
		for _, rank := range report.Ranks {
			got += ", " + rank.End
		}
		if got != want || len(report.Phases) != 4 || len(report.Ranks) > 0 && (report.Phases["agents"] <= 0 || report.Ranks[0].Host == "") {
			t.Errorf("the report says %q, want %q:\n%s", got, want, text)
		}
	}
	s.Run("tutti --report r.json -n 1 true").Succeeds()
	expect("1 0, exited with status 0")
	s.Run("ln r.json old; tutti --report r.json -n 1 sleep 1000 : -n 1 false; grep -c '\"cause\":null' old").Prints("1\n")
	expect("1 1 exit 1, killed by SIGTERM, exited with status 1")
	s.Run("tutti --report r.json ./missing").Exits(127)
	expect("1 127 start null")
	s.Run("tutti --report r.json --no-such-flag true").Exits(125)
	expect("1 125 setup null")
	s.Run("tutti --report nowhere/r.json echo ran").Exits(125).Prints("").Says("cannot write nowhere/r.json", "directory")
	s.Run("tutti --report /dev/stdout -n 1 true").Succeeds().Shows(`^\{"version":1,`)
}
