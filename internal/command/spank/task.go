package spank

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"tutti/internal/command/launch"
	"tutti/internal/command/schedulers"
	"tutti/internal/command/task"
	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// taskAtVote is a task that does not know yet whether it will run under tutti. Until it does, it changes nothing that
// its program would inherit.
type taskAtVote struct {
	call    call
	ticket  ticket
	command job.Command
	task    sched.Task
	place   sched.TaskPlace
	// node is its number in the step, and origin the address of srun's machine.
	node   int
	origin string
}

// runTask runs the program under tutti, or becomes it.
func runTask(c call) int {
	variable := schedulers.PlugIn(nil).TicketVariable()
	text := os.Getenv(variable)
	_ = os.Unsetenv(variable)

	env := job.Env(os.Environ())
	plugIn := schedulers.PlugIn(env)
	dir, _ := syscall.Getwd() // The scheduler goes by the kernel's name for it, and not by PWD.
	c.program = slices.Concat([]string{plugIn.Executable(c.program[0], dir)}, c.program[1:])

	t := &taskAtVote{call: c, task: plugIn.Task(), node: plugIn.Node(), origin: plugIn.Origin()}
	t.place = t.task.Place()

	met, err := t.agree(text, env)
	if err != nil && t.place.Number == 0 {
		explain(err.Error())
	}
	if met == nil {
		return become(c.program)
	}

	return runAsRank(byRulesOf(t.ticket.Strictness, t.command), task.Adopted(plugIn.Scheduler(), met))
}

// byRulesOf leaves a silent node to the scheduler, which ends the step when it gives that node up. If the step would
// outlive the node, nothing would tell the agents, so then they watch each other.
func byRulesOf(rules job.Strictness, command job.Command) job.Command {
	command.Strictness = rules
	command.Remote.Unwatched, command.Remote.TimeoutStated = !rules.OutlivesNodes, rules.OutlivesNodes
	return command
}

// agree returns nil if the step is to run without tutti. The error is the reason, unless the poll has given that.
func (t *taskAtVote) agree(ticketText string, env job.Env) (met sched.Task, err error) {
	t.ticket, err = parseTicket(ticketText)
	if err != nil {
		return nil, err
	}
	t.command, err = t.call.command(env)
	if err != nil {
		return nil, err
	}

	switch {
	case t.place.Local == 0:
		return t.voteForNode()
	case follow(socketName(t.ticket, t.place.Host), t.command.Remote.Timeout):
		return polledTask{Task: t.task}, nil
	}
	return nil, nil
}

func (t *taskAtVote) voteForNode() (met sched.Task, err error) {
	local, err := t.task.LocalTasks(context.Background(), start.Config{})
	if err != nil {
		return nil, err
	}

	var objection string
	var trying sync.WaitGroup
	trying.Go(func() { objection = t.objection() })
	others, err := gatherNeighbours(socketName(t.ticket, t.place.Host), len(local)-1, t.command.Remote.Timeout)
	defer func() { others.tell(met != nil) }()
	trying.Wait()
	if err != nil {
		objection = cmp.Or(objection, fmt.Sprintf("on %s, %v", t.place.Host, err))
	}

	switch {
	case t.place.Nodes > 1:
		return t.castBallot(objection)
	case objection != "":
		return nil, errors.New(objection)
	}
	return t.task, nil
}

func (t *taskAtVote) castBallot(objection string) (sched.Task, error) {
	b := ballot{Node: t.node, Host: t.place.Host, Build: reexec.Self().ID(), Objection: objection}
	m, err := vote(t.ticket, t.origin, b, t.command.Remote.Timeout)
	if m == nil {
		return nil, err
	}
	return polledTask{t.task, m}, nil
}

// runAsRank ends this process as its rank has ended.
func runAsRank(command job.Command, role *task.Role) int {
	status, err := launch.RunTask(command, role)
	if failure := job.AsFailure(err); failure != nil {
		terminal.Say(failure)
		return failure.Status
	}

	status, signal := role.RanksEnding(status, command.Strictness)
	if signal != 0 {
		proc.DieOf(signal)
	}
	return status
}

// become returns only after a failure, with the status that the scheduler gives for that.
func become(program []string) int {
	err := syscall.Exec(program[0], program, os.Environ())
	terminal.Say(job.Errorf("execve(): %s: %v", program[0], err))

	errno, _ := errors.AsType[syscall.Errno](err)
	return int(errno)
}
