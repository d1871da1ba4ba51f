package node

import (
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/mpilib"
)

// These bound the look-ups on PATH for a shell, and for any other program, which may be given thousands of files.
const maxWords, maxArguments = 4096, 32

// wordsOf splits some shell text, and leaves out repeats and flags.
func wordsOf(text string) (words []string) {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|()=\"'`", r) }
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		if len(words) == maxWords {
			break
		}
		if !strings.HasPrefix(word, "-") && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}

// wrapperText gives a program's arguments, and for a shell the start of its script.
func wrapperText(o order) string {
	arguments := o.app.Argv[1:]
	if !isShell(o.found.program) {
		return strings.Join(arguments[:min(len(arguments), maxArguments)], " ")
	}

	script := scriptText(o.found.program.Path)
	if script == "" && len(arguments) > 0 {
		script = scriptText(o.locate(arguments[0]))
	}
	return strings.Join(arguments, " ") + " " + script
}

// locate gives the path of a file that the ranks would open by some name.
func (o order) locate(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return o.app.Dir + "/" + name
}

// librariesBehind lists those of the programs that a wrapper names. It is only a hint at what the wrapper will run.
func (n *Node) librariesBehind(o order) (libraries []mpilib.Library) {
	const maxPrograms = 64
	if o.found.program.Library != mpilib.Unknown {
		return nil
	}

	for _, word := range wordsOf(wrapperText(o)) {
		program, err := n.programNamed(o, word)
		if err == nil {
			libraries = append(libraries, program.Library)
		}
		if len(libraries) == maxPrograms {
			break
		}
	}
	return libraries
}

// runsInTurn reports whether a shell seems to run several commands. A library that shuts its PMI socket down does so
// for all who have it, so the next program then needs a connection of its own.
func runsInTurn(o order) bool {
	return isShell(o.found.program) && strings.ContainsAny(wrapperText(o), ";&\n")
}

// wrapperChoosesInterfaces looks in a wrapper's arguments, in its script, and in the text files that those name.
// A wrapper's own list of interfaces to include replaces tutti's, but one to exclude would collide with it.
func (n *Node) wrapperChoosesInterfaces(o order) bool {
	const maxFiles = 64
	if o.found.program.Library != mpilib.Unknown {
		return false
	}

	texts := []string{strings.Join(o.app.Argv, " ")}
	tried := map[string]bool{}
	for i := 0; i < len(texts); i++ {
		if mpilib.ChoosesInterfaces(texts[i]) {
			return true
		}
		for _, word := range wordsOf(texts[i]) {
			if tried[word] || len(tried) == maxWords || len(texts) > maxFiles {
				continue
			}
			tried[word] = true
			if text := n.textOf(o, word); text != "" {
				texts = append(texts, text)
			}
		}
	}
	return false
}

// textOf gives the start of the program or the file that a word names, or "" for a binary.
func (n *Node) textOf(o order, word string) string {
	program, err := n.programNamed(o, word)
	if err == nil {
		return scriptText(program.Path)
	}
	return scriptText(o.locate(word))
}

func (n *Node) programNamed(o order, word string) (mpilib.Program, error) {
	app := o.app
	app.Argv = []string{word}
	return n.programs.find(o.Spec, app)
}
