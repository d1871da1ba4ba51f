package showcmd

import (
	"bufio"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"tutti/internal/command/table"
	"tutti/internal/job/wording"
)

// screen is stdout. An error in writing to it comes out of Flush.
type screen struct {
	*bufio.Writer
	// width is 0 unless it is a terminal.
	width int
}

// say prints a printable sentence, which a terminal gets in lines that fit.
func (s screen) say(indent, text string) {
	if s.width == 0 {
		_, _ = s.WriteString(indent + text + "\n")
		return
	}
	for line := range strings.Lines(wording.Wrap(text, indent, indent+"  ", s.width)) {
		_, _ = s.WriteString(table.Cut(strings.TrimSuffix(line, "\n"), s.width) + "\n")
	}
}

// print ends a table with an empty line, unless it has no rows.
func (s screen) print(t table.Table) {
	if len(t) == 0 {
		return
	}

	if s.width == 0 {
		t.Write(s.Writer)
	} else if omitted := t.WriteFitted(s.Writer, s.width); len(omitted) > 0 {
		s.say("", fmt.Sprintf("(a wider terminal or a pipe also gets %s)", strings.Join(omitted, ", ")))
	}
	_ = s.WriteByte('\n')
}

func printStudy(out screen, s study, lines []*line) {
	here, _ := unix.Getwd() // without it, paths stay whole
	out.print(tabulate(fieldsOf(s, here), lines))

	out.say("", s.tally())
	for _, group := range s.causes {
		out.say("  ", group.String())
	}
	if s.otherCauses > 0 {
		out.say("  ", fmt.Sprintf("%d failed for other causes", s.otherCauses))
	}
	if s.caveat() != "" {
		out.say("", s.caveat())
	}
	if len(s.lines) > 0 {
		out.say("", s.effort().String())
	}
}
