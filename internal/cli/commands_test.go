package cli

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"tutti/internal/debug/diagnosis"
)

func TestDoctorKeepsItsHostFlags(t *testing.T) {
	for line, noProgram := range map[string]bool{"--json -H a": true, "-H a --json -- app x": false} {
		d, err := ParseDoctor(Input{Args: strings.Fields(line)})
		if err != nil || d.NoProgram != noProgram || !d.Command.JSON || !slices.Equal(d.Flags, []string{"-H", "a"}) {
			t.Errorf("%s: got %+v, %v", line, d, err)
		}
	}
	for _, line := range []string{"one : two", "--dry-run app"} {
		_, err := ParseDoctor(Input{Args: strings.Fields(line)})
		if err == nil || !strings.Contains(err.Error(), "at most one program") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestStatusTakesItsFlagsAndOneJob(t *testing.T) {
	oneJob := diagnosis.Target{ID: "9", Number: 2}
	for line, want := range map[string]Status{
		"":                {},
		"-stacks 17_3":    {Question: diagnosis.Question{Target: diagnosis.Target{ID: "17_3"}, Stacks: true}},
		"9.2 --json":      {Question: diagnosis.Question{Target: oneJob, Ranks: true, Usage: true}, JSON: true},
		"--stacks --help": {Question: diagnosis.Question{Stacks: true}, Help: true},
	} {
		got, err := ParseStatus(strings.Fields(line))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v", line, got, err)
		}
	}

	for _, word := range []string{"now", "2", "1;id", "--jobs=1"} {
		_, err := ParseStatus([]string{"1", word})
		if err == nil || !strings.Contains(err.Error(), "does not take "+word) {
			t.Errorf("got %v", err)
		}
	}
}

func TestHelpAndVersionEndTheLine(t *testing.T) {
	for line, want := range map[string]Mode{"-h --nonsense": Help, "-n 2 --version": Version, "app -h": Run} {
		got, err := Parse(Input{Args: strings.Fields(line), Env: []string{"TUTTI_VERSION=1"}})
		if err != nil || got.Mode != want {
			t.Errorf("%s: got mode %d, %v", line, got.Mode, err)
		}
	}
}
