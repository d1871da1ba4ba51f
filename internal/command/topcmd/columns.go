package topcmd

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"tutti/internal/command/table"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/profile"
)

type (
	node = diagnosis.NodeLoad
	rank = diagnosis.RankLoad
)

func nodeTable(nodes []node) table.Table {
	host := func(n node) string { return table.Printable(n.Host) }
	return slices.Concat(
		table.Table{
			column(table.Column{Head: "NODE", Least: 12}, nodes, host),
			column(number("RANKS", 1), nodes, func(n node) string { return table.Count(n.Ranks) }),
		},
		usageColumns(nodes, func(n node) *profile.Live { return n.Live }),
		table.Table{column(number("NOTES", 2), nodes, func(n node) string { return table.Count(n.Outliers) })},
	)
}

func rankTable(ranks []rank) table.Table {
	host := func(r rank) string { return table.Printable(r.Host) }
	note := func(r rank) string { return table.Printable(r.Note) }
	return slices.Concat(
		table.Table{
			column(table.Column{Head: "JOB"}, ranks, func(r rank) string { return table.Printable(r.Job) }),
			column(number("RANK", 0), ranks, func(r rank) string { return strconv.Itoa(r.Rank) }),
			column(table.Column{Head: "NODE", Least: 8, Spare: 2}, ranks, host),
			column(number("PID", 9), ranks, func(r rank) string { return table.Count(r.PID) }),
		},
		usageColumns(ranks, func(r rank) *profile.Live { return r.Live }),
		table.Table{column(table.Column{Head: "NOTE", Spare: 1}, ranks, note)},
	)
}

func usageColumns[Row any](rows []Row, liveOf func(Row) *profile.Live) table.Table {
	measured := func(c table.Column, cell func(profile.Live) string) table.Column {
		return column(c, rows, func(row Row) string {
			live := liveOf(row)
			if live == nil {
				return ""
			}
			return cell(*live)
		})
	}

	return table.Table{
		measured(number("CPU", 0), func(l profile.Live) string { return percent(l.CPUPercent) }),
		measured(number("WAIT", 7), func(l profile.Live) string { return percent(l.DelayPercent) }),
		measured(number("MPI", 3), mpiShare),
		measured(number("MEM", 4), func(l profile.Live) string { return table.Size(l.RSS) }),
		measured(number("TREND", 5), trend),
		measured(number("BUSY", 6), busyThreads),
		measured(number("THREADS", 8), func(l profile.Live) string { return table.Count(l.Threads) }),
	}
}

func number(head string, spare int) table.Column {
	return table.Column{Head: head, Number: true, Spare: spare}
}

func column[Row any](c table.Column, rows []Row, cell func(Row) string) table.Column {
	for _, row := range rows {
		c.Cells = append(c.Cells, cell(row))
	}
	return c
}

func percent(amount float64) string { return fmt.Sprintf("%.0f%%", amount) }

func mpiShare(l profile.Live) string {
	if l.MPIShare == nil {
		return ""
	}
	return percent(100 * *l.MPIShare)
}

func trend(l profile.Live) string {
	const noise = 10 << 10
	pace := table.Size(int64(math.Abs(l.RSSTrend))) + "/s"
	switch {
	case l.RSSTrend >= noise:
		return "+" + pace
	case l.RSSTrend <= -noise:
		return "-" + pace
	}
	return "0"
}

// busyThreads sets them against a rank's CPUs. Those of a node's ranks may overlap, and so have no sum.
func busyThreads(l profile.Live) string {
	if l.CPUs == 0 {
		return strconv.Itoa(l.BusyThreads)
	}
	return fmt.Sprintf("%d/%d", l.BusyThreads, l.CPUs)
}
