// Package task is tutti as one of the tasks that a scheduler has started, each of which is one rank.
//
// The first task of each node starts that node's agent, and task 0 is the launcher too. Every task then joins its
// agent, and runs the program as its child with what the agent gives it. stdio stays the scheduler's.
package task

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"tutti/internal/agent/tasks"
	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/signals"
	"tutti/internal/start"
	"tutti/internal/start/mtls"
	"tutti/internal/start/resident"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// Role is this process's part in a step.
type Role struct {
	sched.TaskPlace
	Profile sched.TaskProfile

	task   sched.Task
	method job.Method
	fate   fate
}

// Of returns nil unless this process is meant to be one rank of a step. It is not if it was started by one of tutti's
// own ranks, or is a step's only task and asks for ranks of its own.
func Of(command job.Command, schedulers sched.List) *Role {
	env := command.Spec.Env
	choosesMethod := command.Method != job.Automatic && !command.MethodInherited
	if env.Has("TUTTI_RANK") || command.DryRun || choosesMethod {
		return nil
	}
	scheduler := schedulers.TaskStarter(env)
	if scheduler == nil {
		return nil
	}

	task := scheduler.Task(env)
	place := task.Place()
	if place.Tasks < 1 || place.Tasks == 1 && asksForRanks(command) {
		return nil
	}
	return newRole(scheduler, task)
}

func newRole(scheduler sched.TaskStarter, task sched.Task) *Role {
	place := task.Place()
	if place.Tasks == 1 { // Its script may run tutti several times at once, and none may join another's agent.
		place.Step += "." + rand.Text()
	}
	return &Role{TaskPlace: place, Profile: scheduler.TaskProfile(), task: task, method: scheduler.Profile().Method}
}

func asksForRanks(command job.Command) bool {
	policy := command.Spec.Policy
	return len(command.Hosts) > 0 || len(command.Spec.Apps) > 1 || command.Spec.Apps[0].Count > 0 || policy.PerNode+policy.Map.Per > 0
}

// RefusePool gives the status of a pool of which the scheduler has started several copies. Only task 0 says why.
func (r *Role) RefusePool() (int, error) {
	if r.Number != 0 {
		return job.StatusTutti, nil
	}
	return 0, job.Errorf("%s started several copies of the pool, and each would run all the jobs", r.Profile.Command).
		Advise("run tutti pool without %s", r.Profile.Command)
}

// IsRepeated reports whether task 0 has this process's command line too, and so will say what is wrong with it.
// Behind a wrapper, each task may have another.
func IsRepeated(env job.Env, schedulers sched.List) bool {
	scheduler := schedulers.TaskStarter(env)
	if scheduler == nil {
		return false
	}

	profile := scheduler.TaskProfile()
	parent, _ := proc.Inspect(os.Getppid())
	return profile.OneCommand && parent.Name == profile.Daemon && scheduler.Task(env).Place().Number != 0
}

// Meaning gives SIGTERM for a signal by which the scheduler gives notice of the job's end, and any other as it is.
func (r *Role) Meaning(config start.Config, signal syscall.Signal) syscall.Signal {
	ctx, cancel := context.WithTimeout(context.Background(), signals.Window)
	defer cancel()
	if r.task.IsLastWarning(ctx, config, signal) {
		return syscall.SIGTERM
	}
	return signal
}

// Options are a task's ties to its process.
type Options struct {
	// Start has the process's Table as its Processes.
	Start start.Config
	Table *proc.Table
	// Signals brings the scheduler's to the first task of a node, which tells the agent of them.
	Signals <-chan wire.Signal
	// Launch runs the launcher, in task 0. It has explained any failure that it returns.
	Launch func(job.Command, *sched.Cluster, start.Method) *job.Failure
	// Say explains a failure.
	Say func(*job.Failure)
}

// player is a task at work.
type player struct {
	*Role
	Options
	// turn is closed once the task's rank starts.
	turn io.Closer
}

// Run plays this task's part, and returns its exit status. Task 0's is the job's, and so the step's.
// ctx ends only the waits that come before the program starts, and the one after the job.
func (r *Role) Run(ctx context.Context, command job.Command, options Options) int {
	p := player{Role: r, Options: options}
	refusal := job.AsFailure(p.refusal(command))
	if refusal != nil {
		if p.Number == 0 { // one message is enough
			p.Say(refusal)
		}
		return refusal.Status
	}
	fd, err := strconv.Atoi(command.Spec.Env.Get("PMI_FD"))
	if err == nil {
		syscall.CloseOnExec(fd)
	}

	status, err := p.play(ctx, command)
	p.fate.note(func() { p.fate.interrupted = ctx.Err() != nil })
	failure := job.AsFailure(err)
	switch {
	case failure == nil:
		return status
	case failure.Cause == job.CauseInterrupted && p.Number != 0:
		return job.StatusTutti // task 0 says why, or the one that cancelled the step
	}
	p.Say(failure)
	p.cancelStep()
	return failure.Status
}

// cancelStep is for when a task is missing, and would keep the step going, or when the others would wait for this one.
func (p player) cancelStep() {
	if p.Tasks == 1 {
		return
	}

	unshown := p.Start
	unshown.Processes = p.Table
	p.task.Cancel(context.Background(), unshown)
}

func (p player) refusal(command job.Command) error {
	starter := p.Profile.Command
	switch {
	case len(command.ForRanks) > 0:
		const form = "%s: %s places its tasks and carries their streams, so tutti cannot"
		return job.Errorf(form, command.ForRanks[0], starter).
			Advise("use %s's own flag for that, or run tutti without %[1]s", starter)
	case asksForRanks(command):
		return job.Errorf("%s started %d copies of tutti, and each would start its own ranks", starter, p.Tasks).
			Advise("to make each task one rank, drop tutti's counts and hosts; or run the same command without %s", starter)
	case p.Nodes > 1:
		return p.task.CheckMeeting()
	}
	return nil
}

func (p player) step() tasks.Step { return tasks.Step{ID: p.Step, Daemon: p.Profile.Daemon} }

func (p player) play(ctx context.Context, command job.Command) (int, error) {
	turn, err := p.takeTurn()
	if err != nil {
		return 0, err
	}
	defer turn.Close()
	p.turn = turn

	if p.Local == 0 {
		return p.playFirst(ctx, command)
	}

	_, err = p.meet(ctx, nil)
	if err != nil {
		return 0, err
	}
	ended, err := p.join(ctx, command)
	p.part(ctx, ended)
	return ended.status(), err
}

func (p player) takeTurn() (io.Closer, error) {
	turn, err := tasks.TakeTurn(p.step(), p.Number)
	if errors.Is(err, tasks.ErrOutOfTurn) {
		const form = "task %d started two launches at once, and tutti cannot tell which ranks belong to which"
		return nil, job.Errorf(form, p.Number).
			Advise("run them one after another, or give each its own %s", p.Profile.Command)
	}
	return turn, err
}

// playFirst is the part of a node's first task, which has the agent to look after.
func (p player) playFirst(ctx context.Context, command job.Command) (int, error) {
	announcement, err := tasks.AnnounceFirstTask(p.step())
	if err != nil {
		return 0, err
	}
	defer announcement.Close()

	agent, err := p.startAgent(ctx)
	if err != nil {
		return 0, err
	}
	defer agent.Finish()
	withAgent, lost := context.WithCancelCause(ctx)
	defer lost(nil)
	go func() {
		<-agent.Gone()
		lost(agent.Loss())
	}()

	met, err := p.meet(withAgent, agent.Addresses)
	if err != nil {
		return 0, err
	}
	agent.Admit(met.Secret)

	if p.Number == 0 {
		status, ended := p.lead(withAgent, command, met, agent)
		p.part(ctx, ended)
		return status, nil
	}

	ended, err := p.join(withAgent, command)
	if ended != abandoned {
		agent.AwaitEnd(command.Remote.Timeout)
	}
	p.part(ctx, ended)
	return ended.status(), err
}

func (p player) startAgent(ctx context.Context) (*resident.Agent, error) {
	local, err := p.task.LocalTasks(ctx, p.Start)
	if err != nil {
		return nil, err
	}

	step, config := p.step(), p.Start
	step.Tasks = local
	config.OwnEnv = config.OwnEnv.With(step.Variables())
	return resident.Start(config, p.Host, p.Profile.Daemon)
}

// meet does without the scheduler on one node, where there is nobody to meet.
func (p player) meet(ctx context.Context, addresses []string) (sched.Meeting, error) {
	if p.Nodes > 1 {
		return p.task.Meet(ctx, p.Start, addresses)
	}
	return sched.Meeting{Secret: mtls.NewSecret(), Routes: []start.Route{{Host: p.Host, Addresses: addresses}}}, nil
}

// part is needless on one node, whose tasks are all dismissed at once.
func (p player) part(ctx context.Context, ended ending) {
	if p.Nodes > 1 && ended == afterSuccess {
		p.task.Part(ctx)
	}
}

// leftToScheduler warns of the defaults, from files and variables, that have no effect on tasks.
func (p player) leftToScheduler(command job.Command) (warnings []string) {
	policy, itsOwn := command.Spec.Policy, "under "+p.Profile.Command+", its own "
	asksForShares := policy.GPUsPerRank+policy.Share.Size > 0 && !policy.Share.Wish
	namesCPUs := len(policy.CPUSet)+len(policy.Excluded)+len(policy.Rankfile) > 0
	if policy.Bind.Kind != 0 || policy.Map.Kind != 0 || asksForShares || namesCPUs {
		warnings = append(warnings, itsOwn+"flags place and bind the ranks")
	}
	if policy.MemoryPerRank > 0 || policy.Exclusive {
		warnings = append(warnings, itsOwn+p.Profile.MemoryFlags+" ask for memory and whole nodes")
	}
	if to := command.Output; to.Label != "" || to.Merge || to.Files != [job.Streams]string{} {
		warnings = append(warnings, itsOwn+p.Profile.OutputFlags+" label the ranks' lines and write them to files")
	}
	return warnings
}

// lead is the part of task 0, which is the launcher as well as a task.
func (p player) lead(
	ctx context.Context, command job.Command, met sched.Meeting, agent *resident.Agent,
) (status int, ended ending) {
	command.Warnings = slices.Concat(command.Warnings, p.leftToScheduler(command))
	command.Stdin, command.Output = job.NoRank, job.Output{}

	var joining sync.WaitGroup
	joining.Go(func() { ended, _ = p.join(ctx, command) }) // the launcher reports what becomes of it
	method := resident.Method{Method: p.task.Method(p.Start, met.Secret), Own: agent}
	cluster := sched.OfRoutes(met.Routes, p.method)
	cluster.TaskCPUs, cluster.TaskGPUs = p.CPUs, p.GPUs
	failure := p.Launch(command, cluster, method)
	agent.Finish() // which ends any wait of this task for its agent
	joining.Wait()
	p.fate.note(func() { p.fate.failure = failure })

	if failure == nil {
		return 0, ended
	}
	if failure.Cause == job.CauseNoJoin {
		p.cancelStep()
	}
	return failure.Status, ended
}
