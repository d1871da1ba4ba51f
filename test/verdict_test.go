package test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"tutti/test/testenv"
)

func TestVerdictDigsUpLastWords(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("app", `#!/bin/sh
if [ $TUTTI_RANK = 0 ]; then
	echo mesh is corrupt >&2; until grep -q '^50$' err && [ -e ready1 -a -e ready2 ]; do sleep .02; done; exit 3
fi
trap 'exit 9' TERM; until grep -q corrupt err; do sleep .02; done; seq 50 >&2; touch ready$TUTTI_RANK
while :; do sleep .02; done
`)
	s.run("tutti --oversubscribe -n 3 ./app 2>err; cat err >&2").says("^rank 0 .* exited with status 3", "other 2").
		mentions(`^  also ranks 1-2: exited with status 9\n  the last stderr of rank 0:\n  \| mesh is corrupt$`)
	r := s.run("tutti -n 1 sh -c 'echo in plain sight >&2; exit 1'")
	r.check(strings.Count(r.stderr, "in plain sight") == 1, "no repeat of what is in sight")
}

// cgroup makes one with some limits, and returns the start of a script that enters it.
// Each version of cgroups has only some of the files.
func (s *shell) cgroup(controller string, limits map[string]string) (enter string) {
	s.t.Helper()
	parent := "/sys/fs/cgroup/" + controller
	if _, err := os.Stat(parent); err != nil {
		parent = "/sys/fs/cgroup"
	}
	group, err := os.MkdirTemp(parent, "tutti-test-")
	testenv.Need(s.t, err == nil, "writable cgroups")
	s.t.Cleanup(func() { await(s.t, "the cgroup to empty", func() bool { return os.Remove(group) == nil }) })
	for file, value := range limits {
		_ = os.WriteFile(group+"/"+file, []byte(value), 0o644)
	}
	return "echo $$ >" + group + "/cgroup.procs; exec "
}

func TestOutOfMemoryIsCalledThat(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newShell(t)
	enter := s.cgroup("memory", map[string]string{"memory.limit_in_bytes": "150M", "memory.swappiness": "0", "memory.max": "150M", "memory.swap.max": "0"})
	s.run(enter+"tutti -n 1 dd if=/dev/zero of=/dev/null bs=1G count=1").exits(137).says("^rank 0 .* was killed for running out of memory", "fewer ranks")
	s.run(enter + "tutti -n 1 sh -c 'kill -9 $$'").exits(137).says("was killed by SIGKILL")
}

func TestReport(t *testing.T) {
	t.Parallel()
	s := newShell(t)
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
		text, err := os.ReadFile(s.dir + "/r.json")
		must(t, err)
		must(t, json.Unmarshal(text, &report))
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
	s.run("tutti --report r.json -n 1 true").succeeds()
	expect("1 0, exited with status 0")
	s.run("ln r.json old; tutti --report r.json -n 1 sleep 1000 : -n 1 false; grep -c '\"cause\":null' old").prints("1\n")
	expect("1 1 exit 1, killed by SIGTERM, exited with status 1")
	s.run("tutti --report r.json ./missing").exits(127)
	expect("1 127 start null")
	s.run("tutti --report r.json --no-such-flag true").exits(125)
	expect("1 125 setup null")
	s.run("tutti --report nowhere/r.json echo ran").exits(125).prints("").says("cannot write nowhere/r.json", "directory")
	s.run("tutti --report /dev/stdout -n 1 true").succeeds().shows(`^\{"version":1,`)
}
