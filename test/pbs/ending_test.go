package pbs

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "tutti/test/harness"
)

// ownTemp keeps tutti's files out of the folder that PBS removes anyway.
const ownTemp = "export TMPDIR=/run/tmp OMP_NUM_THREADS=1; "

func expectOneSIGTERMEach(p PBS, job PBSJob, result Result) {
	p.S.T.Helper()
	notes := CountingJob{S: p.S, Dir: job.Dir}.Notes()
	isWrong := func(note string) bool { return strings.TrimSuffix(note, "saved ") != "SIGTERM " }
	result.Check(!slices.ContainsFunc(notes[:], isWrong), "one SIGTERM for each rank, not %q", notes)
}

func TestEndingsAreNamed(t *testing.T) {
	onOnePBS(t, map[string]func(PBS, *Shell){
		"PBS's tasks":    tasksGiveOnlyAStatus,
		"PBS's signals":  onlyTheFirstNodeIsSignalled,
		"qdel":           func(p PBS, _ *Shell) { qdelIsNamed(p, "tutti") },
		"qdel of a pool": func(p PBS, _ *Shell) { qdelIsNamed(p, "tutti pool tutti") },
		"ranks that die": ranksThatDieOfQdelAreNotBlamed,
		"time limit":     theTimeLimitIsNamed,
	})
}

// The ranks outlive their SIGTERM, so a second one has time to come, and tutti must end them before PBS kills it.
func qdelIsNamed(p PBS, launch string) {
	job := p.Submit(uneven, ownTemp+"exec %s --report report %s", launch, CountingProgram(p.S.T))
	awaitText(p, job, "tally", "ready", CountingRanks)
	job.Delete()

	result := job.Wait().Says("^the PBS job was deleted$", "^killed 4 ranks .* that the scheduler allows$")
	result.Check(strings.Contains(job.Read("report"), `"cancelled"`), "a report, not %q", job.Read("report"))
	expectOneSIGTERMEach(p, job, result)
}

// The first node's ranks die of the signal before tutti has it.
func ranksThatDieOfQdelAreNotBlamed(p PBS, _ *Shell) {
	job := p.Submit(uneven, ownTemp+"tutti sh -c 'echo up; exec sleep 1000'")
	awaitText(p, job, "out", "up\n", CountingRanks)
	job.Delete()
	job.Wait().Says("^the PBS job was deleted$", "^stopped ")
}

// A time limit cannot wait for the ranks, so a machine on which they were not ready by then gets a longer one.
func theTimeLimitIsNamed(p PBS, _ *Shell) {
	program := CountingProgram(p.S.T)
	for limit := 2 * time.Second; limit < HangLimit; limit *= 3 {
		due := time.Now().Add(limit)
		job := p.Submit(fmt.Sprint(uneven, " -l walltime=", limit.Seconds()), ownTemp+"tutti %s 0", program)
		Within(time.Until(due), func() bool { return strings.Count(job.Read("tally"), "ready") == CountingRanks })
		wereReady := time.Now().Before(due)

		result := job.Wait()
		if wereReady {
			result.Says("^the PBS job reached its time limit$", "^every rank then ended with status 0")
			expectOneSIGTERMEach(p, job, result)
			return
		}
	}
	p.S.T.Error("the ranks never started in time")
}
