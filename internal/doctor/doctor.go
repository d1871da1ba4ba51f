// Package doctor is `tutti doctor`: it has the agents check their nodes, tries the MPI library, and prints what was found.
package doctor

import (
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"slices"

	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/proc"
)

// check is a finding and the hosts that it holds for.
type check struct {
	job.Finding
	Hosts []string `json:"hosts"`
}

// Run returns the exit status. flags are the user's own, which the probes' launches get too.
func Run(command job.Command, flags []string, noProgram bool) (int, error) {
	table, err := proc.NewTable()
	if err != nil {
		return 0, err
	}
	e := launcher.Examine(command, table, noProgram)
	signal.Reset() // Ctrl-C ends the doctor from here on, and its probes with it
	checks := fold(e)
	switch {
	case e.Failure != nil && e.Failure.Cause == job.CauseInterrupted:
		return 0, e.Failure
	case e.Failure != nil:
		checks = append(checks, overall(launcher.AgentFinding(e.Failure)))
	case e.MPI != "" && count(checks, job.Faulty) == 0:
		for _, finding := range (prober{table, command.Spec.Env, flags, e}).tryAll() {
			checks = append(checks, overall(finding))
		}
	}
	if command.JSON {
		err = json.NewEncoder(os.Stdout).Encode(struct {
			Checks []check `json:"checks"`
		}{checks})
	} else {
		_, err = fmt.Print(render(checks, len(e.Hosts) > 1))
	}
	return min(count(checks, job.Faulty), 1), err
}

func overall(finding job.Finding) check { return check{finding, []string{}} }

func count(checks []check, level job.Level) (n int) {
	for _, c := range checks {
		if c.Level == level {
			n++
		}
	}
	return n
}

// fold makes one check of the like findings of several nodes, and warns of software that differs between them.
func fold(e launcher.Examination) []check {
	var names []string
	var findings []job.Finding
	hosts := map[job.Finding][]string{}
	for node, found := range e.ByNode {
		for _, f := range found {
			if !slices.Contains(names, f.Check) {
				names = append(names, f.Check)
			}
			if hosts[f] == nil {
				findings = append(findings, f)
			}
			hosts[f] = append(hosts[f], e.Hosts[node])
		}
	}
	var checks []check
	for _, name := range names {
		first := len(checks)
		for _, f := range findings {
			if f.Check == name {
				checks = append(checks, check{f, hosts[f]})
			}
		}
		if count(checks[first:], job.OK) > 1 && slices.Contains([]string{"program", "mpi", "libpmix", "hwloc"}, name) {
			checks = append(checks, overall(job.Finding{Check: name, Level: job.Warning, Message: "the nodes differ", Fix: "install the same build on all of them"}))
		}
	}
	for _, f := range e.Overall {
		checks = append(checks, overall(f))
	}
	return checks
}

func render(checks []check, withHosts bool) (text string) {
	const width, margin = 80, "                       "
	for _, c := range checks {
		if withHosts && len(c.Hosts) > 0 && (c.Check != "agent" || c.Level == job.OK) { // a failure to start names its host
			c.Message = hostlist.Fold(c.Hosts) + ": " + c.Message
		}
		if text += job.Wrap(c.Message, fmt.Sprintf("%-8s %-14s", c.Level, c.Check), margin, width); c.Fix != "" {
			text += job.Wrap(c.Fix, margin+"fix: ", margin+"     ", width)
		}
	}
	return text + job.Count(count(checks, job.Faulty), "failure") + ", " + job.Count(count(checks, job.Warning), "warning") + "\n"
}
