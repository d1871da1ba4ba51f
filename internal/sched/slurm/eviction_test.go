package slurm

import (
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/start"
)

func TestTheQueueTellsWhyAJobIsEnding(t *testing.T) {
	for answer, want := range map[string]job.Eviction{
		"RUNNING N/A None":                 job.EvictedBySignal,
		"":                                 job.EvictedBySignal,
		"COMPLETING N/A None":              job.EvictedByCancel,
		"COMPLETING N/A TimeLimit":         job.EvictedByTime,
		"RUNNING 2026-01-02T03:04:05 None": job.EvictedByPreempt,
		"COMPLETING N/A NodeDown":          job.EvictedByNodeFault,
		"COMPLETING N/A BeginTime":         job.EvictedByRequeue,
		"RUNNING N/A None\nTIMEOUT N/A x":  job.EvictedBySignal,
	} {
		got := evictionInQueue(answer)
		if got != want {
			t.Errorf("%q: got %q, want %q", answer, got, want)
		}
	}
}

func TestAStepsNoticeTellsWhyItIsEnding(t *testing.T) {
	const notice = "slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 2026-01-02T03:04:05"
	for ending, want := range map[string]job.Eviction{
		"": job.EvictedByCancel, " DUE to SIGNAL Terminated": job.EvictedByCancel,
		" DUE TO TIME LIMIT": job.EvictedByTime, " DUE TO PREEMPTION": job.EvictedByPreempt,
		" DUE TO NODE FAILURE": job.EvictedByNodeFault, " DUE TO JOB REQUEUE": job.EvictedByRequeue,
	} {
		got := evictionInLines([]string{"srun: TIME LIMIT is no notice", notice + ending + " ***", notice + " ***"})
		if got != want {
			t.Errorf("%q: got %q, want %q", ending, got, want)
		}
	}
}

func TestAStepKnowsBetterThanTheQueueUnlessItOnlySaysCancelled(t *testing.T) {
	for said, want := range map[string]job.Eviction{"": job.EvictedByRequeue, "PREEMPTION": job.EvictedByPreempt} {
		m, wave := startedWave(t, bothListen+`echo "STEP 7.0 CANCELLED AT 12:00 `+said+`" >&2; exit 1`)
		install(t, m.Config.Dir+"/squeue", "echo COMPLETING N/A BeginTime")
		<-wave.Loss
		m.Close(t.Context(), start.Aftermath{})

		got := m.Inquire(t.Context()).Kind
		if got != want {
			t.Errorf("%q: got %q, want %q", said, got, want)
		}
	}
}

func TestANoticeThatIsLaterThanTheQueuesAnswerCounts(t *testing.T) {
	const late = `until [ -e "${0%/*}/asked" ]; do sleep .01; done; sleep .1; echo "STEP CANCELLED AT 12:00 REQUEUE" >&2; cat`
	m, _ := startedWave(t, bothListen+late)
	defer m.Close(t.Context(), start.Aftermath{})
	install(t, m.Config.Dir+"/squeue", `: >"${0%/*}/asked"; echo COMPLETING N/A None`)

	got := m.Inquire(t.Context()).Kind
	if got != job.EvictedByRequeue {
		t.Errorf("got %q", got)
	}
}

func TestTheReasonIsKnownThoughTheQueueIsHardToAsk(t *testing.T) {
	const counted = `echo >>"${0%/*}/asked"; asked=$(/usr/bin/wc -l <"${0%/*}/asked"); `
	for name, obstacle := range map[string]string{
		"a busy controller":      "/bin/sleep 3.5",
		"a signal to all, twice": counted + "[ $asked -gt 2 ] || kill -TERM $$",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, _ := startedWave(t, bothListen+"cat")
			defer m.Close(t.Context(), start.Aftermath{})
			install(t, m.Config.Dir+"/squeue", obstacle+"; echo COMPLETING N/A TimeLimit")

			got := start.Inquire(t.Context(), m.Inquire).Kind
			if got != job.EvictedByTime {
				t.Errorf("got %q", got)
			}
		})
	}
}

func FuzzEviction(f *testing.F) {
	f.Add("COMPLETING N/A TimeLimit")
	f.Fuzz(func(t *testing.T, text string) {
		if evictionInQueue(text) == "" {
			t.Fatal("no reason")
		}
		if (evictionInLines([]string{text}) != "") != strings.Contains(text, " CANCELLED AT ") {
			t.Fatal("a notice was missed, or made up")
		}
	})
}
