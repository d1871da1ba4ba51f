package place

import (
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
)

// Finder finds nodes by any of their names, whole or short, in any letter case.
type Finder struct {
	names []string
	index map[string]int
}

// NewFinder indexes some nodes.
func NewFinder(nodes []Node) Finder {
	f := Finder{index: map[string]int{}}
	for i, node := range slices.Backward(nodes) {
		label, _, _ := strings.Cut(strings.ToLower(node.Name), ".")
		f.index[label] = i
		if node.Local {
			f.index["localhost"] = i
		}
	}
	for i, node := range nodes {
		f.names = append(f.names, node.Name)
		for _, known := range append([]string{node.Name}, node.Aliases...) {
			f.index[strings.ToLower(known)] = i
		}
	}
	return f
}

// Find returns a node's index.
func (f Finder) Find(name string) (int, error) {
	i, found := f.index[strings.ToLower(name)]
	if !found {
		return 0, job.Errorf("%s is not one of this launch's hosts (%.200s)", wording.Show(name), hostlist.Fold(f.names)).
			Advise("add it to the host list or the allocation")
	}
	return i, nil
}
