package container

import (
	"cmp"
	_ "embed" // for OfferScript
	"slices"
	"strings"

	"tutti/internal/hw/gpu"
	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
)

// OfferScript is a file of variables for Apptainer and Singularity. They run it in their own environment, and so it
// passes on each value as the wrapper has left it. It serves the calls that no Shim sees.
//
//go:embed offer.sh
var OfferScript string

// An Offer is kept in a folder in the job's directory.
const (
	// OfferVariable names a folder in that one, which has an empty file for each of the Entries.
	OfferVariable = "TUTTI_OFFER"
	// OfferList and OfferSettings are files in the Offer's folder.
	OfferList     = "list"
	OfferSettings = "settings"
)

// Offer tells which variables a wrapper's container is to get, should there be one. It holds none of their values.
type Offer struct {
	// Entries are NAME, or NAME=DEFAULT for a setting that the wrapper's programs on the host do without.
	Entries []string
	// List has a name on each line, for Podman and Docker. Settings has only those that turn single copies off.
	List, Settings string
}

// OfferOf takes a rank's environment. crowd means that the rank has others on its node.
func OfferOf(env job.Env, needs Needs, crowd bool) Offer {
	var defaults, settings job.Env
	if crowd {
		defaults, settings = mpilib.WithoutSingleCopies(env), mpilib.WithoutSingleCopies(nil)
	}

	names := slices.Concat(needs.In(env), gpu.Variables())
	slices.Sort(names)
	names = slices.Compact(names)

	listed := withoutGPUs(slices.Concat(names, namesOf(defaults)))
	return Offer{
		Entries:  slices.Concat(names, defaults),
		List:     strings.Join(listed, "\n") + "\n",
		Settings: strings.Join(namesOf(settings), "\n") + "\n",
	}
}

// withoutGPUs is for an engine behind a wrapper. It numbers anew the GPUs that the wrapper gives it.
func withoutGPUs(names []string) []string {
	return slices.DeleteFunc(names, job.Names(gpu.Variables()...))
}

func namesOf(entries []string) (names []string) {
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	return names
}

// NamesOwnFile reports whether the user's variables give the runtime a file, which OfferScript must not replace.
func NamesOwnFile(env job.Env) bool {
	return env.Has("APPTAINER_ENV_FILE") || env.Has("SINGULARITY_ENV_FILE")
}

// FileVariables give the runtime the path of OfferScript.
func FileVariables(path string) job.Env {
	return job.Env{"APPTAINER_ENV_FILE=" + path, "SINGULARITY_ENV_FILE=" + path}
}

// isOffered tells the variables through which a runtime gets what no Shim gives it.
var isOffered = job.Names("APPTAINER_ENV_FILE", "SINGULARITY_ENV_FILE", "APPTAINER_MOUNT", "SINGULARITY_MOUNT")

// MountsJob reports whether a wrapper's variables name the job's directory. The runtime does not start if a mount's
// source is gone, so they do only where the host's /dev/shm does not bring that directory in.
func MountsJob(dir string) bool {
	return !isInSharedMemory(dir) && !strings.ContainsAny(dir, ",\"\r\n")
}

// mountsBehindWrapper allows for any flags. It leaves the variables for binds to the wrapper, which often sets them.
func mountsBehindWrapper(dir string, user job.Env) job.Env {
	list := "source=" + sharedMemoryAlias + ",destination=" + sharedMemory
	if MountsJob(dir) { // A Shim looks for this at the end.
		list += "\nsource=" + dir + ",destination=" + dir
	}

	users := cmp.Or(user.Get("APPTAINER_MOUNT"), user.Get("SINGULARITY_MOUNT"))
	if users != "" {
		list = users + "\n" + list
	}
	return job.Env{"APPTAINER_MOUNT=" + list, "SINGULARITY_MOUNT=" + list}
}

// CureIn takes the environment of a program that has lost the job's variables. It gives "" outside Apptainer and
// Singularity, and in a container that has had the Offer. A call by a path, with a file of the user's, misses that.
func CureIn(env job.Env) string {
	isInside := env.Has("APPTAINER_CONTAINER") || env.Has("SINGULARITY_CONTAINER")
	if !isInside || env.Has("TUTTI_RANK") {
		return ""
	}
	return "call Apptainer by its name, and load its module before you launch; " +
		`or put --env-file "$APPTAINER_ENV_FILE" before the wrapper's own --env-file`
}
