package container

import (
	"slices"
	"strings"

	"tutti/internal/hw/gpu"
	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
)

// Needs tells which of a rank's variables must get past a runtime that cleans the environment.
type Needs struct {
	// Inherited holds those that are not the launcher's doing.
	Inherited job.Env
	// Always names those that tutti would have set, had the user not done so.
	Always []string
	// Closed means that the container cannot reach its launcher. It then gets only those of Always, and its GPUs.
	Closed bool
}

// NeedsIfClosed takes the variables that the user has named for the rank.
func NeedsIfClosed(named job.Env) Needs { return Needs{Always: namesOf(named), Closed: true} }

// In lists their names.
func (n Needs) In(env job.Env) (names []string) {
	inherited := n.Inherited.Map()
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		users, wasSet := inherited[name]
		changed := !n.Closed && (!wasSet || value != users)
		if isPlainName(name) && !isTheRuntimes(name) && (changed || n.isVital(name)) {
			names = append(names, name)
		}
	}
	return names
}

func (n Needs) isVital(name string) bool {
	isOfJob := strings.HasPrefix(name, "SLINGSHOT_") || mpilib.IsIdentity(name) || mpilib.IsOfSingleCopies(name)
	return isOfJob && !n.Closed || slices.Contains(gpu.Variables(), name) || slices.Contains(n.Always, name)
}

// isPlainName is false for a name that a runtime would refuse, or take for a pattern or a comment.
func isPlainName(name string) bool {
	const digits, others = "0123456789", "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return strings.IndexAny(name, others) == 0 && strings.Trim(name, digits+others) == ""
}

var isTheRuntimes = job.Names(
	"APPTAINER*", "SINGULARITY*", "HOME", "PWD", "PATH", "LD_LIBRARY_PATH", "TUTTI_ADDED", GroupVariable,
)

// Forward adds the copies from which Apptainer fills a clean environment.
func (u Use) Forward(env job.Env, needs Needs) job.Env {
	if !u.clean {
		return env
	}

	values := env.Map()
	for _, name := range needs.In(env) {
		if !hasCopy(values, name) {
			env = append(env, u.copies(name, values[name])...)
		}
	}
	return env
}

func hasCopy(values map[string]string, name string) bool {
	_, current := values["APPTAINERENV_"+name]
	_, old := values["SINGULARITYENV_"+name]
	return current || old
}

func (u Use) copies(name, value string) (copies job.Env) {
	for _, prefix := range u.prefixes {
		copies = append(copies, prefix+"ENV_"+name+"="+u.escaped(value))
	}
	return copies
}

// escaper puts an empty expansion after a backslash, because the shell of Apptainer 1.4 makes one of several in a row.
var escaper = strings.NewReplacer(`\`, `\\${0:+}`, "$", `\$`, "`", "\\`")

// escaped allows for the runtime, which reads a value as a shell reads text in double quotes.
func (u Use) escaped(value string) string {
	if u.literal {
		return value
	}
	return escaper.Replace(value)
}
