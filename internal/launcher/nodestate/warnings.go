package nodestate

import (
	"fmt"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
)

// WarningsFor gives each warning of the nodes that a plan uses once, with the hosts from which it came.
func (f Facts) WarningsFor(plan *job.Plan) []string {
	var texts []string
	hosts := map[string][]string{}
	for _, node := range plan.Nodes {
		for _, text := range f.Warnings[node.Node] {
			if hosts[text] == nil {
				texts = append(texts, text)
			}
			hosts[text] = append(hosts[text], f.Nodes[node.Node].Name)
		}
	}

	for i, text := range texts {
		texts[i] = fmt.Sprintf("on %.100s, %s", hostlist.Fold(hosts[text]), text)
	}
	return texts
}
