package gpu

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

const (
	rocrList   = "ROCR_VISIBLE_DEVICES"
	hipList    = "HIP_VISIBLE_DEVICES"
	openCLList = "GPU_DEVICE_ORDINAL"
)

// listsAboveROCr count within what ROCr leaves. The first that is not empty applies.
func listsAboveROCr() []string { return []string{hipList, CUDAList, openCLList} }

func offerOfAMD(cards []topo.Device, env job.Env, root string) offer {
	present := wholeCards(cards)
	if root != "" {
		present = askKFD(cards, root)
	}
	number(present, cards)

	granted := present
	first, filters := env.Lookup(rocrList)
	if filters {
		granted = applyROCrList(granted, first, root == "")
	}

	second := ""
	for _, name := range listsAboveROCr() {
		second = cmp.Or(second, env.Get(name))
	}
	// Slurm sets several of them to the same list, which is meant once.
	if second != "" && second != first {
		granted = applyHIPList(granted, second)
	}
	return offer{present: present, granted: granted, listed: filters || env.Get(hipList) != ""}
}

// kfdNode is a GPU as the kernel's compute driver has it: a card, or one of its partitions.
type kfdNode struct {
	order int
	// slot is its PCI address without the function.
	slot   string
	uuid   string
	render string
}

// kfdNodes are in the order in which ROCr counts, which need not be PCI order.
func kfdNodes(root string) []kfdNode {
	var nodes []kfdNode
	for _, file := range below(root, "sys/class/kfd/kfd/topology/nodes/*/properties") {
		facts := readFacts(file, " ")
		value := func(name string) uint64 {
			n, _ := strconv.ParseUint(facts[name], 10, 64)
			return n
		}
		if value("simd_count") == 0 {
			continue // a CPU, or a GPU whose properties a cgroup hides
		}

		// Kernels put the number of a partition in the function's bits, above the bus, or nowhere.
		location := value("location_id")
		node := kfdNode{
			slot:   fmt.Sprintf("%04x:%02x:%02x.", value("domain"), location>>8&0xff, location>>3&0x1f),
			render: filepath.Join(root, "dev/dri/renderD"+facts["drm_render_minor"]),
		}
		node.order, _ = strconv.Atoi(filepath.Base(filepath.Dir(file)))
		if id := value("unique_id"); id != 0 {
			node.uuid = fmt.Sprintf("%s%016x", uuidPrefix, id)
		}
		nodes = append(nodes, node)
	}
	slices.SortFunc(nodes, func(a, b kfdNode) int { return cmp.Compare(a.order, b.order) })
	return nodes
}

func amdUUIDs(root string) []string {
	var uuids []string
	for _, node := range kfdNodes(root) {
		if node.uuid != "" {
			uuids = append(uuids, node.uuid)
		}
	}
	return uuids
}

// askKFD returns the GPUs that ROCr could open, in its order.
func askKFD(cards []topo.Device, root string) []unit {
	var units []unit
	for _, node := range kfdNodes(root) {
		if !mayOpen(node.render) {
			continue
		}
		address := node.slot + "0"
		i := slices.IndexFunc(cards, func(card topo.Device) bool { return strings.HasPrefix(card.Address, node.slot) })
		if i >= 0 {
			address = cards[i].Address
		}
		units = append(units, unit{Device: cardAt(cards, topo.AMD, address), uuid: node.uuid})
	}
	return units
}

// applyROCrList stops at a repeat, and at an entry that names no single GPU. A described machine has no UUIDs to check.
func applyROCrList(units []unit, list string, described bool) []unit {
	var kept []unit
	var seen []int
	for _, entry := range entriesOf(list) {
		matches := matching(units, entry)
		isNew := !slices.ContainsFunc(kept, func(u unit) bool { return u.Name == entry })
		switch {
		case len(matches) == 1 && !slices.Contains(seen, matches[0]):
			kept, seen = append(kept, units[matches[0]].calledBy(entry)), append(seen, matches[0])
		case described && len(units) > 0 && isUUID(entry) && isNew:
			kept = append(kept, unplaced(topo.AMD, len(kept), entry))
		default:
			return kept
		}
	}
	return kept
}

// applyHIPList stops at an entry that names nothing, but passes over a repeat, and takes the first of several matches.
func applyHIPList(units []unit, list string) []unit {
	var kept []unit
	var seen []int
	for _, entry := range entriesOf(list) {
		matches := matching(units, entry)
		if len(matches) == 0 {
			break
		}
		if !slices.Contains(seen, matches[0]) {
			kept, seen = append(kept, units[matches[0]]), append(seen, matches[0])
		}
	}
	return kept
}
