package cli

import (
	"slices"
	"strings"

	"tutti/internal/job"
)

func bindGPUs(p *parser, value string) error {
	head, lists, _ := strings.Cut(strings.ToLower(value), ":")
	switch head {
	case "none":
		return p.placement.gpusPerRank("0")
	case "closest":
		return p.placement.gpusPerRank("1")
	case "list":
		return p.placement.listGPUs(lists)
	}
	return job.Errorf("unknown value %q", value).Advise("use none, closest, list:0:1 or --gpus-per-rank")
}

// listGPUs reads "0:1,2" or "0.0:0.1".
func (p *placement) listGPUs(text string) error {
	const cards, tiles = `\d{1,4}([:,]\d{1,4})*`, `\d{1,4}\.\d([:,]\d{1,4}\.\d)*`
	if !matches(cards+"|"+tiles, text) {
		return job.Errorf("%.60q is not a list of GPUs", text).
			Advise("name whole GPUs as in list:0:1,2, or tiles as in list:0.0:0.1")
	}

	p.policy.GPUsPerRank, p.policy.AllGPUs, p.policy.GPULists = 0, false, nil
	for list := range strings.SplitSeq(text, ":") {
		p.policy.GPULists = append(p.policy.GPULists, strings.Split(list, ","))
	}
	return nil
}

// exposeTiles has the nodes count the listed tiles as GPUs. Level Zero knows a name such as 0.1 in only one hierarchy.
func exposeTiles(lists [][]string, v *variables) {
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
	if len(names) > 0 && strings.Contains(names[0], ".") {
		v.setForAll("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE")
		v.setForAll("ZE_AFFINITY_MASK", strings.Join(names, ","))
	}
}
