package topcmd

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"
	"time"

	"tutti/internal/command/statuscmd"
	"tutti/internal/command/table"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/job/wording"
)

// render gives printable lines that fit a screen. Jobs share its rows, and each takes what the earlier have left.
func render(answers []diagnosis.Overview, columns, rows int) (lines []string) {
	if len(answers) == 0 {
		return []string{statuscmd.NoJobs}
	}

	const leastForEach = 3
	shown := answers[:min(len(answers), max((rows-1)/leastForEach, 1))]
	var last []string
	if len(shown) < len(answers) {
		last = []string{fmt.Sprintf("and %d more; tutti top ID shows one", len(answers)-len(shown))}
	}

	for i, answer := range shown {
		if i > 0 {
			lines = append(lines, "")
		}
		later := len(shown) - i - 1
		room := (rows - len(last) - len(lines) - later) / (later + 1)
		lines = append(lines, section(answer, columns, room)...)
	}

	lines = append(lines, last...)
	for i, line := range lines {
		lines[i] = fit(line, columns)
	}
	return lines[:min(len(lines), rows)]
}

func fit(line string, columns int) string {
	if columns < len("...") {
		return ""
	}
	return table.Cut(strings.TrimRight(line, " "), columns)
}

func section(answer diagnosis.Overview, columns, rows int) []string {
	lines, load := []string{heading(answer)}, answer.Load
	if load == nil || load.Total.Ranks == 0 {
		_, rest, _ := strings.Cut(answer.Text, "\n")
		reason, _, _ := strings.Cut(rest, "\n")
		return append(lines, table.Printable(reason))
	}
	lines = append(lines, totals(*load))

	// Each table takes an empty line and its heads. Nodes get up to a third of the rest, and all that ranks leave.
	const overhead = 2
	notes := notesOf(*load)
	room := rows - len(lines) - len(notes) - 2*overhead
	if room < 2 {
		lines = append(lines, notes...)
		return lines[:min(len(lines), max(rows, 1))]
	}
	nodes := min(len(load.Nodes), max(room/3, room-len(load.Ranks), 1))
	ranks := min(len(load.Ranks), room-nodes)

	lines = append(lines, notes...)
	lines = append(lines, fitted(nodeTable, load.Nodes[:nodes], load.NodeCount, "node", columns)...)
	return append(lines, fitted(rankTable, load.Ranks[:ranks], load.Total.Ranks, "rank", columns)...)
}

func heading(answer diagnosis.Overview) string {
	if answer.Pool != nil || answer.State != diagnosis.Running {
		first, _, _ := strings.Cut(answer.Text, "\n")
		return table.Printable(first)
	}
	age := time.Duration(answer.Seconds * float64(time.Second)).Round(time.Second)
	return fmt.Sprintf("%s, for %v: %s", nameOf(answer), age, wording.CommandLine(answer.Command))
}

func nameOf(answer diagnosis.Overview) string {
	if answer.Kind == diagnosis.OfPool {
		return fmt.Sprintf("pool %d", answer.PID)
	}
	return "job " + table.Printable(answer.Name())
}

func totals(load diagnosis.Load) string {
	text := wording.Count(load.Total.Ranks, "rank") + " on " + wording.Count(load.NodeCount, "node")
	live := load.Total.Live
	if live == nil {
		return text + ", not measured yet"
	}

	text += fmt.Sprintf(": %s CPU each, %s of memory", percent(live.CPUPercent), cmp.Or(table.Size(live.RSS), "0"))
	if live.MPIShare == nil {
		return text + ", time in MPI not known"
	}
	return fmt.Sprintf("%s, %s in MPI", text, percent(100**live.MPIShare))
}

// notesOf gives one line, or none. It counts the notes that the table of ranks has no room for too.
func notesOf(load diagnosis.Load) []string {
	const most = 3
	var parts []string
	for _, n := range load.Notes[:min(len(load.Notes), most)] {
		parts = append(parts, fmt.Sprintf("%s: %s", table.Printable(n.Note), wording.Count(n.Ranks, "rank")))
	}
	if len(parts) == 0 {
		return nil
	}
	return []string{strings.Join(parts, "; ")}
}

// fitted begins with an empty line. If there are more rows in all, the last of several gives way to their count.
func fitted[Row any](tabulate func([]Row) table.Table, rows []Row, all int, noun string, columns int) []string {
	var more []string
	if len(rows) < all && len(rows) > 1 {
		rows = rows[:len(rows)-1]
		more = []string{"and " + wording.Count(all-len(rows), "more "+noun)}
	}

	var text strings.Builder
	out := bufio.NewWriter(&text)
	tabulate(rows).Filled().WriteFitted(out, columns)
	_ = out.Flush() // A Builder does not fail.
	return append(strings.Split("\n"+strings.TrimSuffix(text.String(), "\n"), "\n"), more...)
}

// farewell is for the last answers that there were. A batch job may go on without them.
func farewell(target diagnosis.Target, last []diagnosis.Overview) string {
	switch answer := last[0]; {
	case len(last) == 1 && answer.Relayed:
		return nameOf(answer) + " has ended or restarted; its launcher is on " + table.Printable(answer.Host)
	case target.Number > 0:
		return "job " + target.As(diagnosis.PIDOrBatchJob).String() + " has ended"
	case len(last) > 1:
		return "these jobs have ended"
	case answer.Kind == diagnosis.OfLaunch && answer.Job != "" && answer.Number == 0:
		return "the launch in " + nameOf(answer) + " has ended"
	default:
		return nameOf(answer) + " has ended"
	}
}
