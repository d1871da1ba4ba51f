package gpu

import (
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// taskLists are the variables in which a scheduler lists a task's GPUs. Unless it knows their vendor, it sets them all.
func taskLists() []string {
	return []string{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL"}
}

func taskList(env job.Env) string {
	for _, variable := range taskLists() {
		if list, set := env.Lookup(variable); set {
			return list
		}
	}
	return ""
}

// AreListsGranted reports whether a scheduler has written the lists in env. It then sets one of the variables in grant.
func AreListsGranted(env job.Env, grant []string) bool { return len(env.Only(job.Names(grant...))) > 0 }

// listed returns the GPUs that a scheduler has given, for a node where hwloc sees none. They have a name and no vendor.
// A list that the user has written proves no GPU.
func listed(env job.Env, grant []string) []topo.Device {
	list := taskList(env)
	if list == "" || !AreListsGranted(env, grant) {
		return nil
	}

	var gpus []topo.Device
	for name := range strings.SplitSeq(list, ",") {
		gpus = append(gpus, topo.Device{Index: len(gpus), Name: name})
	}
	return gpus
}

// inVariable spells a list, which may be empty, as one variable needs it.
func inVariable(variable, list string) string {
	if variable == zeList && list == "" {
		return absentTile
	}
	return list
}

// narrowLists replaces the list that listed has read, in each variable that holds it.
func narrowLists(env job.Env, list string) job.Env {
	whole := taskList(env)
	var narrowed job.Env
	for _, variable := range taskLists() {
		if env.Get(variable) == whole {
			narrowed = append(narrowed, variable+"="+inVariable(variable, list))
		}
	}
	return env.With(narrowed)
}

// JoinLists gives the variables with which a process sees the GPUs of several tasks together.
func JoinLists(tasks []job.Env) (joined job.Env) {
	for _, variable := range append(taskLists(), hipList) {
		var names []string
		for _, env := range tasks {
			list := env.Get(variable)
			for _, name := range entriesOf(list) {
				if !HidesAll(list) && !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
		if names != nil {
			joined = append(joined, variable+"="+strings.Join(names, ","))
		}
	}
	return joined
}

// OfTask gives the positions of those among some GPUs that a task's list names.
func OfTask(env job.Env, gpus []topo.Device) (positions []int) {
	names := entriesOf(taskList(env))
	for position, device := range gpus {
		if slices.Contains(names, device.Name) {
			positions = append(positions, position)
		}
	}
	return positions
}
