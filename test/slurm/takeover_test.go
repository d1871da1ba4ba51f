package slurm

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "tutti/test/harness"
)

// runCancelled runs a batch script on two nodes until its two ranks are ready, and returns when scancel has ended it.
func runCancelled(s *Shell, script string) {
	s.T.Helper()
	s.Run("rm -rf log out r.json finalized.*").Succeeds()
	s.Write("script", "#!/bin/sh\n"+script+"\necho never")
	id := strings.TrimSpace(s.Run("sbatch --parsable -w n1,n2 --ntasks-per-node=1 -o log script").Stdout)
	Await(s.T, "both ranks to be ready", func() bool { return s.Run("cat log | grep -c ready").Stdout == "2\n" })
	s.Run("scancel %s", id).Succeeds()
	s.AwaitIdleNodes()
}

func TestAScriptWithoutExecKeepsTheEndOfItsJob(t *testing.T) {
	ForReleases(t, func(t *testing.T, release string) {
		const verdict = "tutti: the Slurm job or its step was cancelled"
		s := NewCluster(t, 2, release).With(QuickInit...)
		for _, c := range []struct {
			Library
			script, label string
		}{
			{OpenMPI5, "tutti --report r.json %s", ""},
			{MPICH5, "tutti --report r.json -l --output dir=out %s | cat", `\[\d\] `},
			{MPICH5, "tutti pool tutti -n 2 --report r.json %s", ""},
		} {
			runCancelled(s, fmt.Sprintf(c.script, c.Build(t, "saver")))

			log := s.Run("cat log")
			for rank := range 2 {
				log.Shows(fmt.Sprintf("^%swarned %d$", c.label, rank)).Shows(fmt.Sprintf("^%ssaved %d of 2$", c.label, rank))
			}
			log.Check(strings.Count(log.Stdout, verdict) == 1, "%q once", verdict)
			s.Run("ls finalized.*").Prints("finalized.0\nfinalized.1\n")
			if c.label != "" {
				s.Run("cat out/1/rank.1/*").Prints("[1] saved 1 of 2\n[1] ready 1\n[1] warned 1\n")
			}

			var report struct {
				Status int
				Cause  struct{ Slurm string }
				Ranks  []struct{ Host, End string }
			}
			Must(t, json.Unmarshal([]byte(s.Run("cat r.json").Stdout), &report))
			const want = "{143 {cancelled} [{n1 exited with status 0} {n2 exited with status 0}]}"
			if got := fmt.Sprint(report); got != want {
				t.Errorf("%s: the report has %s, want %s", c.script, got, want)
			}
		}
	})
}
