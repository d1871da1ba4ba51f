// Package container holds what tutti knows of container runtimes. It does no I/O.
package container

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/mpilib"
)

// Use is how a program starts its container. The zero value stands for none.
type Use struct {
	// prefixes start the names of the runtime's own variables. Only Apptainer and Singularity have any.
	prefixes []string
	// apart means that each rank may get namespaces of its own, and clean that it does not inherit the environment.
	apart, clean bool
	// confined means that it does not see the host's /tmp and /dev/shm.
	confined bool
	sharens  bool
	// ownNetwork means that it cannot reach the host's loopback interface, but keeps the descriptors that it is given.
	ownNetwork bool
	// joined means that its ranks share a container by themselves, though not with any rank that starts otherwise.
	joined bool
	// filtered means that its ranks share a user namespace, but may not make the calls that read another's memory.
	filtered bool
	// ownTemp means that it has another /tmp or TMPDIR than the host, but can have the host's /dev/shm.
	ownTemp bool

	// engine, if it is one, takes flags at an index of the command, or at 0 is behind a wrapper. text shows those it has.
	engine  engine
	flagsAt int
	text    string
}

// Find looks at a command line, and at the text of any script that it runs.
func Find(argv []string, script string, env job.Env) Use {
	name := filepath.Base(argv[0])
	script = withoutComments(script)
	if name == string(docker) && strings.Contains(script, "/podman ") { // the stand-in that distributions ship
		name = string(podman)
	}

	switch e := engine(name); {
	case name == "apptainer", name == "singularity":
		return ofApptainer(name, argv, env)
	case name == "ch-run":
		joined := slices.Contains(argv, "--join") || slices.Contains(argv, "-j")
		return Use{apart: !joined, joined: joined, ownTemp: true}
	case !slices.Contains(engines, e):
		return behindWrapper(argv, script)
	case e.flagsAt(argv) > 0:
		at := e.flagsAt(argv)
		return e.use(strings.Join(beforeImage(argv[at:]), " "), at)
	}
	return Use{}
}

// Among allows for all programs of its job, since a transfer fails if either side is walled off.
func (u Use) Among(all []Use) Use {
	for _, other := range all {
		u.apart = u.apart || other.apart || other.joined != u.joined
		u.filtered = u.filtered || other.filtered
	}
	return u
}

// FiltersVariables reports whether the container gets only those that tutti forwards, which then replace the image's.
func (u Use) FiltersVariables() bool { return u.clean || u.engine != "" }

// HasOwnNetwork reports whether only a descriptor can take PMI into the container.
func (u Use) HasOwnNetwork() bool { return u.ownNetwork }

// HidesTemp reports whether the ranks will see the job's files only if those are in /dev/shm.
func (u Use) HidesTemp() bool { return u.ownTemp }

// prefixesOf allows for a singularity that is Apptainer. That reads both, and objects to the old one alone.
func prefixesOf(name string) []string {
	if name == "apptainer" {
		return []string{"APPTAINER"}
	}
	return []string{"APPTAINER", "SINGULARITY"}
}

// Sharing is how the ranks of a node stand to each other.
type Sharing uint8

// The ways.
const (
	// Alone is a rank with no other on its node.
	Alone Sharing = iota
	// Shared is one container for all.
	Shared
	// Apart is a container each, and perhaps a user namespace too.
	Apart
)

// withoutSingleCopies is for ranks that can neither read another's memory nor open its descriptors.
var withoutSingleCopies = job.Env{
	"OMPI_MCA_btl_vader_single_copy_mechanism=none", "MPIR_CVAR_CH4_CMA_ENABLE=0", "I_MPI_SHM_CMA=0",
	"UCX_TLS=^cma", "UCX_POSIX_USE_PROC_LINK=n",
}

// Settings are the variables that a node's ranks need. dir holds the job's files. What the user has set is kept.
func (u Use) Settings(sharing Sharing, dir string, user job.Env) (env job.Env) {
	shared, crowd := sharing == Shared, sharing != Alone
	if u.apart && sharing == Apart {
		env = append(env, withoutSingleCopies...)
	}
	if u.filtered && crowd { // UCX finds that out, and would warn that it lacks what it is told not to use
		env = append(env, withoutSingleCopies.Without(job.Names("UCX_*"))...)
	}
	if env.Has("MPIR_CVAR_CH4_CMA_ENABLE") && !user.Has("UCX_TLS") {
		// UCX would send large messages within the node over TCP, after which MPICH 4.0 hangs in MPI_Finalize.
		env = append(env, "UCX_TCP_PUT_ENABLE=n")
	}
	env = env.Without(user.Has)

	var folders []string
	if (u.confined || !strings.HasPrefix(dir, "/tmp/")) && !strings.ContainsAny(dir, ",:") {
		folders = append(folders, dir)
	}
	if u.confined && !shared && crowd { // the runtime will not replace just /dev/shm, through which ranks talk
		folders = append(folders, "/dev")
	}
	users := slices.DeleteFunc([]string{cmp.Or(user.Get("APPTAINER_BIND"), user.Get("SINGULARITY_BIND"))}, isEmpty)
	for _, prefix := range u.prefixes {
		if len(folders) > 0 {
			env = append(env, prefix+"_BIND="+strings.Join(slices.Concat(users, folders), ","))
		}
	}
	return env
}

func isEmpty(text string) bool { return text == "" }

// Needed lists the variables that must get past a runtime that cleans the environment: chiefly those that the rank did
// not just inherit.
func Needed(env, inherited job.Env) (names []string) {
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		vital := mpilib.IsIdentity(name) || isOfFabric(name) || withoutSingleCopies.Has(name)
		if isPlainName(name) && !isTheRuntimes(name) && (vital || !slices.Contains(inherited, entry)) {
			names = append(names, name)
		}
	}
	return names
}

// Forward adds the copies from which Apptainer fills a clean environment.
func (u Use) Forward(env, inherited job.Env) job.Env {
	if !u.clean {
		return env
	}
	var copies job.Env
	for _, name := range Needed(env, inherited) {
		value := env.Get(name)
		expanded := strings.ContainsAny(value, "$`\\") // by the runtime's shell
		if expanded || env.Has("APPTAINERENV_"+name) || env.Has("SINGULARITYENV_"+name) {
			continue
		}
		for _, prefix := range u.prefixes {
			copies = append(copies, prefix+"ENV_"+name+"="+value)
		}
	}
	return append(env, copies...)
}

// isPlainName is false for a name that a runtime would refuse, or take for a pattern or a comment.
func isPlainName(name string) bool {
	const digits, others = "0123456789", "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return strings.IndexAny(name, others) == 0 && strings.Trim(name, digits+others) == ""
}

func isTheRuntimes(name string) bool {
	return job.Names("APPTAINER*", "SINGULARITY*", "HOME", "PWD", "PATH", "LD_LIBRARY_PATH", "TUTTI_ADDED")(name)
}

// isOfFabric tells the scheduler's variables without which a rank cannot use its network or its GPUs.
func isOfFabric(name string) bool {
	return job.Names("SLINGSHOT_*", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")(name)
}

// Described is what a dry run shows.
func (u Use) Described(dir string, user job.Env) (settings []mpilib.Setting) {
	sharing := Apart
	if u.sharens {
		sharing = Shared
	}
	for _, entry := range u.Settings(sharing, dir, user) {
		name, value, _ := strings.Cut(entry, "=")
		settings = append(settings, mpilib.Setting{Name: name, Value: value})
	}
	for _, prefix := range u.prefixes {
		if u.clean {
			settings = append(settings,
				mpilib.Setting{Name: prefix + "ENV_*", Value: "(a copy of each variable that tutti sets)"})
		}
	}
	if u.flagsAt > 0 {
		flags := u.flags(Handover{
			Names: []string{"(each of tutti's variables)"}, List: "(tutti's variables)",
			CPUs: "(a bound rank's)", Label: "(its name)",
		})
		settings = append(settings, mpilib.Setting{Name: string(u.engine) + "'s flags", Value: strings.Join(flags, " ")})
	}
	return settings
}
