package cli

import (
	"strings"
	"testing"

	"tutti/internal/debug/status"
	"tutti/internal/job"
)

func TestCancelAndDrainTakeOneID(t *testing.T) {
	for line, want := range map[string]string{
		"cancel 7": "7", "cancel job:7_1.2": "job:7_1.2", "drain pid:7": "pid:7",
		"cancel": "needs an id", "cancel 7 8": "does not take 8", "cancel 7.0": "does not take 7.0",
		"drain 7.1": "does not take 7.1", "cancel -9 7": "does not take -9",
	} {
		words := strings.Fields(line)
		asked, err := ParseSteering(status.Action(words[0]), words[1:])
		isRefused := err != nil && strings.Contains(err.Error(), "` "+want)
		if !isRefused && (err != nil || asked.String() != want) {
			t.Errorf("%s: got %v and %v", line, asked, err)
		}
	}
}

func TestAPoolIsNamedByTheFlagOrElseByTheVariable(t *testing.T) {
	for _, c := range []struct{ variable, line, want string }{
		{"", "-n 2 --pool 7 app", "--pool 7"},
		{"8", "--pool=7 app", "--pool 7"},
		{"8", "app --pool 7", "TUTTI_POOL 8"},
		{"@tutti-pool-0-A", "app", " "},
		{"8", "--help", " "},
	} {
		pool, source := PoolNamed(Input{Args: strings.Fields(c.line), Env: job.Env{"TUTTI_POOL=" + c.variable}})
		if got := source + " " + pool.String(); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAJoinedLaunchGetsThePoolsFlags(t *testing.T) {
	ofPool := job.Env{"TUTTI_POOL=@pool", PoolFlagsEntry([]string{"--timeout=5"})}
	for inside, wantAdded := range map[string]bool{"": true, "7": true, "@other": true, "@pool": false} {
		input, err := Input{Args: []string{"--pool", "7", "app"}, Env: job.Env{"TUTTI_POOL=" + inside}}.Joining(ofPool)
		if err != nil {
			t.Fatal(err)
		}
		got, err := Parse(input)
		if err != nil || got.Command.Timeout.Seconds() != 5 || got.Command.Added != wantAdded {
			t.Errorf("inside %q: got %v, %v and %v", inside, got.Command.Timeout, got.Command.Added, err)
		}
	}
}

func TestThePoolFlagIsNeverIgnored(t *testing.T) {
	parse := func(line string) error {
		input, _ := Input{Args: strings.Fields(line)}.Joining(job.Env{"TUTTI_POOL=@pool"})
		_, err := Parse(input)
		return err
	}
	_, inLine := ParseLine(Input{}, "--pool 7 app")
	_, ofPool := ParsePool(Input{Args: []string{"--pool", "7", "true"}})
	_, ofDoctor := ParseDoctor(Input{Args: []string{"--pool", "7"}})

	for name, err := range map[string]error{
		"a line": inLine, "a pool": ofPool, "doctor": ofDoctor, "a second program": parse("app : --pool 7 app"),
		"two pools": parse("--pool 7 --pool 8 app"), "a job": parse("--pool 7.1 app"), "nothing": parse("--pool= app"),
	} {
		if err == nil || !strings.Contains(err.Error(), "--pool") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
