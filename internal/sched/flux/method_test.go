package flux

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/sched/schedtest"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// configWith returns a configuration whose flux is a script, which can say what a node would.
func configWith(t *testing.T, script string) start.Config {
	env := job.Env{"PATH=" + t.TempDir(), "FLUX_URI=local:///inner", "FLUX_ENCLOSING_ID=f1", "CUDA_VISIBLE_DEVICES=3"}
	schedtest.StandIn(t, env, "flux", "PATH=/usr/bin:/bin; say() { echo \"@@tutti@@ $*\" >&2; }\n"+script)
	return start.Config{
		Processes: proc.Alone{}, Binary: reexec.At(schedtest.FileOf(t, "tutti", "")), Env: env,
		Remote: job.Remote{Timeout: time.Minute},
	}
}

func startThree(t *testing.T, config start.Config) (*method, start.Wave, error) {
	m := newMethod(config, nil, map[string]int{"a": 0, "b": 4, "c": 2})
	wave, err := m.Start(t.Context(), []start.Route{{Host: "a", Direct: true}, {Host: "b"}, {Host: "c"}})
	return m, wave, err
}

func TestAWaveStartsTheOtherNodesByTheirBrokersRanks(t *testing.T) {
	config := configWith(t, `echo "$2 ${CUDA_VISIBLE_DEVICES-no list}" >"$0.seen"
		say 4 agent at-b; say 2 agent at-c; say 4 fate it died; cat >/dev/null`)
	m, wave, err := startThree(t, config)
	if err != nil {
		t.Fatal(err)
	}
	m.Close(t.Context(), start.Aftermath{})

	var got []string
	for _, route := range wave.Routes {
		got = append(got, route.Alias+strings.Join(route.Addresses, ""))
	}
	if !slices.Equal(got, []string{"", "4at-b", "2at-c"}) {
		t.Errorf("got the routes %q", got)
	}
	seen, _ := os.ReadFile(config.Env.Get("PATH") + "/flux.seen")
	if string(seen) != "--rank=2,4 no list\n" {
		t.Errorf("flux exec saw %q", seen)
	}
}

func TestAWaveThatFailsSaysWhyWithoutWaiting(t *testing.T) {
	const goesOn = "; cat >/dev/null"
	for script, want := range map[string]string{
		"echo 'flux-exec: Error: rank 4: /bin/sh: No route to host' >&2" + goesOn:     "on b: flux exec says: No route to host",
		"say 2 agent at-c; echo 'sh: flux: not found' >&2; say - agent at-b" + goesOn: "on b: sh: flux: not found",
		"echo 'flux-exec: flux_open: refused' >&2; exit 1":                            "on c,b: flux-exec: flux_open: refused",
		"exit 3": "it exited with status 3",
	} {
		_, _, err := startThree(t, configWith(t, script))
		if err == nil || !strings.HasSuffix(job.AsFailure(err).Message, want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}

func TestASilentNodeIsGivenUp(t *testing.T) {
	config := configWith(t, "cat >/dev/null")
	config.Remote.Timeout = time.Millisecond
	_, _, err := startThree(t, config)
	if err == nil || !strings.Contains(err.Error(), "no answer for 1ms") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheUsersOwnEmptyListHoldsOnEveryNode(t *testing.T) {
	for _, c := range []struct {
		user, broker string
		adopted      bool
	}{{"0", "0", true}, {"0", "0,1", true}, {"-1", "-1", true}, {"-1", "0", false}, {"", "-1", false}} {
		const name = "CUDA_VISIBLE_DEVICES"
		patterns := ofEachBroker(job.Env{name + "=" + c.user}, job.Env{name + "=" + c.broker})
		if slices.Contains(patterns, name) != c.adopted {
			t.Errorf("%+v: got %q", c, patterns)
		}
	}
}

func TestTheReasonComesFromTheInstanceAboveAndIsKept(t *testing.T) {
	config := configWith(t, `[ $FLUX_URI = local:///outer ] && rm "$0" &&
		echo '{"name": "exception", "context": {"type": "cancel", "severity": 0}}'`)
	m := Scheduler{parentURI: "local:///outer"}.Method(nil, nil, config)

	for range 2 {
		if got := m.Inquire(t.Context()); got.Kind != job.EvictedByCancel {
			t.Errorf("got %+v", got)
		}
	}
}

func TestTheTimeLimitIsKnownBeforeFluxHasRecordedIt(t *testing.T) {
	for left, want := range map[string]job.Eviction{"0": job.EvictedByTime, "60": job.EvictedBySignal} {
		config := configWith(t, `[ "$*" = "--parent job timeleft f1" ] && echo `+left)
		if got := (Scheduler{}).WhyEnded(t.Context(), config); got.Kind != want {
			t.Errorf("with %s s left, got %+v", left, got)
		}
	}
}

func TestAHostWhoseBrokerIsDownIsWithdrawn(t *testing.T) {
	s := Scheduler{brokers: map[string]int{"a1": 0, "gone": 3}}
	got := s.Withdrawn(t.Context(), start.Config{Processes: proc.Alone{}, Env: inFlux(t, 0, twoKinds)})
	if !slices.Equal(got, []string{"gone"}) {
		t.Errorf("got %q", got)
	}
}

func TestWhatOnlyALoginCanGiveKeepsSSH(t *testing.T) {
	env := inFlux(t, os.Getuid(), twoKinds)
	named := schedtest.CommandOf(env, job.Automatic)
	named.Remote.Named = true

	schedtest.Expect(t, known(), schedtest.CommandOf(env, job.Automatic), "flux, a1:4, a2:2, b:4")
	schedtest.Expect(t, known(), schedtest.CommandOf(env, job.SSH), "ssh, a1:4, a2:2, b:4")
	schedtest.Expect(t, known(), named, "ssh, a1:4, a2:2, b:4")
	schedtest.Expect(t, known(), schedtest.CommandOf(env, job.Automatic, job.Host{Name: "b", User: "u", Bare: true}), "ssh, b:4")
}
