package linger

import (
	"path"
	"slices"
	"strings"
)

// leavesNoWork reports whether the last setsid of a command line has --fork, which asks for a daemon, or --wait, which
// leaves no child. Nothing in a process that has ended tells its flags.
func leavesNoWork(argv []string) bool {
	var words []string
	for _, argument := range argv {
		words = append(words, strings.Fields(lastCommand(argument))...)
	}

	for i, word := range slices.Backward(words) {
		if path.Base(word) == detacher {
			return forksOrWaits(words[i+1:])
		}
	}
	return false
}

// lastCommand takes an argument that may be a shell's text. A shell runs only that command in its own process.
func lastCommand(argument string) string {
	text := strings.NewReplacer("&&", ";", "||", ";", " & ", ";", "\n", ";").Replace(argument)
	text = strings.TrimRight(text, "; \t")
	return text[strings.LastIndexByte(text, ';')+1:]
}

func forksOrWaits(arguments []string) bool {
	for _, word := range arguments {
		switch {
		case word == "--ctty", word == "-c":
		case word == "--", !strings.HasPrefix(word, "-"):
			return false
		default: // It has no other flags that run a program.
			return true
		}
	}
	return false
}
