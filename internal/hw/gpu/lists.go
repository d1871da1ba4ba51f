package gpu

import (
	"slices"
	"strings"

	"tutti/internal/job"
)

// uuidPrefix starts the UUIDs of both NVIDIA and AMD.
const uuidPrefix = "GPU-"

// UUIDLists are the variables that may hold UUIDs.
func UUIDLists() []string { return []string{CUDAList, rocrList, hipList} }

// IsList tells the variables that choose among the GPUs of one node.
func IsList(name string) bool {
	return slices.Contains([]string{CUDAList, rocrList, hipList, openCLList, zeList}, name)
}

// Variables lists all that decide which GPUs a process sees, and by which numbers.
func Variables() []string {
	return []string{CUDAList, rocrList, hipList, openCLList, zeList, cudaOrder, zeOrder, zeHierarchy}
}

// ByUUID returns an environment whose list for NVIDIA's GPUs means the same ones wherever they are numbered anew.
// A list stays as it is unless the driver knows all of it. root is where /proc and /dev are.
func ByUUID(env job.Env, root string) job.Env {
	list, listed := env.Lookup(CUDAList)
	if !listed {
		return env
	}

	var uuids []string
	for _, granted := range offerOfNVIDIA(nil, env, root).granted {
		if !isUnread(granted.uuid) {
			uuids = append(uuids, granted.uuid)
		}
	}
	if len(uuids) != len(entriesOf(list)) {
		return env
	}
	return env.With(job.Env{CUDAList + "=" + strings.Join(uuids, ",")})
}

// HidesAll reports whether a list names no GPU, and so means the same on every node.
func HidesAll(list string) bool {
	return list == "" || strings.HasPrefix(list, "-") || list == "NoDevFiles"
}

// NoneIn returns the value with which a variable hides all GPUs. HIP takes an empty list for no list.
func NoneIn(name string) string {
	if name == hipList {
		return "-1"
	}
	return ""
}

// NamesInstances reports whether a list has MIG instances, of which no node can tell whether they are its own.
func NamesInstances(list string) bool { return strings.Contains(list, migPrefix) }

// SplitForeign parts the entries of a list into the UUIDs that a node's drivers do not know, and the rest.
// Where no UUID can be read, none counts as foreign. root is where /proc and /sys are.
func SplitForeign(list, root string) (kept, foreign []string) {
	entries := strings.Split(list, ",")
	if !strings.Contains(list, uuidPrefix) {
		return entries, nil
	}

	uuids := slices.Concat(nvidiaUUIDs(root), amdUUIDs(root))
	for _, entry := range entries {
		if isForeign(strings.TrimSpace(entry), uuids) {
			foreign = append(foreign, strings.TrimSpace(entry))
		} else {
			kept = append(kept, entry)
		}
	}
	return kept, foreign
}

// isForeign needs the UUIDs of all GPUs.
func isForeign(entry string, uuids []string) bool {
	mayBe := func(uuid string) bool { return abbreviates(entry, uuid) || isUnread(uuid) }
	return isUUID(entry) && len(uuids) > 0 && !slices.ContainsFunc(uuids, mayBe)
}

func isUUID(entry string) bool { return strings.HasPrefix(entry, uuidPrefix) }

// isUnread allows for NVIDIA's driver, which gives question marks for a GPU that it has not yet woken.
func isUnread(uuid string) bool { return !isUUID(uuid) || strings.Contains(uuid, "?") }
