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

// wrapper is a program that may run the real one. What its text names is only a hint at what it will do.
type wrapper struct {
	order
	programs *programs
}

// text gives its arguments, and for a shell the start of its script.
func (w wrapper) text() string {
	arguments := w.app.Argv[1:]
	if !isShell(w.found.program) {
		return strings.Join(arguments[:min(len(arguments), maxArguments)], " ")
	}

	script := scriptText(w.found.program.Path)
	if script == "" && len(arguments) > 0 {
		script = scriptText(w.locate(arguments[0]))
	}
	return strings.Join(arguments, " ") + " " + script
}

// locate gives the path of a file that the ranks would open by some name.
func (w wrapper) locate(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return w.app.Dir + "/" + name
}

// libraries lists those of the programs that it names.
func (w wrapper) libraries() (libraries []mpilib.Library) {
	const maxPrograms = 64
	if w.found.program.Library != mpilib.Unknown {
		return nil
	}

	for _, word := range wordsOf(w.text()) {
		program, err := w.programNamed(word)
		if err == nil {
			libraries = append(libraries, program.Library)
		}
		if len(libraries) == maxPrograms {
			break
		}
	}
	return libraries
}

// choosesInterfaces looks in a wrapper's arguments, in its script, and in the text files that those name.
// A wrapper's own list of interfaces to include replaces tutti's, but one to exclude would collide with it.
func (w wrapper) choosesInterfaces() bool {
	const maxFiles = 64
	if w.found.program.Library != mpilib.Unknown {
		return false
	}

	texts := []string{strings.Join(w.app.Argv, " ")}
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
			if text := w.textOf(word); text != "" {
				texts = append(texts, text)
			}
		}
	}
	return false
}

// textOf gives the start of the program or the file that a word names, or "" for a binary.
func (w wrapper) textOf(word string) string {
	program, err := w.programNamed(word)
	if err == nil {
		return scriptText(program.Path)
	}
	return scriptText(w.locate(word))
}

func (w wrapper) programNamed(word string) (mpilib.Program, error) {
	app := w.app
	app.Argv = []string{word}
	return w.programs.find(w.Spec, app)
}
