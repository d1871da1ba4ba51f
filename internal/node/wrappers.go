package node

import (
	"slices"
	"strings"

	"tutti/internal/job"
)

// maxWords bounds the look-ups on PATH, since a program may be given thousands of files.
const maxWords = 32

// mayRunOpenMPI decides only whether stdout is a terminal, as it is under Open MPI's own launcher. For a wrapper it
// goes by the name under which tutti was called, and by the programs that the command line names.
func (p *programs) mayRunOpenMPI(o order, settings job.Settings) bool {
	if !o.found.program.MayBeWrapper() {
		return o.found.program.Library.IsOpenMPI()
	}
	if settings.OpenMPIName {
		return true
	}

	return slices.ContainsFunc(wordsOf(o.app.Argv[1:]), func(word string) bool {
		app := o.app
		app.Argv = []string{word}
		program, err := p.find(o.Spec, app)
		return err == nil && program.Library.IsOpenMPI()
	})
}

// wordsOf splits arguments as a shell would split a command, and leaves out repeats and flags.
func wordsOf(arguments []string) (words []string) {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|()=\"'`", r) }
	for word := range strings.FieldsFuncSeq(strings.Join(arguments, " "), isSeparator) {
		if len(words) == maxWords {
			break
		}
		if !strings.HasPrefix(word, "-") && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}
