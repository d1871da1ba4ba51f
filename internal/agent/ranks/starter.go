package ranks

import (
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"tutti/internal/agent/linger"
	"tutti/internal/agent/node"
	"tutti/internal/agent/rankcmd"
	"tutti/internal/agent/tasks"
	"tutti/internal/job"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// starter starts one job's ranks, off the loop.
type starter struct {
	Config
	job  *Job
	turn turn
}

// turn keeps jobs in order. A node that comes late hears of several at once, and libpmix never fetches the data of a
// parent that it was told of after the child. The first job's begins is nil.
type turn struct {
	begins <-chan struct{}
	ends   chan struct{}
}

// startAll reports every seat as started or unstarted, and the first error.
func (s starter) startAll() {
	const ranksPerThread = 4
	j := s.job
	ReserveFor(len(j.here.Seats))
	if s.turn.begins != nil {
		<-s.turn.begins
	}
	recipes, err := s.admit()
	close(s.turn.ends)
	if err != nil {
		s.fail(err)
	}

	var starters errgroup.Group
	starters.SetLimit(min(proc.ForkThreads(), (len(j.here.Seats)+ranksPerThread-1)/ranksPerThread))
	for local, seat := range j.here.Seats {
		starters.Go(func() error {
			s.startOne(&rank{job: j, local: local, proc: job.Proc{Job: j.Job, Rank: seat.Rank}}, recipes[seat.App])
			return nil
		})
	}
	_ = starters.Wait()
}

func (s starter) fail(err error) {
	told := s.job.halted.Swap(true)
	if !told {
		s.Host.Post(func() { s.Host.Fault(s.job.Job, err) })
	}
}

func (s starter) warn(warnings []string) {
	for _, warning := range warnings {
		s.Host.Post(func() { s.Host.Warn(warning) })
	}
}

// admit returns the recipes of the Apps whose ranks the agent forks, and registers the job.
func (s starter) admit() (map[int]*node.Recipe, error) {
	j, recipes := s.job, map[int]*node.Recipe{}
	for _, seat := range j.here.Seats {
		if recipes[seat.App] != nil || s.taskOf(seat.Rank) != nil {
			continue
		}
		recipe, err := s.Node.Recipe(j.Launch, j.here, seat.App)
		if err != nil {
			return nil, err
		}
		recipes[seat.App] = recipe
	}

	defer s.Step("telling libpmix of the job")()
	return recipes, s.Node.Register(j.Launch, j.here)
}

// taskOf returns the task that runs a rank, or nil if the agent forks it.
func (s starter) taskOf(rank int) *tasks.Task {
	if s.job.Job != job.First {
		return nil
	}
	return s.Tasks[rank]
}

func (s starter) startOne(r *rank, recipe *node.Recipe) {
	if !s.job.halted.Load() {
		err := s.start(r, recipe)
		if err == nil {
			s.Host.Post(func() { s.job.adopt(r) })
			return
		}
		s.fail(err)
	}
	s.Host.Post(func() { s.Host.Report(job.Event{Kind: job.Unstarted, Proc: r.proc}) })
}

func (s starter) start(r *rank, recipe *node.Recipe) (err error) {
	defer s.Step("starting " + r.proc.String())()
	task := s.taskOf(r.proc.Rank)
	if task != nil { // which runs its own program, with its own environment
		recipe, err = s.Node.TaskRecipe(s.job.Launch, s.job.here, task.Spec)
	}
	if err != nil {
		return err
	}
	s.warn(recipe.Warnings) // the launcher drops repeats

	if recipe.HasPythonHook {
		s.Node.HearNotices(func(event job.Event) { s.Host.Post(func() { s.Host.Report(event) }) })
	}

	if recipe.PMIPort {
		r.port, err = openPMIPort()
	}
	if err != nil && s.Node.Setup.Settings.PMI.Port { // Unasked, the rank does with a descriptor.
		return job.Errorf("-pmi-port: cannot listen on %s: %v", s.Node.Setup.Host, err).
			Advise("is its loopback interface up?")
	}

	r.recipe = recipe
	r.command, err = rankcmd.Build(s.Node, recipe, s.particularsOf(r))
	if err == nil && recipe.Hidden {
		started := s.Node.Wrapped.Expect(r.proc, r.command.Env)
		defer started(r.presentPID)
	}

	r.startedAt = time.Now()
	switch {
	case err != nil:
	case task != nil:
		err = s.startTask(r, task)
	default:
		err = s.startChild(r)
	}
	if err != nil {
		r.port.close()
		return err
	}
	r.awaitHold()
	return nil
}

func (s starter) particularsOf(r *rank) rankcmd.Rank {
	contact := job.Env{"PMI_FD=" + strconv.Itoa(3+len(s.Inherited))}
	if r.port != nil {
		contact = r.port.variables(r.proc.Rank)
	}

	return rankcmd.Rank{
		Proc: r.proc, Size: s.job.Layout.Size(), Seats: s.job.here.Seats, Local: r.local,
		PMI: contact, Group: s.job.group, CrashRecord: r.crashRecord(),
	}
}

func (s starter) startChild(r *rank) error {
	own := r.command
	cmd := proc.Command{Path: own.Path, Argv: own.Argv, Env: own.Env, Dir: own.Dir, DieWithParent: true}
	if seat, topology := s.job.here.Seats[r.local], s.Node.Topology; !topology.Pretend {
		cmd.Memory = memoryOf(s.job.Spec.Policy.Memory, r.local, topology, seat.CPUs)
		cmd.CPUs = s.Node.Confinement
		if seat.Bound || s.Node.Setup.Traits.Shared {
			cmd.CPUs = seat.CPUs
		}
	}

	child, err := s.fork(r, cmd)
	r.settle(err == nil)
	if err != nil {
		return node.StartFailure(s.Node.Setup.Host, own.Argv[0], own.Path, err)
	}

	setup := s.Node.Setup
	r.pid = child.PID
	r.process = linger.Follow(child, linger.Heritage{
		Table: s.Table, Argv: own.Argv, Env: own.Env, Grace: setup.Grace, KeepDaemons: setup.Settings.KeepDaemons,
	})
	return nil
}

func (s starter) fork(r *rank, cmd proc.Command) (*proc.Process, error) {
	setup := s.Node.Setup
	stdout, stderr := terminalSize(setup, r.recipe), setup.ErrorTerminal
	if r.local >= maxTerminals {
		stdout, stderr = nil, nil
	}
	err := r.open(stdout, stderr, r.port == nil)
	if err != nil {
		return nil, err
	}

	var stdin uintptr
	switch reader := s.job.Stdin; {
	case reader == r.proc.Rank && s.job.StdinInherited:
		// The rank reads the caller's own descriptor, so what it leaves is still there afterwards.
		cmd.Group = setup.TerminalGroup
		r.onTerminal = cmd.Group != 0
	case reader == r.proc.Rank || reader == job.AllRanks:
		r.stdin, err = proc.PipeTo()
		stdin = r.stdin.Theirs
	default:
		var null *os.File
		null, err = devNull()
		stdin = null.Fd()
	}
	if err != nil {
		return nil, err
	}

	cmd.Files = slices.Concat([]uintptr{stdin, r.stdout.Theirs, r.stderr.Theirs}, s.Inherited)
	if r.port == nil {
		cmd.Files = append(cmd.Files, r.pmi.Theirs)
	}
	return s.Table.StartScript(cmd)
}

func (s starter) startTask(r *rank, task *tasks.Task) (err error) {
	own := r.command
	order := wire.Run{Path: own.Path, Argv: own.Argv, Env: own.Env, Dir: own.Dir, Scratch: s.Node.Directory()}
	r.pid, err = task.Run(order)
	r.process, r.pmi.Ours, r.onTerminal = task, task.PMI, true
	return err
}
