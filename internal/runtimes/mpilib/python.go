package mpilib

import (
	_ "embed" // for PythonHook
	"fmt"
	"path/filepath"
	"strings"

	"tutti/internal/job"
)

// PythonHook is the text of PythonHookFile, which keeps a failing mpi4py rank from hanging its job.
//
//go:embed sitecustomize.py
var PythonHook string

// These files lie in the hook's folder. The second is a named pipe, on which ranks give notice of their failure.
const (
	PythonHookFile = "sitecustomize.py"
	NoticesFile    = "notices"
)

// IsOfPythonHook tells the variables by which a rank gets the hook.
var IsOfPythonHook = job.Names("PYTHONPATH", "TUTTI_EXIT_NOTICE")

// pythonSettings puts the hook's folder before the user's own, in the forms that the hook knows how to undo.
func pythonSettings(folder string, id job.ID, env job.Env) []Setting {
	const reason = "a failing mpi4py rank ends its job"
	if folder == "" || strings.Contains(folder, ":") {
		return nil
	}

	path := folder + "/"
	if own := env.Get("PYTHONPATH"); own != "" {
		path = folder + ":" + own
	}
	notice := fmt.Sprintf("%d:%s", max(id, job.First), filepath.Join(folder, NoticesFile))
	return []Setting{{"PYTHONPATH", path, reason}, {"TUTTI_EXIT_NOTICE", notice, reason}}
}

// ParseNotice reads a line that the hook has written.
func ParseNotice(line string) (event job.Event, valid bool) {
	event.Kind = job.Leaving
	_, err := fmt.Sscanf(line, "%d %d %d", &event.Proc.Job, &event.Proc.Rank, &event.Code)
	return event, err == nil && event.Proc.Rank >= 0 && 0 < event.Code && event.Code < 256
}
