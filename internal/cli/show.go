package cli

import (
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// Show is a parsed `tutti show`.
type Show struct {
	// File is a pool's log or a report, and - for stdin.
	File string
	// HTML names the page to write, if one is wanted.
	HTML               string
	Failed, JSON, Help bool
}

// ParseShow reads the arguments that follow the word show. Flags may stand before or after the file.
func ParseShow(args []string) (s Show, err error) {
	var files []string
	for len(args) > 0 && err == nil {
		switch word := args[0]; {
		case word == "--":
			files, args = append(files, args[1:]...), nil
		case word == "-" || !strings.HasPrefix(word, "-"):
			files, args = append(files, word), args[1:]
		default:
			args, err = s.takeFlag(word, args[1:])
		}
	}

	switch {
	case err != nil || s.Help:
		return s, err
	case len(files) == 0:
		return s, showUsageError("`tutti show` needs a pool's log or a report")
	case len(files) > 1:
		return s, showUsageError("`tutti show` takes one file, and %s is a second", wording.Show(files[1]))
	case s.JSON && s.HTML != "":
		return s, job.Errorf("--json and --html do not go together").Advise("run tutti show once for each")
	}
	s.File = files[0]
	return s, nil
}

// takeFlag returns the words that are left.
func (s *Show) takeFlag(flag string, rest []string) ([]string, error) {
	name := strings.TrimPrefix(flag[1:], "-")
	switch {
	case name == "failed":
		s.Failed = true
	case name == "json":
		s.JSON = true
	case name == "help", name == "h":
		s.Help = true
	case name == "html", strings.HasPrefix(name, "html="):
		_, s.HTML, _ = strings.Cut(name, "=")
		if name == "html" && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
			s.HTML, rest = rest[0], rest[1:]
		}
		if s.HTML == "" {
			return nil, job.Errorf("--html needs the name of the page to write").Advise("usage: %s", ShowUsage)
		}
	default:
		return nil, showUsageError("`tutti show` does not take %s", wording.Show(flag))
	}
	return rest, nil
}

func showUsageError(format string, args ...any) error {
	return job.Errorf(format, args...).Advise("usage: %s; a program of that name is ./show", ShowUsage)
}
