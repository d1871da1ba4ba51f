package flux

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"tutti/internal/start"
	"tutti/internal/start/dial"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/subprocess"
)

// method starts each wave with one flux exec, which needs no free cores and leaves nothing in a job's record.
type method struct {
	start.Simple
	dialer dial.Dialer
	// local serves the Direct route.
	local start.Connector
	// brokers holds the rank of each host's broker.
	brokers map[string]int

	mu    sync.Mutex
	waves []*wave
	// closed waves are kept for Explain, until the method begins again.
	closed bool
}

func newMethod(config start.Config, local start.Connector, brokers map[string]int) *method {
	return &method{dialer: dial.Dialer{Config: config, Secret: mtls.NewSecret()}, local: local, brokers: brokers}
}

// Traits do not count on the brokers' SIGTERM, which comes only as each of them exits. The launcher has Flux's signal
// long before that, and passes it on.
func (*method) Traits() start.Traits {
	// Of an agent's variables, only those that it has adopted come from Flux, and the ranks get those by other rules.
	return start.Traits{Scheduler: "Flux", Way: "through flux exec", Whole: true, Equipped: true, Echoes: []string{"*"}}
}

// Start returns once every agent on another node listens.
func (m *method) Start(ctx context.Context, routes []start.Route) (start.Wave, error) {
	hosts := map[int]string{}
	for _, route := range routes {
		if !route.Direct {
			hosts[m.brokers[route.Host]] = route.Host
		}
	}
	if len(hosts) == 0 {
		return start.Wave{Routes: routes}, nil
	}

	w, err := startWave(ctx, m.dialer, hosts)
	if err != nil {
		return start.Wave{}, err
	}
	m.remember(w)

	routes = slices.Clone(routes)
	for i, route := range routes {
		if !route.Direct {
			routes[i].Addresses, routes[i].Alias = w.agents.Addresses(route.Host), strconv.Itoa(m.brokers[route.Host])
		}
	}
	return start.Wave{Routes: routes}, nil
}

func (m *method) remember(w *wave) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		m.waves, m.closed = nil, false
	}
	m.waves = append(m.waves, w)
}

func (m *method) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	if route.Direct {
		return m.local.Connect(ctx, route)
	}
	return m.dialer.Connect(ctx, route)
}

// Explain gives what flux exec or the node's keeper has said.
func (m *method) Explain(host string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.waves {
		if fate := w.agents.Fate(host); fate != "" {
			return fate
		}
	}
	return ""
}

// Close waits for each flux exec to end.
func (m *method) Close(ctx context.Context, aftermath start.Aftermath) {
	m.mu.Lock()
	var open []*wave
	if !m.closed {
		open, m.closed = m.waves, true
	}
	m.mu.Unlock()

	limit := subprocess.ExitWait
	if aftermath.Silent {
		limit = time.Second
	}
	var closing sync.WaitGroup
	for _, w := range open {
		closing.Go(func() { w.finish(ctx, limit) })
	}
	closing.Wait()
}
