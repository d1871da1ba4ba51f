package test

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

// tallied is a batch job of four ranks on two nodes, which count the signals that they get.
type tallied struct {
	s       *shell
	id, dir string
}

const talliedRanks = 4

// The ways in which a script can start a program.
const (
	plainSrun = "srun"
	execSrun  = "exec srun"
	inScript  = "tutti"
	execTutti = "exec tutti"
	underSrun = "srun --mpi=pmi2 tutti"
	inPool    = "tutti pool tutti"
)

func tallyProgram(t *testing.T) string { return compile(t, testenv.Tool(t, "gcc"), "tally", "tally") }

// submit starts a job, whose script survives SIGUSR1 as one does that is meant for --signal.
func (s *shell) submit(options, line string) tallied {
	s.t.Helper()
	dir, err := os.MkdirTemp(s.dir, "job")
	must(s.t, err)
	s.write(filepath.Base(dir)+"/script", "#!/bin/sh\ntrap : USR1\n"+line+"\necho $? >status\n")

	const request = "-N2 --ntasks-per-node=2 --no-requeue -o out -e err"
	submitted := s.run("cd %s && sbatch --parsable %s %s script", dir, request, options).succeeds()
	return tallied{s: s, id: strings.TrimSpace(submitted.stdout), dir: dir}
}

func (j tallied) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(j.dir, name))
	return string(text)
}

// notes returns what each rank has noted, in order, but for its being ready.
func (j tallied) notes() (byRank [talliedRanks]string) {
	for line := range strings.Lines(j.read("tally")) {
		rank, note, _ := strings.Cut(strings.TrimSpace(line), " ")
		signal, err := strconv.Atoi(note)
		if err == nil {
			note = job.SignalName(syscall.Signal(signal))
		}
		if note != "ready" {
			byRank[number(j.s.t, rank)] += note + " "
		}
	}
	return byRank
}

// awaitNote waits until every rank has written a note.
func (j tallied) awaitNote(note string) {
	j.s.t.Helper()
	defer func() {
		if j.s.t.Failed() {
			j.s.t.Logf("%s\ntally: %q\nstderr:\n%s", j.read("script"), j.notes(), j.read("err"))
			j.s.t.Log(j.s.run("squeue; sinfo -R").stdout)
		}
	}()
	await(j.s.t, note+" from each rank of job "+j.id, func() bool {
		return strings.Count(j.read("tally"), " "+note+"\n") >= talliedRanks
	})
}

func (j tallied) release() { must(j.s.t, os.WriteFile(filepath.Join(j.dir, "release"), nil, 0o644)) }

// finish lets the ranks exit, and returns what the job printed. Its status is -1 if the script did not live to see it.
func (j tallied) finish() result {
	j.s.t.Helper()
	j.release()
	await(j.s.t, "the end of job "+j.id, func() bool { return j.s.run("squeue -h -j %s", j.id).stdout == "" })

	status, err := strconv.Atoi(strings.TrimSpace(j.read("status")))
	if err != nil {
		status = -1
	}
	return result{j.s.t, j.read("script"), status, j.read("out"), j.read("err")}
}
