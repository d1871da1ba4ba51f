package showcmd

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"slices"
	"strings"

	"tutti/internal/command/table"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
)

//go:embed *.html
var templates embed.FS

// These limits and the picture's keep a page below 5 MB. A byte of text takes up to five once it is escaped.
const (
	maxRows      = 2000
	maxTableSize = 2_400_000
	maxLongCell  = 400
	maxCell      = 120
	escapedSize  = 5
	// cellMarkup is the size of the tags around a cell.
	cellMarkup = 40
)

// page is what the template shows. It holds only plain text and numbers, so all of it is escaped.
type page struct {
	File, Period string
	Figures      []figure
	Picture      *picture
	Causes       []causeRow
	Notes        []string
	Heads        []cell
	Rows         []row
}

type figure struct{ Name, Value, Class string }

type causeRow struct {
	Count                 int
	Cause, Example, Lines string
}

type cell struct{ Text, Class string }

type row struct {
	Number                int
	Class, Command, Cause string
	Cells                 []cell
}

// renderPage lists some of a study's lines, and draws all its attempts.
func renderPage(file string, s study, lines []*line) ([]byte, error) {
	p := page{File: table.Printable(file), Period: periodOf(s), Figures: figuresOf(s), Causes: causeRowsOf(s)}
	listed := p.list(s, lines)
	p.Picture = pictureOf(s, listed)
	return fill("page.html", p)
}

func fill[Page page | launchPage](name string, p Page) ([]byte, error) {
	form, err := template.ParseFS(templates, name, "top.html")
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = form.Execute(&text, p)
	return text.Bytes(), err
}

func periodOf(s study) string {
	if len(s.runs) == 0 {
		return sentence(s.tally())
	}
	const layout = "2 Jan 2006 15:04:05"
	began, ended := s.runs[0].began, s.runs[len(s.runs)-1].ended
	return fmt.Sprintf("%s and %s, in %s of the pool from %s to %s.", wording.Count(len(s.lines), "line"),
		wording.Count(s.effort().attempts, "attempt"), wording.Count(len(s.runs), "run"),
		began.Format(layout), ended.In(began.Location()).Format(layout+" -07:00"))
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }

func figuresOf(s study) (figures []figure) {
	for _, outcome := range outcomes {
		if s.counts[outcome] > 0 {
			figures = append(figures, figure{string(outcome), table.Count(s.counts[outcome]), classes[kindOf(outcome)]})
		}
	}
	if len(s.lines) == 0 {
		return nil
	}

	e := s.effort()
	figures = append(figures,
		figure{Name: "time in the pool", Value: wording.Seconds(e.seconds)},
		figure{Name: "longest attempt", Value: wording.Seconds(e.longest)})
	if e.capacity > 0 {
		figures = append(figures,
			figure{Name: "core time", Value: coreTime(e.coreSeconds)},
			figure{Name: "cores busy", Value: percent(e.coreSeconds, e.capacity)})
	}
	return figures
}

// coreTime gives large amounts in hours, as a site's accounts do.
func coreTime(seconds float64) string {
	const hour = 3600
	if seconds < 10*hour {
		return wording.Seconds(seconds)
	}
	return fmt.Sprintf("%.0fh", seconds/hour)
}

func causeRowsOf(s study) (rows []causeRow) {
	const maxNamed = 24
	for _, group := range s.causes {
		named := group.Lines[:min(len(group.Lines), maxNamed)]
		lines := strings.ReplaceAll(topo.Ranges(slices.Values(slices.Compact(slices.Clone(named)))), ",", ", ")
		if len(named) < len(group.Lines) {
			lines += fmt.Sprintf(" and %d more", len(group.Lines)-len(named))
		}

		example := fmt.Sprintf("line %d: %s", group.Example.Line, table.Printable(group.Example.Message))
		rows = append(rows, causeRow{
			Count: len(group.Lines), Lines: lines,
			Cause: table.CutBytes(group.Title(), maxCell), Example: table.CutBytes(example, maxLongCell),
		})
	}
	if s.otherCauses > 0 {
		rows = append(rows, causeRow{Count: s.otherCauses, Cause: "failed for other causes"})
	}
	return rows
}

// list fills the table, with the failures first, and returns the lines for which it had room.
func (p *page) list(s study, lines []*line) []*line {
	listed := slices.Clone(lines)
	slices.SortStableFunc(listed, func(a, b *line) int { return cmp.Compare(kindOf(a.Outcome()), kindOf(b.Outcome())) })
	listed = listed[:min(len(listed), maxRows)]

	here := ""
	if len(listed) > 0 && !hasSeveralDirs(s.lines) {
		here = listed[0].Dir
	}
	columns := tabulate(fieldsOf(s, here), listed)
	for _, c := range columns {
		if c.Head != commandHead && c.Head != causeHead {
			p.Heads = append(p.Heads, cell{c.Head, classOf(c)})
		}
	}

	room := maxTableSize
	for i, l := range listed {
		r := rowOf(columns, i, l)
		room -= r.size()
		if room < 0 {
			break
		}
		p.Rows = append(p.Rows, r)
	}

	p.Notes = tableNotes(s, lines, len(p.Rows), here)
	return listed[:len(p.Rows)]
}

func classOf(c table.Column) string {
	switch {
	case c.Number:
		return "number"
	case c.Head == outcomeHead:
		return "outcome"
	}
	return "text"
}

func rowOf(columns table.Table, index int, l *line) row {
	r := row{Number: index + 1, Class: classes[kindOf(l.Outcome())]}
	for _, c := range columns {
		switch text := c.Cells[index]; c.Head {
		case commandHead:
			r.Command = table.CutBytes(text, maxLongCell)
		case causeHead:
			r.Cause = table.CutBytes(text, maxLongCell)
		default:
			r.Cells = append(r.Cells, cell{table.CutBytes(text, maxCell), classOf(c)})
		}
	}
	return r
}

// size is no less than the row takes in the page.
func (r row) size() (bytes int) {
	for _, c := range append([]cell{{Text: r.Command}, {Text: r.Cause}}, r.Cells...) {
		bytes += cellMarkup + escapedSize*len(c.Text)
	}
	return bytes + cellMarkup
}

func tableNotes(s study, lines []*line, rows int, here string) (notes []string) {
	if len(lines) < len(s.lines) {
		notes = append(notes, "Lines that succeeded are not listed.")
	}
	if rows < len(lines) {
		rest := "all succeeded"
		if unsuccessful := len(withoutSuccesses(lines)); unsuccessful > rows {
			rest = fmt.Sprintf("%d did not succeed", unsuccessful-rows)
		}
		const form = "Only %d of %d lines are listed, the failures first. Of the %d that are left out, %s. " +
			"The command tutti show prints them all."
		notes = append(notes, fmt.Sprintf(form, rows, len(lines), len(lines)-rows, rest))
	}
	if s.caveat() != "" {
		notes = append(notes, sentence(s.caveat()))
	}
	if here != "" {
		notes = append(notes, fmt.Sprintf("The pool ran in %s.", table.CutBytes(table.Printable(here), maxLongCell)))
	}
	return notes
}
