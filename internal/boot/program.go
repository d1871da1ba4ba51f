package boot

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/proc"
)

// FindProgram locates an App's program: on its PATH, in its working directory, or where the request was made.
func FindProgram(spec job.Spec, app job.App) (string, error) {
	path := slices.Concat(spec.Env, app.Env).Get("PATH")
	search := strings.Join(append(slices.Clip(app.Path), cmp.Or(path, proc.DefaultPath)), ":")
	return proc.Find(app.Argv[0], search, cmp.Or(app.Dir, spec.Dir), spec.Dir)
}

// childless reports whether a job's ranks, going by this machine's copies of its programs, start no process and die with
// their agent. A keeper would then have nothing to kill.
func childless(spec job.Spec) bool {
	return !slices.ContainsFunc(spec.Apps, func(app job.App) bool {
		path, err := FindProgram(spec, app)
		if err != nil {
			return true
		}
		info, err := os.Stat(path)
		// A change of user cancels the kernel's promise to kill a child with its parent.
		return err != nil || info.Mode()&(os.ModeSetuid|os.ModeSetgid) != 0 || !mpilib.IsPlain(path, slices.Concat(spec.Env, app.Env))
	})
}
