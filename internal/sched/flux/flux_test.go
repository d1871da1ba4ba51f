package flux

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/sched/lsf"
	"tutti/internal/sched/schedtest"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
)

const twoKinds = `{"version": 1, "execution": {"nodelist": ["a[1-2]", "b"], "R_lite": [
	{"rank": "0,2", "children": {"core": "0-3", "gpu": "0"}}, {"rank": "1", "children": {"core": "[4,6]"}}]}}`

// inFlux is the environment of an instance whose flux command is a stand-in.
func inFlux(t *testing.T, owner int, resources string) job.Env {
	script := fmt.Sprintf("#!/bin/sh\n[ $1 = getattr ] && echo %d || echo '%s'\n", owner, resources)
	return job.Env{"FLUX_URI=local:///run/flux", "PATH=" + filepath.Dir(schedtest.FileOf(t, "flux", script))}
}

func TestFluxAllocations(t *testing.T) {
	mine := inFlux(t, os.Getuid(), twoKinds)
	hostMissing := strings.Replace(twoKinds, `, "b"`, "", 1)
	const three = "a1:4 a2:2 b:4"
	for _, c := range []struct {
		env  job.Env
		want string
	}{
		{mine, three},
		{mine.With(job.Env{"LSB_HOSTS=outer"}), three},
		{mine.Without(job.Names("FLUX_URI")), "none"},
		{inFlux(t, os.Getuid()+1, twoKinds), "none"},
		{mine.With(job.Env{"FLUX_JOB_SIZE=1"}), "none"},
		{mine.With(job.Env{"FLUX_JOB_SIZE=4"}), "none"},
		{mine.With(job.Env{"PATH=/nonexistent"}), "cannot read the Flux allocation: cannot run flux"},
		{inFlux(t, os.Getuid(), "usage"), "cannot read the Flux allocation: flux resource R did not print"},
		{inFlux(t, os.Getuid(), hostMissing), "cannot read the Flux allocation: it names 2 hosts for 3 brokers"},
	} {
		a, err := known().Find(t.Context(), schedtest.CommandOf(c.env, job.Automatic), proc.Alone{})
		got := "none"
		if err != nil {
			got = err.Error()
		}
		if a != nil {
			got = ""
			for _, host := range a.Hosts {
				got += fmt.Sprintf("%s:%d ", host.Name, host.Slots)
			}
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %s", c.env, got)
		}
	}
}

func TestFluxHostsFollowTheirRanksWhateverTheOrderOfEntries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want []job.Host
		var entries []string
		for i, cores := range rapid.SliceOfN(rapid.IntRange(2, 200), 1, 12).Draw(t, "cores") {
			want = append(want, schedtest.Slots(fmt.Sprint("n", i), cores))
			entries = append(entries, fmt.Sprintf(`{"rank": "%d", "children": {"core": "0-%d"}}`, 3*i, cores-1))
		}
		shuffled := strings.Join(rapid.Permutation(entries).Draw(t, "entries"), ",")
		text := fmt.Sprintf(`{"execution": {"R_lite": [%s], "nodelist": ["n[0-%d]"]}}`, shuffled, len(want)-1)

		got, brokers, err := parseFluxResources(text)
		if err != nil || !slices.Equal(got, want) || brokers[want[len(want)-1].Name] != 3*(len(want)-1) {
			t.Fatalf("%s gave %v, %v", text, got, err)
		}
	})
}

func TestFluxTellsWhenTheInstanceEnds(t *testing.T) {
	endAfter := func(answer string) (time.Time, error) {
		return Scheduler{}.End(t.Context(), start.Config{Processes: proc.Alone{}, Env: inFlux(t, 0, answer)})
	}

	before := time.Now()
	end, err := endAfter("3600")
	if err != nil || end.Before(before.Add(time.Hour)) || time.Until(end) > time.Hour {
		t.Errorf("got %v and %v, want an hour from now", end, err)
	}
	end, err = endAfter("4294967295")
	if err != nil || !end.IsZero() {
		t.Errorf("got %v and %v, want no limit", end, err)
	}
	_, err = endAfter("soon")
	if err == nil {
		t.Error("got no error for an answer that is no number")
	}
}

func FuzzFluxResources(f *testing.F) {
	f.Add(twoKinds)
	f.Fuzz(func(t *testing.T, text string) {
		hosts, _, _ := parseFluxResources(text)
		schedtest.ExpectUsable(t, hosts)
	})
}

func TestAContextEndsAQuestionToFlux(t *testing.T) {
	env := job.Env{"FLUX_URI=local:///absent", "PATH=" + t.TempDir()}
	cause := errors.New("interrupted")
	ctx, expectGone := schedtest.HangIn(t, env, "flux", cause)

	_, err := known().FindCluster(ctx, schedtest.CommandOf(env, job.Automatic), proc.Alone{})
	if !errors.Is(err, cause) {
		t.Errorf("got %v, want the context's cause", err)
	}
	expectGone()
}

func known() sched.List { return sched.List{Scheduler{}, lsf.Scheduler{}} }
