package launcher

import (
	"context"
	"slices"
	"strings"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/restart"
	"tutti/internal/launcher/verdict"
	"tutti/internal/tree/input"
	"tutti/internal/tree/output"
)

// series is what lasts from one attempt of a launch to the next. Only one launcher at a time uses it.
type series struct {
	restart.Series
	command     job.Command
	options     Options
	began       time.Time
	sharedNodes *sharedNodes
	files       *output.Files
	stdin       *input.Source

	// opensAt is when the next attempt may begin. cancellation is a signal that came too late for the last one.
	opensAt      time.Time
	cancellation *job.Failure
	// notices are said when the next attempt's launcher begins.
	notices []string
}

// attemptEnd is how an attempt ended.
type attemptEnd struct {
	Result
	lost []int
	// again means that another is to follow, and ran that this one came as far as starting ranks.
	again, ran   bool
	cancellation *job.Failure
}

func newSeries(command job.Command, options Options) *series {
	now := time.Now()
	s := &series{
		Series: restart.Series{Max: command.Settings.MaxRestarts}, command: command, options: options, began: now,
		opensAt:     now,
		sharedNodes: &sharedNodes{ledger: options.Ledger, trial: command.DryRun}, files: output.NewFiles(),
	}
	if command.Settings.Tolerant { // a lost node must take no other with it
		s.command.Remote.FanOut = len(options.Cluster.Routes)
	}
	s.stdin = input.Open(options.Stdin, s.Max > 0)
	return s
}

func (s *series) attempt(ctx context.Context) attemptEnd {
	var known place.Lacking
	for { // each further round knows of more nodes
		l := newLauncher(s, s.opensAt)
		result := l.run(ctx, known)
		s.command.Warnings, s.notices = nil, nil
		if l.growth.again && result.Failure == nil {
			known = l.growth.asked
			s.stdin.Rewind()
			continue
		}

		ended := *l.exit
		if l.growth.begun {
			s.noteCutoffs(l.cutoffs, l.emptied, ended)
		}
		return attemptEnd{result, s.withSilent(l.lost, ended), l.restarts, l.growth.begun, ended.Cancellation}
	}
}

// withSilent adds the nodes that stopped answering while the attempt ended.
func (s *series) withSilent(lost []int, result control.Result) []int {
	lost = append(slices.Clone(lost), s.nodesCalled(result.Silent)...)
	if result.Failure != nil && s.isDeadSpare(result.Failure) {
		lost = append(lost, s.nodesCalled([]string{result.Failure.Host})...)
	}
	return slices.Compact(slices.Sorted(slices.Values(lost)))
}

func (s *series) nodesCalled(hosts []string) (nodes []int) {
	for i := 0; len(hosts) > 0 && i < len(s.options.Cluster.Nodes); i++ {
		if slices.Contains(hosts, s.options.Cluster.Nodes[i].Name) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

// isDeadSpare tells a restart's failure to start on one node. A step that fails as a whole blames its first.
func (s *series) isDeadSpare(failure *job.Failure) bool {
	nodes := s.nodesCalled([]string{failure.Host})
	if failure.Cause != job.CauseNodeStart || s.Plan == nil || len(nodes) == 0 || slices.Contains(s.Lost, nodes[0]) {
		return false
	}
	return !s.options.Method.Traits().Whole || !s.Plan.Layout.Has(nodes[0])
}

// judge says whether an attempt is to be followed by another, and then gives the line for the user.
func (s *series) judge(result control.Result, lost []int, ran bool) (line string, again bool) {
	failure := result.Failure
	var hosts []string
	for _, node := range s.withSilent(lost, result) {
		hosts = append(hosts, s.options.Cluster.Nodes[node].Name)
	}

	switch {
	case result.Cancellation != nil || failure.Cause == job.CauseCancelled || result.Stuck > 0 ||
		failure.OutOfSteps || s.options.Method.Traits().Tasks:
		return "", false
	case ran || s.Plan == nil:
	case len(hosts) > 0: // The restart has yet to happen, and can unless it is out of spares.
		return failure.Message + "; restarting without it", true
	default:
		byScheduler := failure.Cause == job.CauseNodeStart && s.options.Method.Traits().Whole
		return failure.Message + "; trying again", byScheduler && s.MayStartAgain(time.Now(), s.command.Remote.Timeout)
	}
	return verdict.Restart(failure, len(s.Attempts)+1, s.Max, hosts), s.Allows(failure)
}

func (o attemptEnd) attempt() restart.Attempt {
	return restart.Attempt{Began: o.Phases.Began, Ended: o.Phases.Ended, Failure: o.Failure, Lost: o.lost}
}

func (s *series) finish(last attemptEnd) Result {
	last.Attempts = slices.Concat(s.Attempts, []restart.Attempt{last.attempt()})
	last.Folders = s.files.Folders()
	return last.Result
}

func (s *series) prepareNext(ctx context.Context, last attemptEnd) {
	switch {
	case last.ran || s.Plan == nil:
		s.opensAt = s.End(last.attempt())
	case len(last.lost) > 0:
		s.Lose(last.lost...)
	default:
		s.opensAt = time.Now().Add(restart.StartPause)
	}
	s.stdin.Rewind()
	s.cancellation = last.cancellation
	if s.cancellation != nil {
		return
	}

	s.cancellation = s.between(ctx, s.replaceNodes)
	notice, until := s.awaitedNodes("restarting")
	if s.cancellation == nil && until.After(s.opensAt) {
		s.opensAt, s.notices = until, []string{notice}
	}
}

// replaceNodes may wait for a scheduler or a pool.
func (s *series) replaceNodes(ctx context.Context) {
	if s.options.Withdrawn != nil {
		s.Lose(s.nodesCalled(s.options.Withdrawn(ctx))...)
	}
	if s.options.Pool != nil && s.Plan != nil {
		s.leaseSpares(ctx)
	}
}

// leaseSpares asks a pool for idle cores in the place of each lost node. Without them, the plan says what is wrong.
func (s *series) leaseSpares(ctx context.Context) {
	nodes := s.options.Cluster.Nodes
	for _, part := range s.Plan.Nodes {
		if !slices.Contains(s.Lost, part.Node) {
			continue
		}
		var hosts []job.Host
		for _, node := range s.survivors() {
			if nodes[node].Part == nil && s.mayUse(nodes[node].Name) {
				hosts = append(hosts, job.Host{Name: nodes[node].Name})
			}
		}
		if len(hosts) == 0 {
			return
		}

		lease, err := s.options.Pool.Extend(ctx, place.DemandToMove(s.command.Spec, part, hosts))
		if err != nil {
			return
		}
		granted := lease.Parts[0][0]
		spare := &nodes[granted.Node]
		spare.Spare, spare.Slots, spare.Part = false, granted.Ranks, &granted
	}
}

// mayUse is false for a pool's host that the job's own list leaves out.
func (s *series) mayUse(name string) bool {
	named := func(host job.Host) bool { return strings.EqualFold(host.Name, name) }
	return len(s.command.Hosts) == 0 || slices.ContainsFunc(s.command.Hosts, named)
}

// survivors lists the nodes that can have agents.
func (s *series) survivors() []int {
	return slices.DeleteFunc(s.options.Cluster.Everyone(), func(node int) bool { return slices.Contains(s.Lost, node) })
}
