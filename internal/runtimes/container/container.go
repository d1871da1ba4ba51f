// Package container holds what tutti knows of container runtimes. It does no I/O.
package container

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
)

// Use is how a program starts its container. The zero value stands for none.
type Use struct {
	// wrapper means that nothing is known: the program may start a container of any kind, or none.
	wrapper bool

	// prefixes start the names of the runtime's own variables. Only Apptainer and Singularity have any.
	prefixes []string
	// apart means that each rank may get namespaces of its own, and clean that it does not inherit the environment.
	apart, clean bool
	// literal means that the runtime does not expand the values that it is given.
	literal bool
	// confined means that it does not see the host's /tmp and /dev/shm.
	confined bool
	sharens  bool
	// ownNetwork means that it cannot reach the host's loopback interface, but keeps the descriptors that it is given.
	ownNetwork bool
	// ownPIDs means that each container numbers its processes anew.
	ownPIDs bool
	// joined means that its ranks share a container by themselves, and ungrouped that the user has not said which do.
	joined, ungrouped bool
	// filtered means that its ranks share a user namespace, but may not make the calls that read another's memory.
	filtered bool
	// ownTemp means that it may have another /tmp or TMPDIR than the host, but can have the host's /dev/shm.
	ownTemp bool

	// engine, if it is one, takes flags at an index of the command. text shows those that it has.
	engine  engine
	flagsAt int
	text    string
}

// Program is what is known of a command's first word, besides its name.
type Program struct {
	// Script means that it is a shell, or has a #! line.
	Script bool
	// BesidePodman and BesideApptainer mean that its folder holds that runtime, for which it may then stand.
	BesidePodman, BesideApptainer bool
}

// Find knows a runtime only as the first word of a command. Any other program is taken for a wrapper.
func Find(argv []string, program Program, env job.Env) Use {
	switch name := filepath.Base(argv[0]); {
	case name == "apptainer", name == "singularity":
		return ofApptainer(name, argv, env)
	case name == "ch-run":
		return ofCharliecloud(argv)
	case name == "podman-hpc":
		return podman.use(argv)
	case name == string(docker) && program.Script && program.BesidePodman: // Distributions ship this stand-in.
		return podman.use(argv)
	case slices.Contains(engines, engine(name)):
		return engine(name).use(argv)
	}
	return Wrapper()
}

// Wrapper is the Use of a program that may start a container of any kind, or none.
func Wrapper() Use { return Use{wrapper: true, prefixes: prefixesOf("singularity"), ownTemp: true} }

// Among allows for all programs of its job, since a transfer fails if either side is walled off.
func (u Use) Among(all []Use) Use {
	for _, other := range all {
		u.apart = u.apart || other.apart || other.joined != u.joined || other.ungrouped
		u.filtered = u.filtered || other.filtered
	}
	return u
}

// FiltersVariables reports whether the container gets only those that tutti forwards, which then replace the image's.
func (u Use) FiltersVariables() bool { return u.clean || u.engine != "" }

// MayBeADaemons reports whether the container's processes may be a daemon's children, and not the rank's.
func (u Use) MayBeADaemons() bool { return u.wrapper || u.engine != "" }

// IsWrapper reports whether nothing is known of the program.
func (u Use) IsWrapper() bool { return u.wrapper }

// HasOwnNetwork reports whether only a descriptor can take PMI into the container.
func (u Use) HasOwnNetwork() bool { return u.ownNetwork }

// HidesTemp reports whether the ranks may see the job's files only if those are in /dev/shm.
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

// Settings are the variables that a node's ranks need. dir holds the job's files. What the user has set is kept.
func (u Use) Settings(sharing Sharing, dir string, user job.Env) (env job.Env) {
	crowd := sharing != Alone
	switch {
	case u.apart && sharing == Apart:
		env = mpilib.WithoutSingleCopies(user)
	case u.filtered && crowd:
		env = mpilib.UnderFilter(user)
	}

	if u.ownPIDs && sharing == Apart {
		env = append(env, mpilib.WithoutSharedMemory(user)...)
	}
	if u.wrapper && crowd {
		env = append(env, mpilib.Dormant(user)...)
	}

	if u.wrapper {
		return append(env, mountsBehindWrapper(dir, user)...)
	}
	return append(env, u.binds(sharing, dir, user)...)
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
		if u.wrapper {
			settings = append(settings,
				mpilib.Setting{Name: prefix + "_ENV_FILE", Value: "(takes tutti's variables into a container)"})
		}
		if u.clean {
			settings = append(settings,
				mpilib.Setting{Name: prefix + "ENV_*", Value: "(a copy of each variable that tutti sets)"})
		}
	}
	if u.TakesFlags() {
		flags := u.flags(Handover{
			Names: []string{"(each of tutti's variables)"}, List: "(tutti's variables)",
			CPUs: "(a bound rank's)", Label: "(its name)", Group: "(its program's)", Peers: "(its ranks on the node)",
		})
		name := cmp.Or(string(u.engine), "ch-run") + "'s flags"
		settings = append(settings, mpilib.Setting{Name: name, Value: strings.Join(flags, " ")})
	}
	return settings
}
