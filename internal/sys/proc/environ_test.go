package proc

import (
	"slices"
	"strings"
	"testing"
)

func TestAnEnvironmentIsReadWholeOrNotAtAll(t *testing.T) {
	// It takes several reads, and both programs have it.
	env := []string{"FIRST=" + strings.Repeat("x", 100_000), "LAST=1"}
	whole := 0
	for range 200 {
		p, err := table().Start(Command{Path: "/usr/bin/env", Argv: []string{"env", "/bin/true"}, Env: env})
		must(t, err)

		info, _ := Inspect(p.PID)
		for info.Alive() {
			got, ok := Environ(p.PID)
			if ok && !slices.Equal(got, env) {
				t.Fatalf("got %d variables", len(got))
			}
			if ok {
				whole++
			}
		}
	}
	if whole == 0 {
		t.Error("it never read one")
	}
}

func TestAnEmptyEnvironmentIsNoFailure(t *testing.T) {
	p, lines := script(t, "exec env -i /bin/sh -c 'echo; kill -STOP $$'", nil)
	defer p.Kill()
	lines.Scan()

	got, ok := Environ(p.PID)
	if !ok || len(got) > 0 {
		t.Errorf("got %q, %v", got, ok)
	}
}
