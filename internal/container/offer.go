package container

import (
	"cmp"
	_ "embed" // for offerFunctions
	"fmt"
	"slices"
	"strings"

	"tutti/internal/gpu"
	"tutti/internal/job"
	"tutti/internal/mpilib"
)

// offerFunctions begins each Offer.File.
//
//go:embed offer.sh
var offerFunctions string

const (
	// recordPrefix begins the variables that tell tutti's copies from a wrapper's. Each has the value of one copy. One
	// variable for all would be among the lines of a wrapper's `env | grep NAME`, whatever the name.
	recordPrefix = "TUTTI_COPY_"
	// maxCopies bounds their size together, well below the kernel's limit.
	maxCopies = 32 << 10
)

// Offer is what a wrapper gets in case it starts Apptainer or Singularity. No other program reads any of it.
type Offer struct {
	// File is the text of a file of variables, or "". The runtime runs it as a script in its own environment, and so
	// passes on each value as the wrapper has left it.
	File string
	// Copies serve a script that names a file of its own, for which the runtime leaves out tutti's.
	Copies job.Env
}

// Offer is empty unless the program is a wrapper. crowd means that the rank has others on its node.
func (u Use) Offer(env job.Env, needs Needs, crowd bool) (offer Offer) {
	if !u.wrapper {
		return offer
	}
	u.literal = isOn(env, "NO_EVAL") || isOn(env, "COMPAT")

	// The wrapper's programs on the host keep their single copies.
	var inside job.Env
	if crowd {
		inside = singleCopiesOff(env)
	}
	names := needs.In(env.With(inside))

	if !env.Has("APPTAINER_ENV_FILE") && !env.Has("SINGULARITY_ENV_FILE") {
		offer.File = fileOf(names, inside)
	}
	if u.script {
		offer.Copies = u.recordedCopies(names, env.With(inside), needs.Inherited)
	}
	return offer
}

// FileVariables give the runtime an Offer's file.
func FileVariables(path string) job.Env {
	return job.Env{"APPTAINER_ENV_FILE=" + path, "SINGULARITY_ENV_FILE=" + path}
}

// fileOf holds no value but tutti's own defaults, and only names that are plain.
func fileOf(names []string, defaults job.Env) string {
	names = slices.Concat(names, gpu.Variables())
	slices.Sort(names)

	var text strings.Builder
	text.WriteString(offerFunctions)
	for _, name := range slices.Compact(names) {
		value := fmt.Sprintf(`"${%[1]s+=$%[1]s}"`, name)
		if fallback, has := defaults.Lookup(name); has {
			value = fmt.Sprintf(`"=${%s-%s}"`, name, fallback)
		}
		const form = `pass %[1]s "${APPTAINERENV_%[1]s+=$APPTAINERENV_%[1]s}" ` +
			`"${SINGULARITYENV_%[1]s+=$SINGULARITYENV_%[1]s}" %[2]s "${%[3]s+=$%[3]s}"` + "\n"
		fmt.Fprintf(&text, form, name, value, recordPrefix+name)
	}
	return text.String()
}

// recordedCopies leaves out what wrappers commonly choose, since without the file a copy would override their choice.
func (u Use) recordedCopies(names []string, env, inherited job.Env) (copies job.Env) {
	values, size := env.Map(), 0
	for _, name := range names {
		value := values[name]
		isUsersGPUs := slices.Contains(gpu.Variables(), name) && slices.Contains(inherited, name+"="+value)
		if isUsersGPUs || name == "OMP_NUM_THREADS" || hasCopy(values, name) {
			continue
		}

		record := recordPrefix + name + "=" + u.escaped(value)
		if size+len(record) <= maxCopies || mpilib.IsIdentity(name) {
			copies = append(copies, u.copies(name, value)...)
			copies = append(copies, record)
			size += len(record)
		}
	}
	return copies
}

// WithoutCopies takes those of an outer launch out of the environment of one that its rank has started.
func WithoutCopies(env job.Env) job.Env {
	outer := map[string]bool{}
	for _, entry := range env {
		copied, isRecord := strings.CutPrefix(entry, recordPrefix)
		if isRecord {
			outer[entry], outer["APPTAINERENV_"+copied], outer["SINGULARITYENV_"+copied] = true, true, true
		}
	}
	if len(outer) == 0 {
		return env
	}
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return outer[entry] })
}

// mountsBehindWrapper allows for any flags. It leaves the variables for binds to the wrapper, which often sets them.
func mountsBehindWrapper(dir string, user job.Env) job.Env {
	var mounts []string
	users := cmp.Or(user.Get("APPTAINER_MOUNT"), user.Get("SINGULARITY_MOUNT"))
	if users != "" {
		mounts = append(mounts, users)
	}

	mounts = append(mounts, "source="+sharedMemoryAlias+",destination="+sharedMemory)
	if !isInSharedMemory(dir) && !strings.ContainsAny(dir, ",\"\n") {
		mounts = append(mounts, "source="+dir+",destination="+dir)
	}

	list := strings.Join(mounts, "\n")
	return job.Env{"APPTAINER_MOUNT=" + list, "SINGULARITY_MOUNT=" + list}
}
