package agent

import (
	"cmp"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/proc"
)

// findProgram locates an App's program: on its PATH, in its working directory, or where the request was made.
func findProgram(spec job.Spec, app job.App) (string, error) {
	path := slices.Concat(spec.Env, app.Env).Get("PATH")
	search := strings.Join(append(slices.Clip(app.Path), cmp.Or(path, proc.DefaultPath)), ":")
	return proc.Find(app.Argv[0], search, cmp.Or(app.Dir, spec.Dir), spec.Dir)
}
