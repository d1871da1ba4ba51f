// Package slurm reads Slurm's allocations, and starts agents as the tasks of a step. srun's stdio carries the dialogue
// with their shells, their addresses and a secret. Parents then dial their children.
package slurm

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/start"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
)

// Method is the launcher's, inside an allocation.
type Method struct {
	Dialer
	job stepJob
	env job.Env

	mu    sync.Mutex
	steps []*step
	// closed steps are kept for Explain, until the method begins again.
	closed bool
}

// New returns the method for a Slurm job.
func New(config start.Config, ofJob stepJob) *Method {
	return &Method{
		Dialer: Dialer{Config: config, Secret: mtls.NewSecret()},
		job:    ofJob, env: srunEnv(config.Env),
	}
}

// Start runs srun, and returns once every agent listens.
func (m *Method) Start(ctx context.Context, routes []start.Route) (start.Wave, error) {
	shape, err := m.shapeFor(ctx, routes)
	if err != nil {
		return start.Wave{}, job.Errorf("cannot start a step of Slurm job %s: %v", m.job.ID, err).
			Advise("put srun on PATH, or use --launcher ssh or --launcher local")
	}
	s, err := startStep(ctx, m.Dialer, m.env, shape, m.Config.Remote.Timeout)
	if err != nil {
		return start.Wave{}, err
	}
	m.mu.Lock()
	if m.closed {
		m.steps, m.closed = nil, false
	}
	m.steps = append(m.steps, s)
	m.mu.Unlock()

	loss := make(chan *job.Failure, 1)
	go func() {
		<-s.srun.Done()
		failure := job.Errorf("lost %s: %s", hostlist.Fold(shape.hosts), s.ownFate())
		failure.Cause, failure.Host = job.CauseNodeLost, hostlist.Fold(shape.hosts)
		loss <- failure
	}()

	routes = slices.Clone(routes)
	for i := range routes {
		routes[i].Addresses = s.agents.Addresses(routes[i].Host)
	}
	return start.Wave{Routes: routes, Loss: loss}, nil
}

func (m *Method) running() []*step {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.steps
}

func (m *Method) shapeFor(ctx context.Context, routes []start.Route) (shape, error) {
	s := shape{job: m.job, network: m.Config.Env.Get("SLURM_NETWORK"), jobVNI: m.Config.Settings.Slingshot.JobVNI}
	s.outlivesNodes = m.Config.OutlivesNodes()
	s.setsGPUFrequency = len(m.env.Only(job.Names("SLURM_GPU_FREQ*"))) > 0
	s.setsCPUFrequency = m.env.Get("SLURM_CPU_FREQ_REQ") != ""
	if m.job.Heterogeneous {
		s.network = cmp.Or(m.Config.Env.Get("SLURM_NETWORK_HET_GROUP_0"), s.network)
	}
	for _, route := range routes {
		s.hosts = append(s.hosts, route.Host)
	}

	printed, err := m.srunVersion(ctx)
	if err != nil {
		return s, err
	}
	s.version, err = parseVersion(printed)
	if s.needsSwitchParameters() {
		// If this fails nothing is asked for, and the agents report what that leaves them.
		_, s.switchParameters, _ = SwitchSettings(ctx, m.Config.Processes, m.Config.Env)
	}
	return s, err
}

func (m *Method) srunVersion(ctx context.Context) (string, error) {
	if m.job.SrunVersion != "" {
		return m.job.SrunVersion, nil
	}
	return subprocess.Query(ctx, m.Config.Processes, m.env, "srun", "--version")
}

// Explain gives what srun or the node's keeper has said.
func (m *Method) Explain(host string) string {
	for _, s := range m.running() {
		if slices.Contains(s.shape.hosts, host) || host == hostlist.Fold(s.shape.hosts) {
			return s.explain(host)
		}
	}
	return ""
}

// Killed leaves out a node's failure, for which Explain names the node.
func (m *Method) Killed() start.Reason {
	for _, s := range m.running() {
		eviction := evictionInLines(s.srun.LastLines())
		if eviction != "" && eviction != job.EvictedByNodeFault && !s.signalled() {
			return reasonFor(eviction)
		}
	}
	return start.Reason{}
}

// Close waits for the steps to end.
func (m *Method) Close(ctx context.Context, aftermath start.Aftermath) {
	m.mu.Lock()
	var open []*step
	if !m.closed {
		open, m.closed = m.steps, true
	}
	m.mu.Unlock()

	var closing sync.WaitGroup
	for _, s := range open {
		closing.Go(func() { m.close(ctx, s, aftermath) })
	}
	closing.Wait()
}

// close then removes the files on nodes where Slurm killed agent and keeper together, as it does when srun dies.
// For that it starts agents there and lets them go, since every keeper sweeps as it ends.
func (m *Method) close(ctx context.Context, s *step, aftermath start.Aftermath) {
	const sweepLimit = 5 * time.Second
	if aftermath.Silent { // Slurm would wait minutes for such a node
		s.finish(ctx, time.Second)
		return
	}
	s.finish(ctx, subprocess.ExitWait)

	dirty := s.shape
	dirty.hosts = slices.DeleteFunc(slices.Clone(aftermath.Lost), func(host string) bool {
		return s.agents.Addresses(host) == nil
	})
	if len(dirty.hosts) == 0 || ctx.Err() != nil {
		return
	}
	sweep, err := startStep(ctx, m.Dialer, m.env, dirty, sweepLimit)
	if err == nil {
		sweep.finish(ctx, sweepLimit)
	}
}

// SwitchSettings asks Slurm for its SwitchType and SwitchParameters.
func SwitchSettings(ctx context.Context, starter proc.Starter, env job.Env) (kind, parameters string, err error) {
	config, err := subprocess.Query(ctx, starter, queryEnv(env), "scontrol", "show", "config")
	return setting(config, "SwitchType"), setting(config, "SwitchParameters"), err
}

// setting picks one value from the output of `scontrol show config`.
func setting(config, name string) string {
	for line := range strings.Lines(config) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
