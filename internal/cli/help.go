package cli

import (
	"fmt"
	"strings"
)

// Release is tutti's version.
const Release = "0.1.0"

const helpWidth = 80

// HelpText returns what --help prints.
func HelpText() string {
	var text strings.Builder
	text.WriteString("usage: tutti [flags] program [args] [: [flags] program [args]]...\n\n" +
		"Starts a parallel job, whichever MPI built the program.\n")
	for _, g := range groups() {
		fmt.Fprintf(&text, "\n%s:\n", g.title)
		for _, o := range g.options {
			text.WriteString(wrap(o.usage(), "  ") + wrap(o.help, "        "))
		}
	}
	text.WriteString("\n" + wrap("Flags take one dash or two. A long flag can also be set in the environment: "+
		"--grace 30 is TUTTI_GRACE=30.", ""))
	return text.String()
}

func (o *option) usage() string {
	return strings.TrimSpace(strings.Join(o.spellings(), ", ") + " " + o.value)
}

// wrap fills lines of the help's width.
func wrap(text, indent string) string {
	var lines strings.Builder
	line := ""
	for word := range strings.FieldsSeq(text) {
		if line != "" && len(indent)+len(line)+len(word) >= helpWidth {
			lines.WriteString(indent + line + "\n")
			line = ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	return lines.String() + indent + line + "\n"
}
