package showcmd

import (
	"cmp"
	"fmt"
	"slices"

	"tutti/internal/cli"
	"tutti/internal/command/table"
	"tutti/internal/debug/profile"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/verdict"
)

// These limits and the history's keep a launch's page below 5 MB.
const (
	maxRanksListed = 256
	maxFindings    = 20
)

// launchPage is what the template of a report shows. It holds only plain text and numbers, so all of it is escaped.
type launchPage struct {
	File, Period string
	Figures      []figure
	Command      string
	Headline     string
	Findings     []profile.Finding
	Maps         []rankMap
	MapNote      string
	Notes        []string
	Heads        []cell
	Rows         []row
}

func renderLaunch(report verdict.Report, asked cli.Show) ([]byte, error) {
	p := launchPage{
		File: table.Printable(asked.File), Period: table.CutBytes(sentence(outcomeOf(report)), 2*maxLongCell),
		Figures: launchFigures(report), Command: table.CutBytes(wording.CommandLine(report.Command), maxLongCell),
	}
	if report.Summary != nil {
		p.summarize(*report.Summary)
	}
	if report.History != nil {
		err := checkHistory(*report.History)
		if err != nil {
			return nil, err
		}
		p.Maps, p.MapNote = mapsOf(report), mapNote(report)
	}

	p.list(report, ranksAsked(report, asked))
	return fill("launch.html", p)
}

func runSeconds(report verdict.Report) float64 { return report.Phases.Start + report.Phases.Run }

func launchFigures(report verdict.Report) []figure {
	hosts := map[string]bool{}
	var cpuSeconds float64
	var peak int64
	for _, r := range report.Ranks {
		hosts[r.Host] = true
		if r.CPUSeconds != nil {
			cpuSeconds += *r.CPUSeconds
		}
		if r.MaxRSS != nil {
			peak = max(peak, *r.MaxRSS)
		}
	}

	figures := []figure{
		{Name: "ranks", Value: table.Count(len(report.Ranks))},
		{Name: "nodes", Value: table.Count(len(hosts))},
		{Name: "run time", Value: onlyIf(report.Phases.Run > 0, wording.Seconds(runSeconds(report)))},
		{Name: "CPU time", Value: onlyIf(cpuSeconds > 0, coreTime(cpuSeconds))},
		{Name: "most memory of a rank", Value: table.Size(peak)},
	}
	return slices.DeleteFunc(figures, func(f figure) bool { return f.Value == "" })
}

func (p *launchPage) summarize(summary profile.Summary) {
	shown := func(text string) string { return table.CutBytes(table.Printable(text), maxLongCell) }
	p.Headline = shown(summary.Headline)
	for _, finding := range summary.Findings[:min(len(summary.Findings), maxFindings)] {
		finding.Text = shown(finding.Text)
		p.Findings = append(p.Findings, finding)
	}
}

func mapNote(report verdict.Report) string {
	first := report.History.Rows[0]
	note := "Each row is a rank, and the bar beside it sums up its run."
	if first.LastRank > first.FirstRank {
		const form = "Each row is the mean of %d ranks. The bar beside it sums up their run, and the line on that " +
			"goes from the lowest of them to the highest."
		note = fmt.Sprintf(form, first.LastRank-first.FirstRank+1)
	}

	note += " Nothing was measured where a row is hatched. Point at a row or a bar for its figures."
	if len(report.Attempts) > 1 {
		note += " Only the last attempt is drawn."
	}
	return note
}

// list puts failures first, and then the ranks for which the others have waited.
func (p *launchPage) list(report verdict.Report, ranks []rank) {
	isSampled := slices.ContainsFunc(ranks, func(r rank) bool { return r.MPIShare != nil })
	if isSampled {
		p.Notes = append(p.Notes, "Ranks with the least time in MPI come first, after any that did not succeed.")
	}
	if len(ranks) < len(report.Ranks) {
		p.Notes = append(p.Notes, "Ranks that succeeded are not listed.")
	}
	if len(ranks) > maxRanksListed {
		const form = "Only %d of %d ranks are listed. The command tutti show prints them all."
		p.Notes = append(p.Notes, fmt.Sprintf(form, maxRanksListed, len(ranks)))
	}

	ranks = slices.Clone(ranks)
	slices.SortStableFunc(ranks, func(a, b rank) int {
		return cmp.Or(cmp.Compare(kindOfRank(report, a), kindOfRank(report, b)), cmp.Compare(shareOf(a), shareOf(b)))
	})
	ranks = ranks[:min(len(ranks), maxRanksListed)]

	columns := tabulate(rankFields(report), ranks)
	for _, c := range columns {
		p.Heads = append(p.Heads, cell{c.Head, classOf(c)})
	}
	for i, r := range ranks {
		listed := row{Class: classes[kindOfRank(report, r)]}
		for _, c := range columns {
			listed.Cells = append(listed.Cells, cell{table.CutBytes(c.Cells[i], maxCell), classOf(c)})
		}
		p.Rows = append(p.Rows, listed)
	}
}

// kindOfRank tells the rank that has ended a launch from those that were stopped with it.
func kindOfRank(report verdict.Report, r rank) int {
	cause := report.Cause
	switch {
	case cause != nil && cause.Rank != nil && *cause.Rank == r.Rank && (cause.Job == 0 || cause.Job == r.Job):
		return kindFailed
	case hasSucceeded(r):
		return kindSucceeded
	}
	return kindStopped
}

// shareOf puts a rank that was not sampled last.
func shareOf(r rank) float64 {
	if r.MPIShare == nil {
		return 2
	}
	return *r.MPIShare
}
