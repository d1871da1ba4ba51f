package rendezvous

import (
	"context"
	"slices"
	"sync"

	"tutti/internal/start"
	"tutti/internal/start/dial"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/subprocess"
)

// nowhere is the address of an agent that has not started. No parent can dial it, so the launcher is asked to, and
// knows why.
const nowhere = "none"

// method has the members start agents, and dials those.
type method struct {
	start.Simple
	nodes  *gathering
	direct start.Connector
	dialer dial.Dialer

	mu sync.Mutex
	// failures holds, by host, why an agent has not started.
	failures map[string]error
}

func newMethod(nodes *gathering, direct start.Connector, config start.Config) *method {
	dialer := dial.Dialer{Config: config, Secret: mtls.NewSecret()}
	return &method{nodes: nodes, direct: direct, dialer: dialer, failures: map[string]error{}}
}

// Traits say that each node keeps what it was started with. Nothing need be added to that, so all counts as an echo.
func (m *method) Traits() start.Traits {
	config := m.dialer.Config
	return start.Traits{
		Way: "by the tutti that joined from there", Equipped: true, Echoes: []string{"*"},
		Home: &start.Home{Env: config.OwnEnv, Dir: config.Dir},
	}
}

// Start never fails, since the nodes of a wave do not depend on each other.
func (m *method) Start(ctx context.Context, routes []start.Route) (start.Wave, error) {
	config := m.dialer.Config
	ctx, cancel := deadlines.WithLimit(ctx, config.Remote.Timeout)
	defer cancel()

	wanted := agentOrder{
		Secret: m.dialer.Secret.Text(), Interface: config.Remote.Interface, Ports: config.Remote.Ports,
		Daemon: config.Daemons, KeepDaemons: config.Settings.KeepDaemons,
	}
	routes = slices.Clone(routes)
	var indexes []int
	for _, route := range routes {
		if !route.Direct {
			indexes = append(indexes, m.nodes.indexes[route.Host])
		}
	}

	states := m.nodes.meeting.startAgents(ctx, indexes, wanted)
	for i, route := range routes {
		if !route.Direct {
			routes[i].Addresses = m.addressesOf(route.Host, states[m.nodes.indexes[route.Host]])
		}
	}
	return start.Wave{Routes: routes}, nil
}

func (m *method) addressesOf(host string, state memberState) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.failures, host)

	reason := start.NoAnswer(m.dialer.Config.Remote.Timeout)
	switch {
	case !state.present:
		reason = memberGone
	case state.agent.Ended:
		reason = state.agent.Fate
	case state.agent.Addresses != nil:
		return state.agent.Addresses
	}
	m.failures[host] = start.Failure(host, "cannot start on %s: %s", host, reason)
	return []string{nowhere}
}

const memberGone = "the tutti that joined from there has gone"

// Connect dials an agent, or starts node 0's.
func (m *method) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	if route.Direct {
		return m.direct.Connect(ctx, route)
	}

	m.mu.Lock()
	failure := m.failures[route.Host]
	m.mu.Unlock()
	if failure != nil {
		return nil, failure
	}
	return m.dialer.Connect(ctx, route)
}

// Explain gives what the member has said of its agent, or that it has gone itself.
func (m *method) Explain(host string) string {
	index := m.nodes.indexes[host]
	state := m.nodes.meeting.stateOf(index)
	if index > 0 && !state.present && state.agent.Fate == "" {
		return memberGone
	}
	return state.agent.Fate
}

// Close waits to hear what has become of the agents that were lost.
func (m *method) Close(ctx context.Context, aftermath start.Aftermath) {
	var awaited []int
	for _, host := range aftermath.Lost {
		awaited = append(awaited, m.nodes.indexes[host])
	}
	if aftermath.Silent {
		awaited = nil
	}

	ctx, cancel := context.WithTimeout(ctx, subprocess.ExitWait/2)
	defer cancel()
	m.nodes.meeting.finishAgents(ctx, awaited)
}
