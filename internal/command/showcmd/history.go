package showcmd

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"tutti/internal/command/showcmd/chart"
	"tutti/internal/command/table"
	"tutti/internal/debug/profile"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/verdict"
)

// sideWidth is that of the bars beside a map, in the picture's units.
const sideWidth = 130

// measure is one of the things that a history records.
type measure struct {
	heading, sideHeading string
	overTime             func(profile.Row) []*float64
	// whole is a rank's value for all of the run, or nil.
	whole func(rank) *float64
	// top gives the end of the scale from the highest value.
	top    func(float64) float64
	format func(float64) string
	shades [chart.Levels]string
}

// measuresOf has shades that differ in lightness or lie between blue and orange, which colour-blind readers tell apart.
func measuresOf(seconds float64) []measure {
	return []measure{
		{
			heading: "Time in MPI", sideHeading: "whole run", format: share,
			overTime: func(r profile.Row) []*float64 { return r.MPIShare },
			whole:    func(r rank) *float64 { return r.MPIShare },
			top:      func(float64) float64 { return 1 },
			shades: [...]string{"#17558f", "#2f6fab", "#5590c3", "#84b1d6", "#b4cfe4", "#dcdcd8",
				"#f3d5ab", "#f0bb78", "#e89f4b", "#d9822b", "#bf6516"},
		},
		{
			heading: "CPU", sideHeading: "whole run", format: func(v float64) string { return percent(v, 100) },
			overTime: func(r profile.Row) []*float64 { return r.CPUPercent },
			whole:    func(r rank) *float64 { return meanCPUPercent(r, seconds) },
			top:      func(highest float64) float64 { return 100 * max(math.Ceil(highest/100-0.2), 1) },
			shades: [...]string{"#eef5ee", "#d9ebdb", "#c2e0c7", "#a9d3b3", "#8fc59f", "#75b68c",
				"#5ca57a", "#459469", "#328159", "#236e4b", "#175a3e"},
		},
		{
			heading: "Memory", sideHeading: "peak",
			format:   func(v float64) string { return cmp.Or(table.Size(int64(v)), "0") },
			overTime: func(r profile.Row) []*float64 { return r.RSS },
			whole:    peakMemory,
			top:      func(highest float64) float64 { return max(highest, 1) },
			shades: [...]string{"#f3f0f8", "#e4def1", "#d4cbe8", "#c3b6df", "#b1a1d4", "#9f8bc9",
				"#8d75bc", "#7b5fae", "#694a9e", "#57368b", "#452475"},
		},
	}
}

func meanCPUPercent(r rank, seconds float64) *float64 {
	if r.CPUSeconds == nil || seconds <= 0 {
		return nil
	}
	return new(100 * *r.CPUSeconds / seconds)
}

func peakMemory(r rank) *float64 {
	if r.MaxRSS == nil {
		return nil
	}
	return new(float64(*r.MaxRSS))
}

// rankMap is a chart.Map with its words, and with a bar beside each row.
type rankMap struct {
	Heading, SideHeading string
	Extremes             string
	Height, ViewHeight   float64
	Times, Ranks         []chart.Tick
	Cells                []mapCell
	// Scale has a Rect for each shade, from that of Low to that of High. SideHigh is the end of the bars' scale.
	Scale               []mapCell
	Low, High, SideHigh string
	Bars                []sideBar
}

type mapCell struct {
	chart.Rect
	Shade, Title string
}

// sideBar is as long as the mean of a row's ranks. Spread is a path from the least of them to the most.
type sideBar struct {
	chart.Rect
	Spread, Title string
}

// checkHistory keeps a report that has been edited from making a huge or endless page.
func checkHistory(h profile.History) error {
	const shortestStep, longestStep = 1e-3, 1e9
	damaged := errors.New("its history is damaged")
	hasTime := h.StepSeconds >= shortestStep && h.StepSeconds <= longestStep
	if !hasTime || len(h.Rows) == 0 || len(h.Rows) > profile.MaxRows {
		return damaged
	}

	steps, next := len(h.Rows[0].RSS), 0
	for _, row := range h.Rows {
		isEven := len(row.MPIShare) == steps && len(row.CPUPercent) == steps && len(row.RSS) == steps
		if !isEven || steps == 0 || steps > profile.MaxSteps || row.FirstRank < next || row.LastRank < row.FirstRank {
			return damaged
		}
		next = row.LastRank + 1
	}
	return nil
}

// mapsOf leaves out what was never measured.
func mapsOf(report verdict.Report) (maps []rankMap) {
	rows := report.History.Rows
	members := make([][]rank, len(rows))
	for _, r := range report.Ranks {
		holds := func(row profile.Row) bool { return row.FirstRank <= r.Rank && r.Rank <= row.LastRank }
		i := slices.IndexFunc(rows, holds)
		if i >= 0 && r.Job <= job.First {
			members[i] = append(members[i], r)
		}
	}

	for _, m := range measuresOf(runSeconds(report)) {
		drawn := m.draw(*report.History, members)
		if len(drawn.Cells) > 0 {
			maps = append(maps, drawn)
		}
	}
	return maps
}

func (m measure) draw(h profile.History, members [][]rank) rankMap {
	const margins, shadeWidth, shadeHeight = 52, 14, 10
	var values [][]*float64
	for _, row := range h.Rows {
		values = append(values, m.overTime(row))
	}
	top := m.top(highest(slices.Concat(values...)))
	c := chart.DrawMap(values, h.StepSeconds, top)

	drawn := rankMap{
		Heading: m.heading, SideHeading: m.sideHeading, Height: c.Height, ViewHeight: c.Height + margins,
		Times: c.Times, Ranks: rankLabels(h.Rows, c.RowHeight), Low: m.format(0), High: m.format(top),
	}
	for _, cell := range c.Cells {
		title := fmt.Sprintf("%s, %s to %s: %s", ranksOf(h.Rows[cell.Row]), wording.Seconds(cell.From),
			wording.Seconds(cell.To), m.format(cell.Mean))
		drawn.Cells = append(drawn.Cells, mapCell{cell.Rect, m.shades[cell.Level], title})
	}
	for level, shade := range m.shades {
		place := chart.Rect{X: float64(level * shadeWidth), W: shadeWidth, H: shadeHeight}
		drawn.Scale = append(drawn.Scale, mapCell{Rect: place, Shade: shade})
	}

	sideTop := m.top(0)
	all := m.ordered(slices.Concat(members...))
	if len(all) > 0 {
		drawn.Extremes, sideTop = m.extremes(all), m.top(*m.whole(all[len(all)-1]))
	}
	drawn.Bars, drawn.SideHigh = m.sideBars(members, c.RowHeight, sideTop), m.format(sideTop)
	return drawn
}

func highest(values []*float64) (most float64) {
	for _, value := range values {
		if value != nil {
			most = max(most, *value)
		}
	}
	return most
}

// ordered gives the ranks that have a value, from the lowest.
func (m measure) ordered(ranks []rank) []rank {
	ranks = slices.DeleteFunc(slices.Clone(ranks), func(r rank) bool { return m.whole(r) == nil })
	slices.SortStableFunc(ranks, func(a, b rank) int { return cmp.Compare(*m.whole(a), *m.whole(b)) })
	return ranks
}

// sideBars show the single rank that the mean of a row hides.
func (m measure) sideBars(members [][]rank, rowHeight, top float64) (bars []sideBar) {
	x := func(value float64) float64 { return math.Round(sideWidth * min(max(value/top, 0), 1)) }
	for row, ranks := range members {
		ranks = m.ordered(ranks)
		if len(ranks) == 0 {
			continue
		}
		sum := 0.0
		for _, r := range ranks {
			sum += *m.whole(r)
		}

		y, padding := rowHeight*float64(row), rowHeight/8
		bar := sideBar{
			Rect:  chart.Rect{Y: y + padding, W: x(sum / float64(len(ranks))), H: rowHeight - 2*padding},
			Title: m.extremes(ranks),
		}
		if len(ranks) > 1 {
			least, most := *m.whole(ranks[0]), *m.whole(ranks[len(ranks)-1])
			bar.Spread = fmt.Sprintf("M%v %vH%v", x(least)-0.5, y+rowHeight/2, x(most)+0.5)
		}
		bars = append(bars, bar)
	}
	return bars
}

func (m measure) extremes(ordered []rank) string {
	const maxHost = 16
	describe := func(r rank) string {
		host := table.CutBytes(table.Printable(r.Host), maxHost)
		return fmt.Sprintf("rank %d on %s, %s", r.Rank, host, m.format(*m.whole(r)))
	}

	if len(ordered) == 1 {
		return describe(ordered[0])
	}
	return fmt.Sprintf("lowest: %s; highest: %s", describe(ordered[0]), describe(ordered[len(ordered)-1]))
}

func ranksOf(row profile.Row) string {
	if row.FirstRank == row.LastRank {
		return fmt.Sprintf("rank %d", row.FirstRank)
	}
	return fmt.Sprintf("ranks %d-%d", row.FirstRank, row.LastRank)
}

// rankLabels names the first rank of as many rows as there is room for.
func rankLabels(rows []profile.Row, rowHeight float64) (labels []chart.Tick) {
	const lineHeight = 16
	for i := 0; i < len(rows); i += int(math.Ceil(lineHeight / rowHeight)) {
		labels = append(labels, chart.Tick{At: rowHeight * (float64(i) + 0.5), Label: strconv.Itoa(rows[i].FirstRank)})
	}
	return labels
}
