package cli

import (
	"path/filepath"
	"regexp"
	"strings"

	"tutti/internal/job"
)

// shellWord leaves out all syntax within which an operator could be something else, such as $(...) and [[...]].
const shellWord = `(?:[^\s|&;<>()\x60'"\\$#{}\[\]]|'[^']*'|"(?:[^"\x60\\$]|\$\w|\$\{\w+\})*"|\\.|\$\w|\$\{\w+\})+`

// shellToken has an operator between commands, or a word with any redirection before it.
var shellToken = regexp.MustCompile(`^[ \t]*(?:(&&|\|)|(\d?(?:>>|>&|<&|>|<))?[ \t]*(` + shellWord + `))`)

// plainCommand is a shell's pipeline of simple commands.
type plainCommand struct {
	// words are those of its first command, as they are written.
	words []string
	piped bool
	// emptied has the word after each >.
	emptied []string
}

// plainCommands reads pipelines that are joined by &&. It gives none for a text with any other syntax.
func plainCommands(text string) []plainCommand {
	commands := []plainCommand{{}}
	for rest := strings.TrimSpace(text); rest != ""; {
		token := shellToken.FindStringSubmatch(rest)
		if token == nil {
			return nil
		}
		rest = rest[len(token[0]):]

		last := &commands[len(commands)-1]
		joint, redirection, word := token[1], strings.TrimLeft(token[2], "0123456789"), token[3]
		switch {
		case joint == "&&":
			commands = append(commands, plainCommand{})
		case joint == "|" && strings.HasPrefix(rest, "|"):
			return nil
		case joint == "|":
			last.piped = true
		case redirection == ">":
			last.emptied = append(last.emptied, word)
		case redirection == "" && !last.piped:
			last.words = append(last.words, word)
		}
	}
	return commands
}

// literal gives a word's value, or "" if only the shell can know that.
func literal(word string) string {
	words, syntax, err := scanWords(word)
	isPathInZsh := strings.HasPrefix(word, "=")
	if err != nil || syntax.expands || isPathInZsh || len(words) != 1 {
		return ""
	}
	return words[0]
}

// dirAfter gives the shell's directory once the command has succeeded, or "" if that is not certain.
func (c plainCommand) dirAfter(dir string, env job.Env) string {
	if len(c.words) == 0 || c.piped {
		return ""
	}

	name := literal(c.words[0])
	isProgram := strings.Contains(name, "/") && !strings.Contains(name, "=") || isLauncher(name) || name == "mkdir"
	if isProgram {
		return dir
	}
	if name != "cd" || len(c.words) != 2 || env.Has("CDPATH") {
		return ""
	}

	// Where .. leads depends on the links that the shell has followed.
	to := literal(c.words[1])
	if to == "" || strings.ContainsAny(to[:1], "-+") || strings.Contains(to, "..") {
		return ""
	}
	return pathFrom(dir, to)
}

func pathFrom(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// redirectedFiles lists the files that a shell command is certain to empty for its last output. An earlier command's
// may be a scratch file that a later one removes.
func redirectedFiles(text, dir string, env job.Env) (paths []string) {
	commands := plainCommands(text)
	if commands == nil {
		return nil
	}

	last := len(commands) - 1
	for _, command := range commands[:last] {
		dir = command.dirAfter(dir, env)
		if dir == "" {
			return nil
		}
	}

	for _, word := range commands[last].emptied {
		name := literal(word)
		path := pathFrom(dir, name)
		if name != "" && !kernelPath.MatchString(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// kernelPath matches what holds no output, though it may look like a file.
var kernelPath = regexp.MustCompile(`^/(dev|proc|sys)/`)
