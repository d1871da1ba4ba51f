package flux

import (
	"regexp"
	"strings"
	"testing"

	. "tutti/test/harness"
)

const (
	twoFullNodes = "-N 2 -n 4"
	cancelled    = "the Flux job was cancelled"
	outOfTime    = "the Flux job reached its time limit"
	// patient begins a script that lives to see tutti's status.
	patient = "trap : TERM ALRM HUP; "
)

// TestEndings gives each case nodes of its own, since most of their time is spent waiting.
func TestEndings(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		// script has PROGRAM in the place of the ranks' own.
		script  string
		end     func(FluxJob)
		verdict string
	}{
		"cancel":                     {patient + "tutti PROGRAM; echo $? >status", FluxJob.Cancel, cancelled},
		"time limit":                 {patient + "tutti PROGRAM; echo $? >status", FluxJob.Expire, outOfTime},
		"cancel of tutti itself":     {"exec tutti PROGRAM", FluxJob.Cancel, cancelled},
		"time limit of tutti itself": {"exec tutti PROGRAM", FluxJob.Expire, outOfTime},
		"time limit of a script":     {"tutti PROGRAM; :", FluxJob.Expire, outOfTime},
		"time limit of a pool":       {"exec tutti pool tutti PROGRAM", FluxJob.Expire, outOfTime},
		"cancel of a pool's script":  {"tutti pool sh -c 'tutti PROGRAM; :'; :", FluxJob.Cancel, cancelled},
	}
	s := NewFlux(t, 2*len(cases))
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := FluxBatch(s.In(t), twoFullNodes, strings.Replace(c.script, "PROGRAM", CountingProgram(t)+" 1", 1))
			j.AwaitNote("ready")
			c.end(j)
			j.AwaitNote("saved")

			got := j.Finish()
			want := "SIGTERM saved "
			got.Check(j.Notes() == [CountingRanks]string{want, want, want, want}, "one SIGTERM each, not %q", j.Notes())
			expectOneVerdict(got, c.verdict)
			if strings.HasPrefix(c.script, patient) {
				got.Exits(143)
			}
		})
	}
}

func expectOneVerdict(got Result, verdict string) {
	got.T.Helper()
	ours := regexp.MustCompile(`(?m)^tutti: .*(Flux|got SIG|interrupted|lost).*`).FindAllString(got.Stderr, -1)
	got.Check(len(ours) == 1 && strings.Contains(ours[0], verdict), "one verdict, that %s", verdict)
}

// Flux kills only the process group of a broker that still runs. Here the brokers exit with the script.
func TestNothingOutlivesACancelledJob(t *testing.T) {
	t.Parallel()
	s := NewFlux(t, 5)
	program := CountingProgram(t) // It ignores SIGTERM.
	jobs := []FluxJob{
		FluxBatch(s, twoFullNodes, "tutti "+program+"; :"),
		FluxBatch(s, twoFullNodes, "exec tutti --grace 600 "+program),
		FluxBatch(s, "-N 1 -n 2", "tutti -n 4 --oversubscribe "+program+" >/dev/null 2>&1; :"),
	}
	for _, j := range jobs {
		j.AwaitNote("ready")
		j.Cancel()
	}

	s.AwaitNothingLeft()
	for _, j := range jobs {
		want := "SIGTERM "
		if j.Notes() != [CountingRanks]string{want, want, want, want} {
			t.Errorf("%s: got %q, want one SIGTERM each", j.Read("script"), j.Notes())
		}
	}
}
