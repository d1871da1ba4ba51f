package pool

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
)

// maxListed bounds the lines for running jobs, and those for waiting ones.
const maxListed = 20

// Status says what runs, what waits and what is idle.
func (p *Pool) Status() string {
	var text string
	if !p.call(func() { text = p.status(time.Now()) }) {
		return ""
	}
	return text
}

func (p *Pool) status(now time.Time) string {
	var running, waiting []*client
	for _, id := range slices.Sorted(maps.Keys(p.jobs.clients)) {
		if c := p.jobs.clients[id]; c.waits() {
			waiting = append(waiting, c)
		} else {
			running = append(running, c)
		}
	}

	var text strings.Builder
	idle, all := p.scheduler.Cores()
	fmt.Fprintf(&text, "%d running, %d waiting, %d of %s idle on %s\n",
		len(running), len(waiting), idle, wording.Count(all, "core"), wording.Count(p.fleet.Roster.Present(), "node"))
	for _, clients := range [][]*client{running, waiting} {
		for _, c := range clients[:min(len(clients), maxListed)] {
			age := now.Sub(c.since).Round(time.Second)
			fmt.Fprintf(&text, "  job %d %s for %v: %.60s\n", c.PID, p.whereabouts(c), age, wording.Show(c.Title))
		}
		if len(clients) > maxListed {
			fmt.Fprintf(&text, "  and %d more\n", len(clients)-maxListed)
		}
	}
	return text.String()
}

func (p *Pool) whereabouts(c *client) string {
	if c.waits() {
		return "has waited"
	}
	var hosts []string
	for _, part := range slices.Concat(c.leases[c.id].Parts...) {
		hosts = append(hosts, p.options.Cluster.Nodes[part.Node].Name)
	}
	return fmt.Sprintf("has run on %.60s", hostlist.Fold(hosts))
}
