package showcmd

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/command/poollog"
	"tutti/internal/command/table"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
)

// The heads of the columns that a page treats in a way of their own.
const (
	outcomeHead = "OUTCOME"
	commandHead = "COMMAND"
	causeHead   = "CAUSE"
)

// field is a column, with the means to fill it.
type field[Row any] struct {
	table.Column
	cell func(Row) string
}

func tabulate[Row any](fields []field[Row], rows []Row) (t table.Table) {
	for _, f := range fields {
		f.Cells = make([]string, len(rows))
		for i, row := range rows {
			f.Cells[i] = f.cell(row)
		}
		t = append(t, f.Column)
	}
	return t.Filled()
}

// fieldsOf describes a study's table. Results that lie below the folder here are named from there.
func fieldsOf(s study, here string) []field[*line] {
	severalRuns := len(s.runs) > 1
	severalDirs := hasSeveralDirs(s.lines)
	runOf := func(l *line) string { return onlyIf(severalRuns, table.Count(l.run)) }
	dirOf := func(l *line) string { return onlyIf(severalDirs, table.Printable(l.Dir)) }
	resultsOf := func(l *line) string { return table.Printable(below(here, l.Results)) }
	type column = table.Column

	return []field[*line]{
		{column{Head: "LINE", Number: true}, func(l *line) string { return strconv.Itoa(l.Line) }},
		{column{Head: "RUN", Number: true, Spare: 7}, runOf},
		{column{Head: outcomeHead}, func(l *line) string { return string(l.Outcome()) }},
		{column{Head: "STATUS", Number: true, Spare: 1}, func(l *line) string { return strconv.Itoa(*l.Status) }},
		{column{Head: "TRIES", Number: true, Spare: 3}, func(l *line) string { return table.Count(l.attempts) }},
		{column{Head: "TIME", Number: true, Spare: 2}, func(l *line) string { return timeOf(l.Record) }},
		{column{Head: "RANKS", Number: true, Spare: 10}, func(l *line) string { return table.Count(l.Ranks) }},
		{column{Head: "CORES", Number: true, Spare: 6}, func(l *line) string { return table.Count(l.Cores) }},
		{column{Head: "CPU", Number: true, Spare: 4}, cpuUse},
		{column{Head: "MEM", Number: true, Spare: 5}, func(l *line) string { return table.Size(l.MaxRSS) }},
		{column{Head: "HOSTS", Least: 12, Spare: 8}, func(l *line) string { return hostsOf(l.Record) }},
		{column{Head: "NAME", Least: 16, Spare: 12}, func(l *line) string { return table.Printable(l.Name) }},
		{column{Head: "DIR", Least: 16, Spare: 11}, dirOf},
		{column{Head: "RESULTS", Least: 20, Spare: 9}, resultsOf},
		{column{Head: commandHead, Least: 28}, func(l *line) string { return table.Printable(*l.Text) }},
		{column{Head: causeHead, Below: true}, func(l *line) string { return causeOf(l.Record) }},
	}
}

func hasSeveralDirs(lines []*line) bool {
	first := ""
	return slices.ContainsFunc(lines, func(l *line) bool {
		first = cmp.Or(first, l.Dir)
		return l.Dir != "" && l.Dir != first
	})
}

func onlyIf(wanted bool, cell string) string {
	if !wanted {
		return ""
	}
	return cell
}

func timeOf(r *poollog.Record) string {
	return onlyIf(!r.Started.IsZero(), wording.Seconds(secondsOf(r)))
}

// cpuUse is not known without a peak of memory, since both come with a rank's end.
func cpuUse(l *line) string { return onlyIf(l.MaxRSS > 0, percent(l.CPUSeconds, l.CoreSeconds)) }

func hostsOf(r *poollog.Record) string {
	if len(r.Hosts) == 1 {
		return table.Printable(r.Hosts[0])
	}
	return table.Printable(hostlist.Fold(r.Hosts))
}

func below(folder, path string) string {
	if folder == "" {
		return path
	}
	return strings.TrimPrefix(path, folder+string(filepath.Separator))
}

func causeOf(r *poollog.Record) string {
	if r.Cause == nil {
		return ""
	}
	cause := table.Printable(cmp.Or(r.Cause.Message, string(r.Cause.Kind)))
	if r.SetAside {
		return fmt.Sprintf("on a bad node: %s", cause)
	}
	return cause
}
