package container

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
)

// GroupVariable tells a Shim the rank's group, the number of its ranks, and their Sharing.
const GroupVariable = "TUTTI_GROUP"

// AskedFile is a link in the job's directory to the program that answers a Shim.
const AskedFile = "tutti"

// Runtimes lists the programs that get a Shim.
func Runtimes() []string {
	return []string{"apptainer", "singularity", "podman", "podman-hpc", "docker", "enroot", "ch-run"}
}

// shimForm takes the shim's folder out of PATH, and runs the program that the rest of PATH has. A wrapper that has
// dropped the folder itself calls the shim by a path, and means the program that the shim was made for. Once the job
// has ended, another user may have made its directory again, but not the offer, whose name nobody can guess. The
// shim then drops any mount of that directory.
const shimForm = `#!%[1]s
case :$PATH: in
*:"${0%%/*}":*)
	PATH=:$PATH:
	set -- "$(PATH=${PATH#*:"${0%%/*}":}; PATH=${PATH%%:}; command -v %[2]s || printf %%s %[3]s)" "$@"
	PATH=${PATH%%%%:"${0%%/*}":*}:${PATH#*:"${0%%/*}":}
	PATH=${PATH#:}
	PATH=${PATH%%:}
	;;
*)
	set -- %[3]s "$@"
	;;
esac
if [ -d "$TUTTI_OFFER" ] && [ -O "${TUTTI_OFFER%%/*/*}" ] && [ ! -L "${TUTTI_OFFER%%/*/*}" ]; then
	eval "$("${TUTTI_OFFER%%/*/*}"/%[4]s "$@" 2>/dev/null)"
else
	APPTAINER_MOUNT=${APPTAINER_MOUNT%%?source="${TUTTI_OFFER%%/*/*}",destination="${TUTTI_OFFER%%/*/*}"}
	SINGULARITY_MOUNT=${SINGULARITY_MOUNT%%?source="${TUTTI_OFFER%%/*/*}",destination="${TUTTI_OFFER%%/*/*}"}
fi
exec "$@"
`

// Shim returns a script that stands for a program on a wrapper's PATH. It gives its call to AskedFile, after the word
// role, obeys the Answer, and then becomes the program. So it sees a runtime's real flags and variables.
func Shim(shell, program, role string) string {
	return fmt.Sprintf(shimForm, shell, quoted(filepath.Base(program)), quoted(program), quoted(AskedFile, role))
}

func quoted(words ...string) string {
	var all []string
	for _, word := range words {
		all = append(all, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	return strings.Join(all, " ")
}

// Call is a command that a wrapper has given to a Shim.
type Call struct {
	Argv    []string
	Program Program
	// Env is the shim's environment, and Given what that was before its shell started.
	Env, Given job.Env
	// Root means that the caller is root.
	Root bool

	// Offer is the folder of the rank's Offer, in that of the job's files, and Entries are its entries.
	Offer   string
	Entries []string
	// Group and Peers are as in a Handover.
	Group, Peers string
	Sharing      Sharing
}

// Answer returns the shell commands that give the call its variables and its arguments.
func (c Call) Answer() string {
	argv, env := c.completed()

	// Bash has put its own options in these, and does not let a script change them.
	options := differing(c.Given.Only(job.Names("SHELLOPTS", "BASHOPTS")), c.Env)
	if len(options) > 0 {
		argv = slices.Concat([]string{"/usr/bin/env"}, options, argv)
	}

	var text strings.Builder
	for _, name := range namesOf(c.Env.Without(env.Has)) {
		fmt.Fprintf(&text, "unset %s\n", name)
	}
	for _, entry := range differing(env, c.Env) {
		fmt.Fprintf(&text, "export %s\n", quoted(entry))
	}
	if len(argv) > len(c.Argv) {
		fmt.Fprintf(&text, "set -- %s\n", quoted(argv...))
	}
	return text.String()
}

// differing returns the entries that another environment lacks, or has with other values.
func differing(env, other job.Env) job.Env {
	values := other.Map()
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		theirs, set := values[name]
		return set && theirs == value
	})
}

// completed treats the runtime much as if it were the rank's first word.
func (c Call) completed() (argv []string, env job.Env) {
	// Any other program with a Shim takes its caller's variables to a batch job, which runs later and elsewhere.
	if !slices.Contains(Runtimes(), filepath.Base(c.Argv[0])) {
		return c.Argv, withoutOffer(c.Env)
	}

	u, env := Find(c.Argv, c.Program, c.Env), c.Env
	if len(u.prefixes) > 0 {
		env = withoutOffer(env)
		u.confined = u.apart // A site's settings can hide /dev/shm too.
	}
	if c.Program.BesideApptainer { // It would warn of the old names wherever the wrapper overrides one.
		u.prefixes = slices.DeleteFunc(u.prefixes, func(prefix string) bool { return prefix != "APPTAINER" })
	}

	// The other ranks' wrappers may have chosen other containers.
	u.apart = u.apart || u.joined || len(u.prefixes) > 0

	needs := Needs{Inherited: env, Always: namesOf(c.Entries)}
	settings := u.Settings(c.Sharing, filepath.Dir(c.Offer), env)
	env = env.With(settings)
	if settings.Has("APPTAINER_BIND") && !settings.Has("SINGULARITY_BIND") { // The one has taken in the other.
		env = env.Without(job.Names("SINGULARITY_BIND"))
	}
	return c.command(u, needs.In(env)), u.Forward(env, needs)
}

// command adds flags. A container that is closed to its host cannot join the job, and gets only the settings.
func (c Call) command(u Use, names []string) []string {
	if !u.TakesFlags() {
		return c.Argv
	}

	list := OfferList
	if u.Warning(c.Root) != "" {
		list = OfferSettings
	}
	handover := Handover{Names: withoutGPUs(names), List: filepath.Join(c.Offer, list), Group: c.Group, Peers: c.Peers}
	return u.Command(c.Argv, handover)
}

// withoutOffer gives the runtime's variables the user's values again. One that the wrapper has changed stays.
func withoutOffer(env job.Env) job.Env {
	added, users := mpilib.Undo(env)
	isOurs := func(name string) bool { return isOffered(name) && slices.Contains(added, name) }
	return env.Without(isOurs).With(users.Only(isOffered))
}
