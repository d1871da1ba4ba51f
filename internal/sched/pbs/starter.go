package pbs

import (
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/sys/textfile"
)

// The commands that start a task of the job. Torque has only the second.
const (
	tmrsh  = "pbs_tmrsh"
	pbsdsh = "pbsdsh"
)

// starter knows how to start a task on each node of a job.
type starter struct {
	name, path string
	nodeFile   string
	// lines are those of that file, and index finds one for each node.
	lines []job.Host
	index map[string]int
	// attach is for start.Grant, and nil if PBS lacks the command.
	attach []string
}

// findStarter gives nil if this process is no task of a job, or if PBS's commands or its file are not to be found.
func findStarter(env job.Env) *starter {
	if !env.Has("PBS_JOBID") || !env.Has("PBS_TASKNUM") {
		return nil
	}
	here := findSite(env)
	s := &starter{name: tmrsh, path: here.command(tmrsh), nodeFile: here.nodeFile()}
	if s.path == "" {
		s.name, s.path = pbsdsh, here.command(pbsdsh)
	}
	text, err := textfile.Read(s.nodeFile)
	if s.path == "" || err != nil {
		return nil
	}

	for name := range strings.FieldsSeq(text) {
		s.lines = append(s.lines, job.Host{Name: name})
	}
	s.index = sched.IndexOf(s.lines)
	if path := here.command("pbs_attach"); path != "" {
		s.attach = []string{path, "-j", env.Get("PBS_JOBID"), "-p"}
	}
	return s
}

// wayTo gives nil for a host that is not the job's.
func (s *starter) wayTo(host string) *start.CallBack {
	line, found := s.index[strings.ToLower(host)]
	if !found {
		return nil
	}
	if s.name == tmrsh {
		command := []string{s.path, s.lines[line].Name}
		return &start.CallBack{Name: s.name, Command: command, Env: job.Env{"PBS_NODEFILE=" + s.nodeFile}}
	}

	// pbsdsh exits with 0 and prints the task's status, Torque's on stderr and OpenPBS's on stdout.
	command := []string{"/bin/sh", "-c", `exec "$0" "$@" >&2`, s.path, "-n", strconv.Itoa(line), "--"}
	return &start.CallBack{Name: s.name, Command: command, StatusLine: `: task \w+ exit status (\d+)$`}
}
