// Package doctor is `tutti doctor`: it has the agents check their nodes, tries the MPI library, and prints what was found.
package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"tutti/internal/command/schedulers"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// check is a finding and the hosts that it holds for.
type check struct {
	diagnosis.Finding
	Hosts []string `json:"hosts"`
}

// Options are what the user asked, and the doctor's ties to the world.
type Options struct {
	Command job.Command
	// Flags are the user's own, which the probes' launches get too. NoProgram means that the MPI on PATH is meant.
	Flags     []string
	NoProgram bool

	// Unfit, if set, is why there is no Cluster and no Method.
	Unfit   error
	Cluster *sched.Cluster
	Method  start.Method

	Processes proc.Starter
	Binary    *reexec.Binary
	Stdout    io.Writer
	// Versions come first among the findings.
	Versions []diagnosis.Finding
}

// Run returns the exit status. When ctx ends, its cause is the error.
func Run(ctx context.Context, options Options) (int, error) {
	e := &examination{failure: job.AsFailure(options.Unfit)}
	if options.Unfit == nil {
		e = examine(ctx, options)
	}

	var checks []check
	for _, version := range options.Versions {
		checks = append(checks, overall(version))
	}
	checks = append(checks, fold(e)...)
	if e.failure != nil {
		checks = append(checks, overall(agentFinding(e.failure)))
	}
	switch {
	case count(checks, diagnosis.Faulty) > 0:
		checks = append(checks, overall(skipped(trials())))
	case e.mpi != "":
		for _, finding := range (prober{options, e.mpi, e.program, e.library}).tryAll(ctx) {
			checks = append(checks, overall(finding))
		}
	}
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}

	var err error
	if options.Command.JSON {
		err = writeJSON(options.Stdout, checks)
	} else {
		_, err = io.WriteString(options.Stdout, render(checks, len(e.hosts) > 1))
	}
	return min(count(checks, diagnosis.Faulty), 1), err
}

// Versions gives tutti's, and that of each scheduler whose commands are installed.
func Versions(ctx context.Context, release string, config start.Config) []diagnosis.Finding {
	found := []diagnosis.Finding{{Check: "tutti", Level: diagnosis.OK, Message: release}}
	for _, scheduler := range schedulers.All() {
		version := scheduler.Version(ctx, config)
		if version != "" {
			name := scheduler.Profile().Name
			found = append(found, diagnosis.Finding{Check: name, Level: diagnosis.OK, Message: wording.Show(version)})
		}
	}
	return found
}

// writeJSON lists skipped checks apart, since scripts know only three statuses.
func writeJSON(to io.Writer, checks []check) error {
	var report struct {
		Checks  []check `json:"checks"`
		Skipped []check `json:"skipped,omitempty"`
	}
	for _, c := range checks {
		if c.Level == diagnosis.Skipped {
			report.Skipped = append(report.Skipped, c)
		} else {
			report.Checks = append(report.Checks, c)
		}
	}
	return json.NewEncoder(to).Encode(report)
}

func overall(finding diagnosis.Finding) check { return check{finding, []string{}} }

func count(checks []check, level diagnosis.Level) (n int) {
	for _, c := range checks {
		if c.Level == level {
			n++
		}
	}
	return n
}

// fold makes one check of the like findings of several nodes, and warns of software that differs between them.
func fold(e *examination) []check {
	var names []string
	var findings []diagnosis.Finding
	hosts := map[diagnosis.Finding][]string{}
	for node, found := range e.byNode {
		for _, f := range found {
			if !slices.Contains(names, f.Check) {
				names = append(names, f.Check)
			}
			if hosts[f] == nil {
				findings = append(findings, f)
			}
			hosts[f] = append(hosts[f], e.hosts[node])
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
		if count(checks[first:], diagnosis.OK) > 1 && slices.Contains([]string{"program", "mpi", "libpmix", "hwloc"}, name) {
			checks = append(checks, overall(diagnosis.Finding{Check: name, Level: diagnosis.Warning, Message: "the nodes differ", Fix: "install the same build on all of them"}))
		}
	}
	for _, f := range e.overall {
		checks = append(checks, overall(f))
	}
	return checks
}

func render(checks []check, withHosts bool) (text string) {
	const width, margin = 80, "                       "
	for _, c := range checks {
		if withHosts && len(c.Hosts) > 0 && (c.Check != "agent" || c.Level == diagnosis.OK) { // a failure to start names its host
			c.Message = hostlist.Fold(c.Hosts) + ": " + c.Message
		}
		text += wording.Wrap(c.Message, fmt.Sprintf("%-8s %-14s", c.Level, c.Check), margin, width)
		if c.Fix != "" {
			text += wording.Wrap(c.Fix, margin+"fix: ", margin+"     ", width)
		}
	}
	return text + wording.Count(count(checks, diagnosis.Faulty), "failure") + ", " + wording.Count(count(checks, diagnosis.Warning), "warning") + "\n"
}
