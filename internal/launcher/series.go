package launcher

import (
	"context"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/restart"
	"tutti/internal/launcher/verdict"
	"tutti/internal/tree/input"
	"tutti/internal/tree/output"
)

// series is what lasts from one attempt of a launch to the next. It carries out the steps of its restart.Series, and
// only one launcher at a time uses it.
type series struct {
	*restart.Series
	command     job.Command
	options     Options
	began       time.Time
	sharedNodes *sharedNodes
	files       *output.Files
	stdin       *input.Source
	usage       job.Usage
	// portOffset is where the next search for ports begins, or 0.
	portOffset int
}

func newSeries(command job.Command, options Options) *series {
	limits := restart.Config{
		Max: command.Settings.MaxRestarts, StartLimit: command.Remote.Timeout, Retried: command.State.Retried,
	}
	if options.Method.Traits().Tasks { // Only the scheduler could start its tasks again.
		limits.Max = 0
	}
	if command.Settings.Tolerant { // A lost node must take no other with it.
		command.Remote.FanOut = len(options.Cluster.Routes)
	}

	return &series{
		Series: restart.New(limits), command: command, options: options, began: time.Now(),
		sharedNodes: &sharedNodes{ledger: options.Ledger, trial: command.DryRun},
		files:       output.ContinueFiles(options.Written),
		stdin:       input.Open(options.Stdin, command.Settings.MaxRestarts > 0),
	}
}

// run returns the result of the last attempt.
func (s *series) run(ctx context.Context) (result Result) {
	step := s.Start(s.began)
	for step.Kind != restart.Finish {
		switch step.Kind {
		case restart.Run:
			result, step = s.attempt(ctx, step)
		case restart.Replace:
			s.stdin.Rewind()
			cancellation := s.between(ctx, s.replaceNodes)
			step = s.Replaced(time.Now(), cancellation)
		default:
			s.holdBack(ctx, step)
			step.Kind = restart.Finish
		}
	}

	result.Attempts, result.Folders, result.Usage = s.Attempts, s.files.Folders(), s.usage
	return result
}

// attempt may take several rounds, since some methods can add nodes only by starting all anew. Each round knows of
// more nodes than the last, so the rounds end.
func (s *series) attempt(ctx context.Context, step restart.Step) (Result, restart.Step) {
	var known place.Lacking
	for {
		l := newLauncher(s, step.At)
		result := l.run(ctx, step, known)
		s.command.Warnings, step.Awaited = nil, nil // The user has been told of both.
		if !l.growth.again || result.Failure != nil {
			l.cutoffs = append(l.cutoffs, s.endScript(ctx)...)
			ending := s.endingOf(*l.exit, l.lost)
			ending.Began = result.Phases.Began
			ending.Cutoffs, ending.Tree = s.cutoffs(l.cutoffs, l.emptied, l.exit.Silent)
			return result, s.End(result.Phases.Ended, ending)
		}

		known = l.growth.asked
		s.stdin.Rewind()
	}
}

// endingOf translates hosts to nodes, and adds those that stopped answering while the attempt ended to the lost ones.
func (s *series) endingOf(result control.Result, lost []int) restart.Ending {
	ending := restart.Ending{
		Failure: result.Failure, Cancellation: result.Cancellation, Stuck: result.Stuck > 0,
		Lost: slices.Concat(lost, s.nodesCalled(result.Silent)), Whole: s.options.Method.Traits().Whole,
	}
	if result.Failure != nil {
		ending.Blamed = s.nodesCalled([]string{result.Failure.Host})
	}
	return ending
}

// judge reports whether a failure is to be followed by another attempt, and then gives the line for the user.
func (s *series) judge(result control.Result, lost []int) (line string, again bool) {
	ending := s.endingOf(result, lost)
	switch s.Judge(time.Now(), ending) {
	case restart.Restart:
		return verdict.Restart(result.Failure, len(s.Attempts)+1, s.Max, s.hostsOf(s.LostIn(ending))), true
	case restart.StartWithout:
		return result.Failure.Message + "; restarting without it", true
	case restart.StartAgain:
		return result.Failure.Message + "; trying again", true
	default:
		return "", false
	}
}

// replaceNodes may wait for a scheduler, for a pool, or for lost nodes to come back.
func (s *series) replaceNodes(ctx context.Context) {
	if s.options.Withdrawn != nil {
		s.Withdraw(s.nodesCalled(s.options.Withdrawn(ctx)))
	}
	s.leaseSpares(ctx)

	cluster := s.options.Cluster
	lacking, candidates := s.Shortage(cluster.Nodes)
	if lacking > 0 && lacking <= len(candidates) {
		s.Readmit(s.nodesCalled(cluster.AwaitReturn(ctx, s.hostsOf(candidates), lacking)))
	}
}

// leaseSpares asks for idle cores in the place of each lost node. Without them, the next plan says what is wrong.
func (s *series) leaseSpares(ctx context.Context) {
	nodes := s.options.Cluster.Nodes
	for _, part := range s.Displaced() {
		hosts := s.Candidates(nodes, s.command.Hosts)
		if len(hosts) == 0 {
			return
		}

		granted, err := s.options.Allocator.Spare(ctx, s.command.Spec, part, hosts)
		if err != nil {
			return
		}
		spare := &nodes[granted.Node]
		spare.Spare, spare.Slots, spare.Part = false, granted.Ranks, &granted
	}
}

// survivors lists the nodes that can have agents.
func (s *series) survivors() []int { return s.Survivors(s.options.Cluster.Everyone()) }

func (s *series) nodesCalled(hosts []string) (nodes []int) {
	for i := 0; len(hosts) > 0 && i < len(s.options.Cluster.Nodes); i++ {
		if slices.Contains(hosts, s.options.Cluster.Nodes[i].Name) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

func (s *series) hostsOf(nodes []int) (hosts []string) {
	for _, node := range nodes {
		hosts = append(hosts, s.options.Cluster.Nodes[node].Name)
	}
	return hosts
}
