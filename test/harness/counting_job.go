package harness

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"tutti/internal/job"
	"tutti/test/testenv"
)

// CountingJob is a batch job of four ranks on two nodes, which count the signals that they get.
type CountingJob struct {
	S       *Shell
	ID, Dir string
}

// CountingRanks is the size of a CountingJob.
const CountingRanks = 4

// The ways in which a script can start a program.
const (
	PlainSrun = "srun"
	ExecSrun  = "exec srun"
	InScript  = "tutti"
	ExecTutti = "exec tutti"
	UnderSrun = "srun --mpi=pmi2 tutti"
	InPool    = "tutti pool tutti"
)

// CountingProgram returns the name of the program that notes each signal that it gets.
func CountingProgram(t *testing.T) string {
	return Compile(t, testenv.Tool(t, "gcc"), "tally", "tally")
}

// Read returns a file of the job's, or "" while it is not there.
func (j CountingJob) Read(name string) string {
	text, _ := os.ReadFile(filepath.Join(j.Dir, name))
	return string(text)
}

// Notes returns what each rank has noted, in order, but for its being ready.
func (j CountingJob) Notes() (byRank [CountingRanks]string) {
	for line := range strings.Lines(j.Read("tally")) {
		rank, note, _ := strings.Cut(strings.TrimSpace(line), " ")
		signal, err := strconv.Atoi(note)
		if err == nil {
			note = job.SignalName(syscall.Signal(signal))
		}
		if note != "ready" {
			byRank[Number(j.S.T, rank)] += note + " "
		}
	}
	return byRank
}

// AwaitNote waits until every rank has written a note.
func (j CountingJob) AwaitNote(note string) {
	j.S.T.Helper()
	defer func() {
		if j.S.T.Failed() {
			j.S.T.Logf("%s\ntally: %q\nstderr:\n%s", j.Read("script"), j.Notes(), j.Read("err"))
			j.S.T.Log(j.S.Run("squeue; sinfo -R").Stdout)
		}
	}()
	Await(j.S.T, note+" from each rank of job "+j.ID, func() bool {
		return strings.Count(j.Read("tally"), " "+note+"\n") >= CountingRanks
	})
}

// Release lets the ranks exit.
func (j CountingJob) Release() {
	Must(j.S.T, os.WriteFile(filepath.Join(j.Dir, "release"), nil, 0o644))
}

// Finish lets the ranks exit, and returns what the job printed. Its status is -1 if the script did not live to see it.
func (j CountingJob) Finish() Result {
	j.S.T.Helper()
	j.Release()
	Await(j.S.T, "the end of job "+j.ID, func() bool { return j.S.Run("squeue -h -j %s", j.ID).Stdout == "" })

	status, err := strconv.Atoi(strings.TrimSpace(j.Read("status")))
	if err != nil {
		status = -1
	}
	return Result{j.S.T, j.Read("script"), status, j.Read("out"), j.Read("err")}
}
