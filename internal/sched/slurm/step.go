package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
	"tutti/internal/sched/slurm/stepd"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/start/dial"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/subprocess"
)

// nodeVariable gives a task the name by which Slurm knows its node, which may not be its host name.
const nodeVariable = "SLURMD_NODENAME"

// step is one srun, whose tasks become agents.
type step struct {
	shape  shape
	srun   *subprocess.Helper
	agents *dial.Crowd
}

// startStep returns once every agent listens.
func startStep(ctx context.Context, dialer Dialer, env job.Env, shape shape, limit time.Duration) (*step, error) {
	config := dialer.Config
	scripts := bootstrap.Scripts{Binary: config.Binary, Options: keeperOptions(config), NodeVariable: nodeVariable}
	srun, err := runSrun(config.Processes, env, append(shape.flags(), "/bin/sh", "-c", scripts.First()))
	if err != nil {
		return nil, fmt.Errorf("cannot run srun: %w", err)
	}
	next := func() (bootstrap.Report, error) { return bootstrap.Next(srun.Stdout) }
	s := &step{shape: shape, srun: srun, agents: dial.NewCrowd(shape.hosts, srun, next)}

	answering, cancel := deadlines.WithLimit(ctx, limit)
	defer cancel()
	spare := context.AfterFunc(answering, func() { _ = srun.Close() })
	err = s.agents.Converse(scripts, dial.Admission(dialer.Secret))
	inTime := spare()
	if err == nil && inTime {
		go s.agents.CollectFates()
		return s, nil
	}

	overdue := deadlines.Overdue(answering)
	s.end(context.WithoutCancel(ctx), time.Second)
	if failure, explained := errors.AsType[*job.Failure](err); explained {
		return nil, failure
	}
	reason := s.complaint()
	if overdue {
		reason = start.NoAnswer(limit)
	}
	silent := s.agents.Silent()
	first := append(silent, "")[0]
	if isStepLimit(reason) {
		return nil, outOfSteps(first, hostlist.Fold(silent), shape.job.ID)
	}
	return nil, start.Failure(first, "srun could not start tutti on %s: %s", hostlist.Fold(silent), reason)
}

func keeperOptions(config start.Config) reexec.Options {
	options := dial.ListenOptions(config)
	options.Signaller = stepd.Name
	return options
}

func runSrun(starter proc.Starter, env job.Env, args []string) (*subprocess.Helper, error) {
	path, err := proc.Find("srun", env.Get("PATH"))
	if err != nil {
		return nil, err
	}
	return subprocess.Start(starter, proc.Command{Path: path, Argv: append([]string{"srun"}, args...), Env: env})
}

// ownFate says what became of srun, which has exited.
func (s *step) ownFate() string { return "srun " + job.Fate(s.srun.Outcome()) }

// signalled reports whether srun has died of a signal, whereupon Slurm cancels its step.
func (s *step) signalled() bool {
	select {
	case <-s.srun.Done():
		return s.srun.Outcome().Signaled()
	default:
		return false
	}
}

func (s *step) explain(host string) string {
	if s.signalled() {
		return s.ownFate()
	}

	lines := s.srun.LastLines()
	if eviction := evictionInLines(lines); eviction != "" {
		return reasonFor(eviction).Failure("Slurm", syscall.SIGKILL).Message
	}
	return cmp.Or(bootstrap.FateIn(lines, host), s.agents.Fate(host), killedIn(lines, host))
}

// killedIn is for a keeper whose agent Slurm has killed before it could speak. Once the step is being ended, all
// keepers are killed.
func killedIn(lines []string, host string) string {
	for _, line := range lines {
		switch {
		case strings.Contains(line, "forcing job termination"), strings.Contains(line, "step aborted"):
			return ""
		case strings.HasPrefix(line, "srun: error: "+host+": task ") && strings.HasSuffix(line, ": Killed"):
			return "tutti's keeper was killed"
		}
	}
	return ""
}

// complaint gives srun's first error, which the later ones only follow from.
func (s *step) complaint() string {
	lines := s.srun.LastLines()
	if fate := bootstrap.FateIn(lines, bootstrap.AnyNode); fate != "" {
		return fate
	}
	for _, line := range lines {
		if _, text, found := strings.Cut(line, "error: "); found {
			return wording.Show(text)
		}
	}
	return s.srun.LastWords()
}

// finish waits for the step to end, which it does when its agents have.
func (s *step) finish(ctx context.Context, limit time.Duration) {
	s.srun.Signal(syscall.SIGCONT)
	s.srun.CloseStdin()
	select {
	case <-s.agents.Heard():
	case <-ctx.Done():
	case <-time.After(limit):
	}
	s.end(ctx, limit)
	<-s.agents.Heard()
}

// end gives srun some time, and then has it cancel the step.
func (s *step) end(ctx context.Context, limit time.Duration) {
	_ = s.srun.Close()
	if !s.srun.EndsWithin(ctx, limit) {
		s.srun.Signal(syscall.SIGTERM)
	}
	s.srun.End(ctx, time.Second)
}
