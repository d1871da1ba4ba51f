package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// runCancelled runs a batch script on two nodes until its two ranks are ready, and returns when scancel has ended it.
func runCancelled(s *shell, script string) {
	s.t.Helper()
	s.run("rm -rf log out r.json finalized.*").succeeds()
	s.write("script", "#!/bin/sh\n"+script+"\necho never")
	id := strings.TrimSpace(s.run("sbatch --parsable -w n1,n2 --ntasks-per-node=1 -o log script").stdout)
	await(s.t, "both ranks to be ready", func() bool { return s.run("cat log | grep -c ready").stdout == "2\n" })
	s.run("scancel %s", id).succeeds()
	s.awaitIdleNodes()
}

func TestAScriptWithoutExecKeepsTheEndOfItsJob(t *testing.T) {
	forReleases(t, func(t *testing.T, release string) {
		const verdict = "tutti: the Slurm job or its step was cancelled"
		s := newCluster(t, 2, release).with(quickInit...)
		for _, c := range []struct {
			library
			script, label string
		}{
			{openMPI5, "tutti --report r.json %s", ""},
			{mpich5, "tutti --report r.json -l --output dir=out %s | cat", `\[\d\] `},
			{mpich5, "tutti pool tutti -n 2 --report r.json %s", ""},
		} {
			runCancelled(s, fmt.Sprintf(c.script, c.build(t, "saver")))

			log := s.run("cat log")
			for rank := range 2 {
				log.shows(fmt.Sprintf("^%swarned %d$", c.label, rank)).shows(fmt.Sprintf("^%ssaved %d of 2$", c.label, rank))
			}
			log.check(strings.Count(log.stdout, verdict) == 1, "%q once", verdict)
			s.run("ls finalized.*").prints("finalized.0\nfinalized.1\n")
			if c.label != "" {
				s.run("cat out/1/rank.1/*").prints("[1] saved 1 of 2\n[1] ready 1\n[1] warned 1\n")
			}

			var report struct {
				Status int
				Cause  struct{ Slurm string }
				Ranks  []struct{ Host, End string }
			}
			must(t, json.Unmarshal([]byte(s.run("cat r.json").stdout), &report))
			const want = "{143 {cancelled} [{n1 exited with status 0} {n2 exited with status 0}]}"
			if got := fmt.Sprint(report); got != want {
				t.Errorf("%s: the report has %s, want %s", c.script, got, want)
			}
		}
	})
}
