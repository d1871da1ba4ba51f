package pbs

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"tutti/internal/job"
)

func TestTheReasonIsReadFromAJobThatStillRuns(t *testing.T) {
	began := time.Date(2026, time.March, 2, 10, 0, 0, 0, time.UTC)
	const limited = "    Resource_List.walltime = 100:00:00\n    stime = Mon Mar  2 10:00:00 2026\n"
	const limit = 100 * time.Hour
	for _, c := range []struct {
		answer  string
		elapsed time.Duration
		want    job.Eviction
	}{
		{limited, limit + time.Second, job.EvictedByTime},
		{limited, limit - clockSkew, job.EvictedByTime},
		{limited, limit - time.Minute, job.EvictedBySignal},
		{limited + "    comment = Job run on (n1) and termi\n\tnated by a@b\n", limit, job.EvictedByCancel},
		{limited + "    Job_Name = cut and terminated\n", time.Hour, job.EvictedBySignal},
		{limited + "    substate = 60\n", time.Hour, job.EvictedByRequeue},
		{"    Resource_List.walltime = 00:01:00\n    start_time = Mon Mar  2 10:00:00 2026\n", time.Minute, job.EvictedByTime},
		{"    stime = Mon Mar  2 10:00:00 2026\n", limit, job.EvictedBySignal},
		{"", limit, job.EvictedBySignal},
	} {
		got := reasonIn(parseAttributes(c.answer), began.Add(c.elapsed))
		if got.Kind != c.want {
			t.Errorf("%q after %v: got %+v, want %s", c.answer, c.elapsed, got, c.want)
		}
	}
}

func TestRanksGetMostOfTheKillDelay(t *testing.T) {
	openPBS, torque := attributes{"stime": "any"}, attributes{"start_time": "any"}
	for _, c := range []struct {
		ofJob attributes
		delay string
		want  time.Duration
	}{
		{openPBS, "", 8 * time.Second},
		{openPBS, "120", 118 * time.Second},
		{torque, "2", time.Second},
		{torque, "", 0},
	} {
		if got := allowance(c.ofJob, attributes{"kill_delay": c.delay}); got != c.want {
			t.Errorf("%v with a delay of %q: got %v, want %v", c.ofJob, c.delay, got, c.want)
		}
	}
}

func TestAValueSurvivesBeingFoldedAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`[!-~][ -~]{0,200}[!-~]`).Draw(t, "value")
		fold := rapid.IntRange(0, len(value)).Draw(t, "fold")
		got := parseAttributes("Job Id: 1\n    comment = " + value[:fold] + "\n\t" + value[fold:] + "\n    queue = q\n")
		if got["comment"] != value || got["queue"] != "q" {
			t.Fatalf("got %q", got)
		}
	})
}

func FuzzAttributes(f *testing.F) {
	f.Add("    stime = Mon Mar  2 10:00:00 2026\n    Resource_List.walltime = 1:00\n    kill_delay = 3\n")
	f.Fuzz(func(t *testing.T, answer string) {
		found := parseAttributes(answer)
		if reasonIn(found, time.Unix(0, 0)).Kind == "" || allowance(found, found) < 0 {
			t.Errorf("%q gives no reason, or a negative time", answer)
		}
	})
}
