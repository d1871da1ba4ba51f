package flux

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
)

// fluxResources is the part of Flux's resource set, R, that tutti reads.
type fluxResources struct {
	Execution struct {
		Brokers []struct {
			Ranks    string `json:"rank"`
			Children struct {
				Cores string `json:"core"`
			} `json:"children"`
		} `json:"R_lite"`
		// Hosts names the host of each broker that is listed, in the order of their ranks.
		Hosts []string `json:"nodelist"`
	} `json:"execution"`
}

// parseFluxResources gives each host a slot for each core. Several brokers on one host describe the same cores,
// so the map has the rank of its first.
func parseFluxResources(text string) ([]job.Host, map[string]int, error) {
	var r fluxResources
	err := json.Unmarshal([]byte(text), &r)
	if err != nil {
		return nil, nil, fmt.Errorf("flux resource R did not print a resource set: %w", err)
	}
	cores, err := r.coresByBroker()
	if err != nil {
		return nil, nil, err
	}
	names, err := hostlist.Expand(strings.Join(r.Execution.Hosts, ","))
	if err != nil {
		return nil, nil, err
	}
	if len(names) != len(cores) {
		return nil, nil, fmt.Errorf("it names %s for %s", wording.Count(len(names), "host"), wording.Count(len(cores), "broker"))
	}

	var hosts []job.Host
	brokers := map[string]int{}
	for i, rank := range slices.Sorted(maps.Keys(cores)) {
		name := names[i]
		err := hostlist.Check(name)
		if err != nil {
			return nil, nil, err
		}
		if _, seen := brokers[name]; !seen && cores[rank] > 0 {
			brokers[name] = rank
			hosts = append(hosts, job.Host{Name: name, Slots: cores[rank], Limited: true})
		}
	}
	if len(hosts) == 0 {
		return nil, nil, errors.New("none of its cores is up")
	}
	return hosts, brokers, nil
}

// coresByBroker counts them, by the broker's rank.
func (r fluxResources) coresByBroker() (map[int]int, error) {
	byRank := map[int]int{}
	for _, like := range r.Execution.Brokers {
		ranks, errRanks := parseIDSet(like.Ranks)
		cores, errCores := parseIDSet(like.Children.Cores)
		err := errors.Join(errRanks, errCores)
		if err != nil {
			return nil, err
		}
		for rank := range ranks.All() {
			byRank[rank] = min(cores.Len(), job.MaxLocalRanks)
		}
	}
	return byRank, nil
}

// parseIDSet reads a list of ranges, which may be empty or in brackets.
func parseIDSet(text string) (topo.Set, error) {
	text = strings.Trim(text, "[]")
	if text == "" {
		return nil, nil
	}
	return topo.ParseSet(text)
}
