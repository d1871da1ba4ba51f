package gpu

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

const (
	// CUDAList is the variable that chooses among NVIDIA's GPUs. HIP reads it too.
	CUDAList  = "CUDA_VISIBLE_DEVICES"
	cudaOrder = "CUDA_DEVICE_ORDER"
	migPrefix = "MIG-"
)

func offerOfNVIDIA(cards []topo.Device, env job.Env, root string) offer {
	present := wholeCards(cards)
	if root != "" {
		present = askNVIDIA(cards, root)
	}
	number(present, cards)

	// CUDA's default is the fastest first, but schedulers' numbers are in PCI order. A stated order stands.
	order := "PCI_BUS_ID"
	if env.Get(cudaOrder) == "FASTEST_FIRST" {
		order = "FASTEST_FIRST"
	}
	byNumber := present
	if order != "PCI_BUS_ID" && ofSeveralModels(present) {
		byNumber = nil // only CUDA knows which is the fastest
		for i, u := range present {
			byNumber = append(byNumber, unplaced(topo.NVIDIA, i, u.Name))
		}
	}

	granted := byNumber
	list, listed := env.Lookup(CUDAList)
	if listed {
		granted = applyCUDAList(present, byNumber, list)
	}
	for i := range granted {
		granted[i].Numbering = []string{cudaOrder + "=" + order}
	}
	return offer{present: present, granted: granted, listed: listed}
}

func ofSeveralModels(units []unit) bool {
	return slices.ContainsFunc(units, func(u unit) bool { return u.Product != units[0].Product })
}

// nvidiaFiles has one file for each GPU that the driver serves. A container gets only those of its own GPUs, though its
// sysfs shows them all.
func nvidiaFiles(root string) []string { return below(root, "proc/driver/nvidia/gpus/*/information") }

func nvidiaUUIDs(root string) []string {
	var uuids []string
	for _, file := range nvidiaFiles(root) {
		uuids = append(uuids, readFacts(file, ":")["GPU UUID"])
	}
	return uuids
}

// askNVIDIA returns the GPUs that CUDA could open, in PCI order.
func askNVIDIA(cards []topo.Device, root string) []unit {
	// After a boot there are no device files until the first program that uses CUDA has them made.
	unmade := len(below(root, "dev/nvidiactl")) == 0 && len(below(root, "dev/nvidia[0-9]*")) == 0

	var units []unit
	for _, file := range nvidiaFiles(root) {
		facts := readFacts(file, ":")
		opens := unmade || mayOpen(filepath.Join(root, "dev/nvidia"+facts["Device Minor"]))
		if opens && facts["GPU Excluded"] != "Yes" {
			card := cardAt(cards, topo.NVIDIA, filepath.Base(filepath.Dir(file)))
			units = append(units, unit{Device: card, uuid: facts["GPU UUID"]})
		}
	}
	slices.SortFunc(units, func(a, b unit) int { return topo.CompareAddresses(a.Address, b.Address) })
	return units
}

// applyCUDAList stops at the first entry that names no single GPU. A repeat leaves CUDA with none at all.
func applyCUDAList(present, byNumber []unit, list string) []unit {
	var kept []unit
	var identities []string
	for _, entry := range entriesOf(list) {
		u, found := findCUDAEntry(present, byNumber, entry, len(kept))
		if !found {
			break
		}

		identity := cmp.Or(u.Address, u.Name)
		if slices.Contains(identities, identity) {
			return nil
		}
		kept, identities = append(kept, u), append(identities, identity)
	}
	return kept
}

func findCUDAEntry(present, byNumber []unit, entry string, position int) (u unit, found bool) {
	if i, valid := numberBelow(entry, len(byNumber)); valid {
		return byNumber[i], true
	}
	if strings.HasPrefix(entry, migPrefix) {
		return migInstance(present, entry, position), len(present) > 0
	}

	matches := matching(present, entry)
	if len(matches) == 1 {
		return present[matches[0]].calledBy(entry), true
	}
	mayBeUnread := slices.ContainsFunc(present, func(u unit) bool { return isUnread(u.uuid) })
	return unplaced(topo.NVIDIA, position, entry), len(matches) == 0 && mayBeUnread && isUUID(entry)
}

// migInstance takes the list's word, as the driver's files do not have the instances' UUIDs. The card is known where
// there is only one, or from the older form of name, MIG-GPU-UUID/GI/CI.
func migInstance(present []unit, entry string, position int) unit {
	instance := unplaced(topo.NVIDIA, position, entry)
	card, _, _ := strings.Cut(strings.TrimPrefix(entry, migPrefix), "/")
	for _, u := range present {
		if len(present) == 1 || abbreviates(card, u.uuid) {
			instance.Near = u.Near
		}
	}
	return instance
}
