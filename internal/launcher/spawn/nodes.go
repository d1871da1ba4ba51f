package spawn

import (
	"errors"
	"maps"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/place"
	"tutti/internal/runtimes/exchange"
)

// claimNodes returns the error of a plan, or else the failure of a node that it cannot do without.
func (c *Core) claimNodes(plan *job.Plan, err error) error {
	var nodes []int
	if lacking, is := errors.AsType[*place.Lacking](err); is {
		nodes = lacking.Sure
	}
	if err == nil {
		nodes = plan.Used()
	}

	for _, node := range nodes {
		if failure := c.config.Nodes.GivenUp()[node]; failure != nil {
			return failure
		}
	}
	if err == nil {
		_ = c.config.Nodes.Need(nodes) // none has been given up
	}
	return err
}

// warnOfAbsentNodes says why a spawn that could go anywhere has fewer nodes to choose from. Each reason is given once.
func (c *Core) warnOfAbsentNodes(spec job.Spec) {
	givenUp := c.config.Nodes.GivenUp()
	if len(givenUp) == c.spawns.absent || len(spec.Apps[0].Hosts) > 0 {
		return
	}
	c.spawns.absent = len(givenUp)

	var warnings []string
	for _, node := range slices.Sorted(maps.Keys(givenUp)) {
		warnings = append(warnings, "spawning on other nodes: "+givenUp[node].Message)
	}
	c.do(Warn{Warnings: slices.Compact(warnings)})
}

// foldedHosts does its work again only when hosts have been added.
func (c *Core) foldedHosts() string {
	nodes := c.config.Nodes.All()
	if len(nodes) == c.hostCount {
		return c.hosts
	}

	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	c.hosts, c.hostCount = hostlist.Fold(names), len(nodes)
	return c.hosts
}

// hostsFor sends a child that adds hosts, and names no others, to those first and then to the launch's own.
func (c *Core) hostsFor(child exchange.Child) []job.Host {
	if len(child.Hosts) > 0 || len(child.Added) == 0 {
		return child.Hosts
	}

	hosts := slices.Clone(child.Added)
	for i, node := range c.config.Nodes.All() {
		if c.config.Open && c.config.Nodes.GivenUp()[i] == nil {
			hosts = append(hosts, job.Host{Name: node.Name})
		}
	}
	return hosts
}

// Grown ends what Grow or Add began, and has its spawn placed again.
func (c *Core) Grown() {
	c.spawns.due = slices.Insert(c.spawns.due, 0, c.spawns.placing)
	c.spawns.placing = nil
	c.placeNext()
}
