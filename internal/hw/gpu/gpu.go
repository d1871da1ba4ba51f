// Package gpu knows how each vendor's runtime numbers GPUs and is told which to use. It reads the drivers' files, and
// loads no runtime.
package gpu

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// unit is what a runtime counts as one GPU: a card, a partition or a tile.
type unit struct {
	topo.Device
	uuid string
}

// offer is what one vendor's runtime would give the job.
type offer struct {
	// present holds what it finds, and granted what its variables leave of that.
	present, granted []unit
	// listed is set if a variable of this very vendor chooses among them.
	listed bool
}

// claim ranks the vendors of a node, which often has a display card beside its accelerators.
func (o offer) claim() int {
	switch {
	case len(o.present) == 0:
		return 0
	case o.listed && len(o.granted) > 0 && o.computes():
		return 4
	case o.listed && len(o.granted) > 0:
		return 3
	case o.computes():
		return 2
	}
	return 1
}

func (o offer) computes() bool {
	return slices.ContainsFunc(o.present, func(u unit) bool { return u.Class != topo.VGA })
}

// Granted returns the GPUs that the job may use, of one vendor and in PCI order, with their names. cards are what hwloc
// sees. root is where /proc, /sys and /dev are, or "" for a machine that is only described. grant is as for
// AreListsGranted.
func Granted(cards []topo.Device, env job.Env, root string, grant ...string) []topo.Device {
	offers := []offer{
		offerOfNVIDIA(ofVendor(cards, topo.NVIDIA), env, root),
		offerOfAMD(ofVendor(cards, topo.AMD), env, root),
		offerOfIntel(ofVendor(cards, topo.Intel), env, root),
	}
	best := slices.MaxFunc(offers, func(a, b offer) int { return cmp.Compare(a.claim(), b.claim()) })
	if len(best.present) == 0 {
		return listed(env, grant)
	}

	var granted []topo.Device
	for _, u := range best.granted {
		granted = append(granted, u.Device)
	}
	slices.SortStableFunc(granted, func(a, b topo.Device) int { return cmp.Compare(a.Index, b.Index) })
	return granted
}

// Confine returns an environment in which a rank sees just these GPUs, of which there is at least one.
func Confine(env job.Env, gpus []topo.Device) job.Env {
	var names []string
	for _, device := range gpus {
		names = append(names, device.Name)
	}
	list := strings.Join(names, ",")

	switch gpus[0].Vendor {
	case topo.NVIDIA:
		return env.With(job.Env{CUDAList + "=" + list}, gpus[0].Numbering)
	case topo.AMD:
		// HIP and OpenCL would apply theirs to what is left.
		return env.Without(job.Names(listsAboveROCr()...)).With(job.Env{rocrList + "=" + list})
	case topo.Intel:
		return env.With(job.Env{zeList + "=" + inVariable(zeList, list)}, gpus[0].Numbering)
	}
	return narrowLists(env, list)
}

// Hide returns an environment in which a rank sees none of a node's GPUs, of which there is at least one.
func Hide(env job.Env, gpus []topo.Device) job.Env {
	return Confine(env, []topo.Device{{Vendor: gpus[0].Vendor}})
}

func ofVendor(cards []topo.Device, vendor topo.Vendor) []topo.Device {
	return slices.DeleteFunc(slices.Clone(cards), func(card topo.Device) bool { return card.Vendor != vendor })
}

// cardAt falls back on a card that is near no CPU, since a driver may know one that hwloc does not.
func cardAt(cards []topo.Device, vendor topo.Vendor, address string) topo.Device {
	i := slices.IndexFunc(cards, func(card topo.Device) bool { return card.Address == address })
	if i < 0 {
		return topo.Device{Vendor: vendor, Address: address}
	}
	return cards[i]
}

func wholeCards(cards []topo.Device) []unit {
	var units []unit
	for _, card := range cards {
		units = append(units, unit{Device: card})
	}
	return units
}

// number names units by their place in the runtime's order, which they are in, and indexes them in PCI order.
// A card of which the runtime sees nothing takes up one index.
func number(units []unit, cards []topo.Device) {
	var addresses []string
	for _, u := range units {
		addresses = append(addresses, u.Address)
	}
	for _, card := range cards {
		if !slices.Contains(addresses, card.Address) {
			addresses = append(addresses, card.Address)
		}
	}
	slices.SortFunc(addresses, topo.CompareAddresses)

	earlier := map[string]int{}
	for i, u := range units {
		units[i].Name = strconv.Itoa(i)
		units[i].Index = slices.Index(addresses, u.Address) + earlier[u.Address]
		earlier[u.Address]++
	}
}

func entriesOf(list string) []string {
	entries := strings.Split(list, ",")
	for i := range entries {
		entries[i] = strings.TrimSpace(entries[i])
	}
	return entries
}

// numberBelow reads an entry that counts among n things.
func numberBelow(entry string, n int) (i int, valid bool) {
	i, err := strconv.Atoi(entry)
	return i, err == nil && i >= 0 && i < n
}

// matching returns the positions of the units that an entry names, by number or by the start of a UUID.
func matching(units []unit, entry string) []int {
	if i, valid := numberBelow(entry, len(units)); valid {
		return []int{i}
	}

	var found []int
	for i, u := range units {
		if abbreviates(entry, u.uuid) {
			found = append(found, i)
		}
	}
	return found
}

func abbreviates(entry, uuid string) bool {
	return len(entry) > len(uuidPrefix) && strings.HasPrefix(strings.ToUpper(uuid), strings.ToUpper(entry))
}

// calledBy keeps the UUID by which a list has chosen a unit.
func (u unit) calledBy(entry string) unit {
	if abbreviates(entry, u.uuid) {
		u.Name = entry
	}
	return u
}

// unplaced is a GPU that was granted, though nothing says where it is.
func unplaced(vendor topo.Vendor, index int, name string) unit {
	return unit{Device: topo.Device{Index: index, Vendor: vendor, Name: name}}
}

// mayOpen also fails for a device file that a cgroup denies.
func mayOpen(path string) bool { return unix.Access(path, unix.R_OK|unix.W_OK) == nil }

func readFacts(path, separator string) map[string]string {
	facts := map[string]string{}
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(line, separator)
		facts[key] = strings.TrimSpace(value)
	}
	return facts
}

// below lists the files that match a pattern, in a directory whose own name is no pattern.
func below(dir, pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(dir), pattern)
	for i := range paths {
		paths[i] = filepath.Join(dir, paths[i])
	}
	return paths
}
