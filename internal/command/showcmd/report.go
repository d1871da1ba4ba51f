package showcmd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"tutti/internal/cli"
	"tutti/internal/command/poollog"
	"tutti/internal/command/table"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/verdict"
)

type rank = verdict.ReportRank

func hasSucceeded(r rank) bool { return r.Status != nil && *r.Status == 0 }

func ranksAsked(report verdict.Report, asked cli.Show) []rank {
	if asked.Failed {
		return slices.DeleteFunc(slices.Clone(report.Ranks), hasSucceeded)
	}
	return report.Ranks
}

func showReport(out screen, report verdict.Report, asked cli.Show) error {
	ranks := ranksAsked(report, asked)
	if asked.JSON {
		report.Ranks = ranks
		return writeReport(out, report)
	}
	out.print(tabulate(rankFields(report), ranks))

	if len(report.Command) > 0 {
		out.say("", wording.CommandLine(report.Command))
	}
	for i, attempt := range report.Attempts {
		if i < len(report.Attempts)-1 && attempt.Cause != nil {
			const form = "attempt %d failed after %s: %s"
			cause := table.Printable(attempt.Cause.Message)
			out.say("", fmt.Sprintf(form, i+1, wording.Seconds(attempt.Seconds), cause))
		}
	}
	out.say("", outcomeOf(report))
	if report.Summary != nil {
		out.say("", table.Printable(report.Summary.Headline))
		for _, finding := range report.Summary.Findings {
			out.say("  ", table.Printable(finding.Text))
		}
	}
	return nil
}

func writeReport(out screen, report verdict.Report) error {
	text, err := json.Marshal(report)
	if err != nil {
		return err
	}
	_, _ = out.Write(append(escapeUnprintable(text), '\n')) // Flush gives the error.
	return nil
}

func rankFields(report verdict.Report) []field[rank] {
	spawned := slices.ContainsFunc(report.Ranks, func(r rank) bool { return r.Job > job.First })
	cpuTime := func(r rank) string { return ifKnown(r.CPUSeconds, wording.Seconds) }
	type column = table.Column

	return []field[rank]{
		{column{Head: "JOB", Number: true}, func(r rank) string { return onlyIf(spawned, table.Count(int(r.Job))) }},
		{column{Head: "RANK", Number: true}, func(r rank) string { return strconv.Itoa(r.Rank) }},
		{column{Head: "HOST", Least: 16}, func(r rank) string { return table.Printable(r.Host) }},
		{column{Head: "PID", Number: true, Spare: 4}, func(r rank) string { return ifKnown(r.PID, table.Count) }},
		{column{Head: "CPUS", Least: 12, Spare: 3}, func(r rank) string { return ifKnown(r.CPUs, table.Printable) }},
		{column{Head: "CPU-TIME", Number: true, Spare: 1}, cpuTime},
		{column{Head: "MPI", Number: true, Spare: 1}, func(r rank) string { return ifKnown(r.MPIShare, share) }},
		{column{Head: "MEM", Number: true, Spare: 2}, func(r rank) string { return ifKnown(r.MaxRSS, table.Size) }},
		{column{Head: "END", Least: 24}, func(r rank) string { return table.Printable(r.End) }},
	}
}

func ifKnown[Value any](value *Value, cell func(Value) string) string {
	if value == nil {
		return ""
	}
	return cell(*value)
}

func outcomeOf(report verdict.Report) string {
	record := poollog.Record{Status: &report.Status}
	if report.Cause != nil {
		record.Cause = &poollog.Cause{Kind: report.Cause.Kind, Message: report.Cause.Message}
	}

	phases := report.Phases
	seconds := phases.Agents + phases.Start + phases.Run + phases.Teardown
	for i, attempt := range report.Attempts {
		if i < len(report.Attempts)-1 { // the phases are those of the last
			seconds += attempt.Seconds
		}
	}

	text := fmt.Sprintf("%s after %s, with %s and status %d", record.Outcome(), wording.Seconds(seconds),
		wording.Count(len(report.Ranks), "rank"), report.Status)
	if record.Cause == nil {
		return text
	}
	return text + ": " + cmp.Or(causeOf(&record), "no cause is given")
}
