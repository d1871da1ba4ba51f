package gpu

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

const (
	zeList      = "ZE_AFFINITY_MASK"
	zeOrder     = "ZE_ENABLE_PCI_ID_DEVICE_ORDER"
	zeHierarchy = "ZE_FLAT_DEVICE_HIERARCHY"
	// composite is the hierarchy in which the mask counts cards, and 1.0 is a tile. In the others it counts tiles.
	composite = "COMPOSITE"
	// integrated is where Intel's processors have their own graphics. Level Zero counts it, but no rank is given it.
	integrated = "0000:00:02.0"
)

// absentTile is a mask that names nothing. Level Zero takes an empty one for no mask.
const absentTile = "65535"

func offerOfIntel(cards []topo.Device, env job.Env, root string) offer {
	mask := env.Get(zeList)
	listed := mask != "" && mask != "default"
	hierarchy := hierarchyOf(env)
	tiles := askDRM(cards, root)

	// Integrated graphics come first in PCI order, and last in the default one, where it cannot shift the cards'
	// numbers by being too old for the runtime. Without it the two agree, and older runtimes sort only if asked.
	order := "1"
	if stated, _ := strconv.Atoi(env.Get(zeOrder)); tiles[integrated] > 0 && stated == 0 {
		order = "0"
	}

	var all []unit
	for _, card := range inLevelZeroOrder(cards, order == "1") {
		count := tiles[card.Address]
		if hierarchy == composite {
			count = min(count, 1)
		}
		all = append(all, slices.Repeat([]unit{{Device: card}}, count)...)
	}
	number(all, cards)

	numbering := []string{zeOrder + "=" + order}
	if slices.ContainsFunc(cards, func(card topo.Device) bool { return tiles[card.Address] > 1 }) ||
		hierarchy == composite {
		numbering = append(numbering, zeHierarchy+"="+hierarchy)
	}
	for i := range all {
		all[i].Numbering = numbering
	}

	granted := all
	if listed {
		granted = applyMask(all, mask, hierarchy, tiles)
	}
	return offer{present: discrete(all), granted: discrete(granted), listed: listed}
}

// hierarchyOf defaults to FLAT, as the runtime does for cards with tiles. A mask such as 0.1 has only one meaning.
func hierarchyOf(env job.Env) string {
	stated := env.Get(zeHierarchy)
	switch {
	case stated == composite || stated == "FLAT" || stated == "COMBINED":
		return stated
	case strings.Contains(env.Get(zeList), "."):
		return composite
	}
	return "FLAT"
}

func inLevelZeroOrder(cards []topo.Device, byPCI bool) []topo.Device {
	i := slices.IndexFunc(cards, func(card topo.Device) bool { return card.Address == integrated })
	if byPCI || i < 0 {
		return cards
	}
	return slices.Concat(cards[:i], cards[i+1:], cards[i:i+1])
}

func discrete(units []unit) []unit {
	return slices.DeleteFunc(slices.Clone(units), func(u unit) bool { return u.Address == integrated })
}

// askDRM returns the number of tiles at each address that Level Zero could open.
func askDRM(cards []topo.Device, root string) map[string]int {
	tiles := map[string]int{}
	for _, card := range cards {
		dir := filepath.Join(root, "sys/bus/pci/devices", card.Address)
		_, err := os.Stat(dir)
		if root == "" || err != nil {
			tiles[card.Address] = tilesOfModel(card.Product)
			continue
		}

		opens := slices.ContainsFunc(below(dir, "drm/renderD*"), func(node string) bool {
			return mayOpen(filepath.Join(root, "dev/dri", filepath.Base(node)))
		})
		switch {
		case !opens:
		case card.Address == integrated:
			tiles[card.Address] = 1 // its second gt is the media engine
		default:
			ofXe, ofI915 := below(dir, "tile[0-9]*"), below(dir, "drm/card*/gt/gt[0-9]*")
			tiles[card.Address] = cmp.Or(len(ofXe), len(ofI915), tilesOfModel(card.Product))
		}
	}
	return tiles
}

// tilesOfModel is for where sysfs does not say. The models with two are the Max 1350, 1450 and 1550.
func tilesOfModel(product uint16) int {
	if slices.Contains([]uint16{0x0b69, 0x0bd0, 0x0bd5, 0x0bd6, 0x0bd7}, product) {
		return 2
	}
	return 1
}

// applyMask takes the mask as a set: Level Zero passes over what names nothing, and keeps its own order.
func applyMask(units []unit, mask, hierarchy string, tiles map[string]int) []unit {
	entries := entriesOf(mask)
	var kept []unit
	for _, u := range units {
		if slices.Contains(entries, u.Name) {
			kept = append(kept, u)
			continue
		}
		for tile := range tiles[u.Address] {
			part := u
			part.Name += "." + strconv.Itoa(tile)
			if hierarchy == composite && slices.Contains(entries, part.Name) {
				kept = append(kept, part)
			}
		}
	}
	return kept
}
