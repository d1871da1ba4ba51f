// Package bootstrap talks a node's /bin/sh into running tutti.
//
// The parent sends one-line scripts on the shell's stdin, and the node answers with reports: lines of the form
// "MARK NODE WORD TEXT". Anything else that it prints is noise. The parent sends nothing while a node could be reading
// something else, so sh never reads too far.
package bootstrap

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
)

const mark = "@@tutti@@"

// The words of reports.
const (
	SaysShell   = "shell"   // sh is waiting for its first script
	SaysNoStdin = "nostdin" // it has found the end of its stdin instead
	SaysEcho    = "echo"    // it is waiting for bytes to send back
	SaysMissing = "missing" // this tutti is not at the same path; the text is the node's uname
	SaysSend    = "send"    // nor is it in the cache
	SaysError   = "error"
	SaysAgent   = "agent"  // the agent runs; the text is its addresses, if it listens
	SaysFate    = "fate"   // how the agent or its keeper died
	SaysSecret  = "secret" // from the parent
)

// AnyNode is the name of a node that is alone on its stream.
const AnyNode = "-"

// Report is one line of the dialogue.
type Report struct{ Node, Word, Text string }

// String starts on a fresh line, since noise may have left one unfinished.
func (r Report) String() string { return fmt.Sprintf("\n%s %s %s %s\n", mark, r.Node, r.Word, r.Text) }

// ParseReport is false for a line of noise.
func ParseReport(line string) (Report, bool) {
	_, rest, found := strings.Cut(line, mark+" ")
	fields := append(strings.SplitN(strings.TrimRight(rest, "\r\n"), " ", 3), "", "")
	return Report{fields[0], fields[1], fields[2]}, found
}

// Next skips noise of any length.
func Next(from *bufio.Reader) (Report, error) {
	for {
		line, err := from.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return Report{}, err
		}
		if r, found := ParseReport(string(line)); found && err == nil {
			return r, nil
		}
	}
}

// FateIn returns the first thing that some lines say of the end of a node's keeper or agent, or "".
func FateIn(lines []string, node string) string {
	for _, line := range lines {
		r, found := ParseReport(line)
		if found && r.Word == SaysFate && (node == AnyNode || node == r.Node) {
			return r.Text
		}
	}
	return ""
}

// SplitFate parts all that one keeper has written into its first fate, and the lines that are no reports.
func SplitFate(text string) (fate, rest string) {
	var lines []string
	var others strings.Builder
	for line := range strings.Lines(text) {
		lines = append(lines, line)
		if !strings.Contains(line, mark) && line != "\n" {
			others.WriteString(line)
		}
	}
	return FateIn(lines, AnyNode), others.String()
}
