package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/proc"
	"tutti/internal/role"
	"tutti/internal/secure"
	"tutti/internal/wire"
)

// sweepLimit bounds the step that cleans up after agents that Slurm killed.
const sweepLimit = 5 * time.Second

// Step is the one Slurm step to which all agents of a launch belong.
type Step struct {
	Secret  *secure.Secret
	starter Starter
	shape   stepShape
	srun    *carrier
	heard   chan struct{} // closed when srun's stdout has ended

	mu    sync.Mutex
	fates map[string]string
}

// StartStep starts an agent on each peer, and fills in its addresses.
func (s Starter) StartStep(ctx context.Context, slurmJob string, peers []wire.Peer) (*Step, error) {
	answer, err := Query(ctx, s.Table, StepEnv(s.Setup.Spec.Env), "srun", "--version")
	step := &Step{Secret: s.Secret, starter: s, shape: stepShape{job: slurmJob}, heard: make(chan struct{}), fates: map[string]string{}}
	if err == nil {
		step.shape.version, err = parseSlurmVersion(answer)
	}
	if err != nil {
		return nil, job.Errorf("cannot start a step of Slurm job %s: %v", slurmJob, err).Advise("put srun on PATH, or use --launcher ssh or --launcher local")
	}
	for _, peer := range peers {
		step.shape.hosts = append(step.shape.hosts, peer.Host)
	}
	step.shape.network, step.shape.jobVNI = s.Setup.Spec.Env.Get("SLURM_NETWORK"), s.Setup.Settings.JobVNI
	if step.shape.needsSwitchParameters() {
		// If this fails nothing is asked for, and the agents report what that leaves them.
		config, _ := Query(ctx, s.Table, StepEnv(s.Setup.Spec.Env), "scontrol", "show", "config")
		step.shape.switchParameters = SlurmSetting(config, "SwitchParameters")
	}
	addresses, err := step.run(ctx, s.Setup.Remote.Timeout)
	if err != nil {
		return nil, err
	}
	for i := range peers {
		peers[i].Addresses = addresses[peers[i].Host]
	}
	go step.collectFates()
	return step, nil
}

// run starts srun and returns once every agent listens.
func (s *Step) run(ctx context.Context, limit time.Duration) (map[string][]string, error) {
	setup := s.starter.Setup
	env := StepEnv(setup.Spec.Env)
	path, err := proc.Find("srun", env.Get("PATH"))
	if err == nil {
		argv := slices.Concat([]string{"srun"}, s.shape.flags(), []string{"/bin/sh", "-c", s.starter.launch(role.LinkListen).firstScript()})
		s.srun, err = startCarrier(s.starter.Table, proc.Command{Path: path, Argv: argv, Env: env})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot run srun: %w", err)
	}
	ctx, done := withPatience(ctx, limit)
	defer done()
	spare := context.AfterFunc(ctx, func() { _ = s.srun.Close() })
	addresses := map[string][]string{}
	if err = s.converse(addresses); spare() && err == nil {
		return addresses, nil
	}
	s.end(time.Second)
	if failure, explained := errors.AsType[*job.Failure](err); explained {
		return nil, failure
	}
	silent := slices.DeleteFunc(slices.Clone(s.shape.hosts), func(host string) bool { return addresses[host] != nil })
	reason := s.complaint()
	if errors.Is(context.Cause(ctx), errOverdue) {
		reason = fmt.Sprintf("no answer for %v (--node-timeout)", limit)
	}
	return nil, nodeFailure(append(silent, "")[0], "srun could not start tutti on %s: %s", hostlist.Fold(silent), reason)
}

// converse goes in rounds, because all nodes read the same stdin: it answers only when every node has spoken.
func (s *Step) converse(addresses map[string][]string) error {
	s.tellSecret()
	for late := false; ; late = true {
		var need report
		for waiting := len(s.shape.hosts) - len(addresses); waiting > 0; waiting-- {
			r, err := nextReport(s.srun.reader)
			switch {
			case err != nil:
				return err
			case r.word == saysAgent:
				addresses[r.node] = strings.Fields(r.text)
			case r.word == saysSend, r.word == saysMissing && checkPlatform(r.node, r.text) == nil:
				need = r
			default:
				return provide(s.srun, r.node, r)
			}
		}
		switch {
		case need.word != "":
			if err := provide(s.srun, need.node, need); err != nil {
				return err
			}
		case len(addresses) == len(s.shape.hosts):
			if late { // on some nodes, sh read the secret in tutti's place
				s.tellSecret()
			}
			return nil
		}
	}
}

func (s *Step) tellSecret() { Report(s.srun, "-", saysSecret, s.starter.Secret.Text()) }

func (s *Step) collectFates() {
	defer close(s.heard)
	for {
		r, err := nextReport(s.srun.reader)
		if err != nil {
			return
		}
		s.mu.Lock()
		if r.word == saysFate && len(s.fates) < len(s.shape.hosts) {
			s.fates[r.node] = r.text
		}
		s.mu.Unlock()
	}
}

// Died is closed when srun has exited.
func (s *Step) Died() <-chan struct{} { return s.srun.process.Done() }

// Fate says what became of srun, which has exited.
func (s *Step) Fate() string { return "srun " + job.Fate(s.srun.process.Wait()) }

// Explain says why a node's agent went away, or "" if nobody said.
func (s *Step) Explain(host string) string {
	select {
	case <-s.Died():
		if s.srun.process.Wait().Signaled() {
			return s.Fate()
		}
	default:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, line := range s.srun.lastLines() {
		if strings.Contains(line, "CANCELLED") && strings.Contains(line, "TIME LIMIT") {
			return "the Slurm job reached its time limit"
		} else if strings.Contains(line, "CANCELLED") {
			return "the Slurm job or its step was cancelled"
		}
	}
	return cmp.Or(s.srun.fate(host), s.fates[host])
}

// complaint gives srun's first error, which the later ones only follow from.
func (s *Step) complaint() string {
	if fate := s.srun.fate("-"); fate != "" {
		return fate
	}
	for _, line := range s.srun.lastLines() {
		if _, text, found := strings.Cut(line, "error: "); found {
			return job.Show(text)
		}
	}
	return s.srun.lastWords()
}

// Finish waits for the step to end, which it does when its agents have. With a node cut off that can take
// minutes, so hurry makes the wait short.
func (s *Step) Finish(hurry bool) {
	limit := exitWait
	if hurry {
		limit = time.Second
	}
	s.srun.closeStdin()
	select {
	case <-s.heard:
	case <-time.After(limit):
	}
	s.end(limit)
	<-s.heard
}

// end gives srun some time, and then has it cancel the step.
func (s *Step) end(limit time.Duration) {
	_ = s.srun.Close()
	cancel := time.AfterFunc(limit, func() { s.srun.process.Signal(syscall.SIGTERM) })
	defer cancel.Stop()
	s.srun.end(limit + time.Second)
}

// Sweep removes the files on nodes where Slurm killed agent and keeper together, as it does when srun dies.
// It starts agents there and lets them go at once, since every keeper sweeps as it ends.
func (s *Step) Sweep(hosts []string) {
	again := &Step{starter: s.starter, shape: s.shape}
	again.shape.hosts = hosts
	if _, err := again.run(context.Background(), sweepLimit); err == nil {
		again.end(sweepLimit)
	}
}
