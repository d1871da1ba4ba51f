package verdict

import (
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/launcher/restart"
)

func TestACauseKeepsItsWordsAndLosesTheValues(t *testing.T) {
	app := job.App{Argv: []string{"./app"}, Env: job.Env{"N=1", "TOKEN=made up", "KEY=made\nup", "PIN=42"}}
	command := job.Command{Spec: job.Spec{Apps: []job.App{app}, Env: job.Env{"SLURM_JOB_ID=x", "n1=1"}}}
	for message, want := range map[string]string{
		"rank 1 on n1 exited with status 1":     "rank 1 on n1 exited with status 1",
		"rank 0 called MPI_Abort: made up, bad": "rank 0 called MPI_Abort: ..., bad",
		`cannot use "made\nup"`:                 `cannot use "..."`,
		`cannot use "42"`:                       `cannot use "..."`,
		"PIN=42 leaves no CPU":                  "PIN=... leaves no CPU",
		"PIN: cannot read 42: no such file":     "PIN: cannot read ...: no such file",
		`SLURM_JOB_ID is "x"`:                   `SLURM_JOB_ID is "..."`,
		`-n: "two" is not a whole number`:       `-n: "two" is not a whole number`,
	} {
		failure := job.Errorf("%s", message)
		outcome := Outcome{Failure: failure, Attempts: []restart.Attempt{{Failure: failure}}}
		report := string(outcome.Report(command))

		quoted := `"message":"` + strings.ReplaceAll(want, `"`, `\"`) + `"`
		if strings.Count(report, quoted) != 2 {
			t.Errorf("got %swant the cause and the attempt to have %s", report, quoted)
		}
	}
}
