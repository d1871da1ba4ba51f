package cli

import (
	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// Top is a parsed `tutti top`.
type Top struct {
	diagnosis.Target
	Once, JSON, Help bool
}

// ParseTop reads the arguments that follow the word top.
func ParseTop(args []string) (t Top, err error) {
	for _, arg := range args {
		target, isID := diagnosis.ParseTarget(arg)
		switch {
		case arg == "--once", arg == "-once":
			t.Once = true
		case arg == "--json", arg == "-json":
			t.JSON = true
		case arg == "--help", arg == "-help", arg == "-h":
			t.Help = true
		case isID && t.ID == "":
			t.Target = target
		default:
			return t, job.Errorf("`tutti top` does not take %s", wording.Show(arg)).
				Advise("usage: %s; a program of that name is ./top", TopUsage)
		}
	}
	return t, nil
}
