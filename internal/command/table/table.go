// Package table lays out columns of printable text: whole for a pipe, or fitted to a terminal.
package table

import (
	"bufio"
	"cmp"
	"slices"
	"strings"
)

const (
	gap = "  "
	// maxPadding keeps one huge cell from widening every row of a whole table.
	maxPadding = 100
	// Missing stands for an empty cell, so that a row can be split at its spaces.
	Missing = "-"
)

// Column has a cell for each row.
type Column struct {
	Head  string
	Cells []string
	// Number aligns the column to the right.
	Number bool
	// Least is the width to which the cells may be cut, or 0 if they may not.
	Least int
	// Spare orders the columns that a narrow terminal goes without, the highest first. One with 0 always stays.
	Spare int
	// Below marks long texts that few rows have. A terminal shows them under their rows.
	Below bool
}

// Table is a list of columns of one length.
type Table []Column

// Filled leaves out the columns that have nothing to say.
func (t Table) Filled() Table {
	isFilled := func(cell string) bool { return cell != "" }
	return slices.DeleteFunc(slices.Clone(t), func(c Column) bool { return !slices.ContainsFunc(c.Cells, isFilled) })
}

// sized is a column with the width that it gets.
type sized struct {
	Column
	width int
}

func (t Table) sized() (columns []sized) {
	for _, c := range t {
		widest := Width(c.Head)
		for _, cell := range c.Cells {
			widest = max(widest, Width(cell))
		}
		columns = append(columns, sized{c, widest})
	}
	return columns
}

// least is the width below which the column cannot be read.
func (c sized) least() int {
	if c.Least == 0 {
		return c.width
	}
	return min(c.width, max(c.Least, Width(c.Head)))
}

// Write prints every cell whole, with one line for each row.
func (t Table) Write(out *bufio.Writer) {
	columns := t.sized()
	for i := range columns {
		columns[i].width = min(columns[i].width, maxPadding)
	}

	writeRow(out, columns, func(c sized) string { return c.Head })
	for row := range t.rows() {
		writeRow(out, columns, func(c sized) string { return cmp.Or(c.Cells[row], Missing) })
	}
}

// WriteFitted prints no line that is wider than a terminal, if that holds the columns that always stay. It returns the
// heads of those that it has left out.
func (t Table) WriteFitted(out *bufio.Writer, width int) (omitted []string) {
	beside := slices.DeleteFunc(slices.Clone(t), func(c Column) bool { return c.Below })
	columns, omitted := choose(beside.sized(), width)
	narrow(columns, width)

	const indent = "      "
	writeRow(out, columns, func(c sized) string { return c.Head })
	for row := range t.rows() {
		writeRow(out, columns, func(c sized) string { return Cut(cmp.Or(c.Cells[row], Missing), c.width) })
		for _, c := range t {
			if c.Below && c.Cells[row] != "" {
				_, _ = out.WriteString(indent + Cut(c.Cells[row], width-len(indent)) + "\n") // Flush reports errors
			}
		}
	}
	return omitted
}

func (t Table) rows() int {
	if len(t) == 0 {
		return 0
	}
	return len(t[0].Cells)
}

// choose takes each column for which the more important ones have left room.
func choose(all []sized, width int) (chosen []sized, omitted []string) {
	bySpare := func(a, b sized) int { return cmp.Compare(a.Spare, b.Spare) }
	fits, room := map[string]bool{}, width+len(gap)
	for _, c := range slices.SortedStableFunc(slices.Values(all), bySpare) {
		needed := c.least() + len(gap)
		if c.Spare == 0 || needed <= room {
			fits[c.Head] = true
			room -= needed
		}
	}

	for _, c := range all {
		if fits[c.Head] {
			chosen = append(chosen, c)
		} else {
			omitted = append(omitted, c.Head)
		}
	}
	return chosen, omitted
}

// narrow shares the room that is left among the columns that can be cut, in turns.
func narrow(columns []sized, width int) {
	wanted, room := make([]int, len(columns)), width+len(gap)
	for i, c := range columns {
		wanted[i], columns[i].width = c.width, c.least()
		room -= c.least() + len(gap)
	}

	for grown := true; grown; {
		grown = false
		for i := range columns {
			if room > 0 && columns[i].width < wanted[i] {
				columns[i].width++
				room--
				grown = true
			}
		}
	}

	for i, c := range columns {
		if room < 0 && c.Least > 0 { // even the columns that always stay are too wide
			columns[i].width = max(c.width+room, Width(c.Head))
			room += c.width - columns[i].width
		}
	}
}

func writeRow(out *bufio.Writer, columns []sized, cellOf func(sized) string) {
	line := out.AvailableBuffer()
	for i, c := range columns {
		cell := cellOf(c)
		padding := strings.Repeat(" ", max(c.width-Width(cell), 0))
		if i > 0 {
			line = append(line, gap...)
		}

		if c.Number {
			line = append(line, padding...)
		}
		line = append(line, cell...)
		if !c.Number && i < len(columns)-1 {
			line = append(line, padding...)
		}
	}
	if len(columns) > 0 {
		_, _ = out.Write(append(line, '\n')) // Flush reports errors
	}
}
