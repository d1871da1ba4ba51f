package help

import (
	"fmt"
	"strings"

	"tutti/internal/cli"
)

// Manual returns the manual page, in roff.
func Manual() string {
	var page strings.Builder
	fmt.Fprintf(&page, `.TH TUTTI 1 "" "tutti %s"
.SH NAME
tutti \- start a parallel job, whichever MPI built the program
.SH SYNOPSIS
.nf
%s.fi
.SH DESCRIPTION
%s
.PP
%s
`, cli.Release, roff(synopsis), roff(summary), roff(flagRules))

	page.WriteString(".SH OPTIONS\n")
	for _, t := range texts().Launch {
		page.WriteString(".SS " + roff(t.Title) + "\n" + t.section())
	}
	page.WriteString(".SH COMMANDS\n")
	for _, t := range texts().Command {
		page.WriteString(".SS " + roff(t.usage()) + "\n" + t.section())
	}
	for _, t := range texts().Reference {
		page.WriteString(".SH " + strings.ToUpper(t.Title) + "\n" + t.section())
	}
	return page.String() + ".SH SEE ALSO\nThe guides in /usr/share/doc/tutti/, of which start.md is the first.\n"
}

func (t topic) section() (text string) {
	if t.About != "" {
		text = strings.ReplaceAll(roff(t.About), "\n\n", "\n.PP\n") + "\n"
	}
	for _, e := range append(t.entries(), t.Examples...) {
		text += ".TP\n\\fB" + roff(e.Head) + "\\fR\n\\&" + roff(e.Text) + "\n"
	}
	return text
}

func roff(text string) string {
	return strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "~", `\(ti`).Replace(text)
}
