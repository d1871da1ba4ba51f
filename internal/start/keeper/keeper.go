// Package keeper is the process above a node's agent. Whichever of the two outlives the other cleans the node up.
package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/runtimes/scratch"
	"tutti/internal/signals/sender"
	"tutti/internal/start/bootstrap"
	"tutti/internal/sys/crash"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/sigaction"
)

// GiveUp is the signal with which a launcher tells the keeper on its own machine to kill the agent.
const GiveUp = syscall.SIGPWR

// forsakenLimit is how long an agent may take to end by itself once its parent has let go.
const forsakenLimit = 20 * time.Second

// ListenForSignals catches the signals that end a job. It discards those that are for the ranks, and SIGPIPE: Go
// ignores them on its own threads, but on one of libpmix's they would end the process.
func ListenForSignals() chan os.Signal {
	const firstRealTime = 34
	sigaction.Discard(syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGVTALRM, syscall.SIGXCPU, syscall.SIGXFSZ)
	for number := syscall.Signal(firstRealTime); number <= sigaction.Last; number++ {
		sigaction.Discard(number)
	}
	// These must stay with the runtime, for its own handling of a broken stdout and for others' signal.Notify.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGIO, syscall.SIGPWR)

	ending := make(chan os.Signal, 8)
	signal.Notify(ending, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // under nohup, the ranks inherit its setting
		signal.Notify(ending, syscall.SIGHUP)
	}
	return ending
}

// fateLine is how a node tells its parent why it is about to be lost.
func fateLine(node, fate string) string {
	return bootstrap.Report{Node: cmp.Or(node, bootstrap.AnyNode), Word: bootstrap.SaysFate, Text: fate}.String()
}

// StartFailure explains why the process of a keeper or an agent could not be made.
func StartFailure(err error) error {
	failure := job.Errorf("start the agent: %v", err)
	if limits := crash.TightLimits(); limits != "" {
		failure.Message += ", perhaps because " + limits
	}
	if errors.Is(err, syscall.EMFILE) {
		failure.Advice = "raise ulimit -n"
	}
	return failure
}

// CleanUpAfter does what an agent that died could not.
func CleanUpAfter(table *proc.Table, keepDaemons bool) {
	EndContainersOfTheDead(table) // Podman cannot end a container whose monitor has been killed.
	var below []int
	for _, process := range table.Offspring() {
		below = append(below, process.PID)
	}

	table.KillOffspring(keepDaemons)
	scratch.System().NoteAgentsDeath(below...)
	EndContainersOfTheDead(table) // A child that the agent had just forked may have held the directory's lock.
	scratch.System().RemoveStale()
}

// Keep is the whole of a keeper's process: it starts the agent, and cleans up if that dies. It holds the agent's stdio,
// so that a parent at its other end learns of a death only when the node is clean.
func Keep(binary *reexec.Binary, options reexec.Options) (status int) {
	fate, status, err := keep(binary, options)
	if err != nil {
		fate, status = StartFailure(err).Error(), job.StatusTutti
	}

	// The parent of an agent that calls back hears only the status. What that cannot tell is for the job's stderr.
	if options.Link == reexec.LinkCall {
		if status == job.StatusTutti {
			fmt.Fprintf(os.Stderr, "tutti: on %s, %s\n", options.Node, fate)
		}
		return status
	}

	if fate != "" {
		// If the parent has gone, nobody needs to know.
		_, _ = syscall.Write(reportsOf(options.Link), []byte(fateLine(options.Node, fate)))
	}
	return 0
}

// reportsOf returns the descriptor on which a node tells of its fate. An agent with a link over TCP has no other use
// for stdout.
func reportsOf(link reexec.Link) int {
	if link == reexec.LinkListen || link == reexec.LinkCall {
		return syscall.Stdout
	}
	return syscall.Stderr
}

// keep returns the agent's fate, or "" if it ended in good order, and the exit status that stands for it.
func keep(binary *reexec.Binary, options reexec.Options) (fate string, status int, err error) {
	news, err := listen(options)
	if err != nil {
		return "", 0, err
	}
	err = adopt(options.Adopt)
	if err != nil {
		return "", 0, err
	}
	table, err := proc.NewTable()
	if err != nil {
		return "", 0, err
	}
	stderr, err := crash.NewCapture()
	if err != nil {
		return "", 0, err
	}
	ownDump, err := crash.PipeOwnDump()
	if err != nil {
		return "", 0, err
	}
	lifeline, err := proc.PipeTo()
	if err != nil {
		return "", 0, err
	}
	defer lifeline.Ours.Close()
	stdin, err := stdinOf(options.Link)
	if err != nil {
		return "", 0, err
	}

	files := slices.Concat([]uintptr{stdin.Theirs, 1, stderr.Fd()}, proc.Inheritance())
	options.Lifeline = len(files)
	agent, err := table.Start(proc.Command{
		Path: binary.Path, Argv: append([]string{"tutti", reexec.Agent}, options.Args()...), Env: os.Environ(),
		Files: append(files, lifeline.Theirs, uintptr(reportsOf(options.Link)), ownDump.Fd()),
	})
	if err != nil {
		return "", 0, err
	}
	stdin.Handed()
	lifeline.Handed()
	ownDump.Handed()

	news.forsaken = forsaken(agent, options.Link, stdin)
	ended := supervise(agent, lifeline.Ours, news)
	fate = "tutti's agent " + stderr.Settle(ended, scratch.System().Temp, os.Stderr)
	if ended == 0 {
		scratch.System().RemoveStale()
		return "", 0, nil
	}
	CleanUpAfter(table, options.KeepDaemons)
	return fate, bootstrap.StatusOf(ended), nil
}

// stdinOf gives the agent's stdin, which is the keeper's own unless the agent is to send its socket there.
func stdinOf(link reexec.Link) (proc.Channel, error) {
	if link == reexec.LinkCall {
		return proc.SocketPair()
	}
	return proc.Channel{Theirs: uintptr(syscall.Stdin)}, nil
}

// adopt gives this process, and so its agent, some of its parent's variables.
func adopt(patterns string) error {
	if patterns == "" {
		return nil
	}
	parents, readable := proc.Environ(os.Getppid())
	if !readable {
		return errors.New("the environment of the scheduler's daemon cannot be read")
	}

	for _, entry := range job.Env(parents).Only(job.Names(strings.Split(patterns, ",")...)) {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value) // it was a valid variable of the parent's
	}
	return nil
}

// signalSources are what a keeper waits for, besides its agent's end.
type signalSources struct {
	signals       chan os.Signal
	fromScheduler <-chan sigaction.Arrival
	forsaken      <-chan struct{}
}

func listen(options reexec.Options) (signalSources, error) {
	news := signalSources{signals: ListenForSignals()}
	if options.Link == reexec.LinkStdout {
		signal.Notify(news.signals, GiveUp)
	}

	var err error
	news.fromScheduler, err = sender.Tap(options.Signaller)
	if options.UnderStep { // The tap then only keeps off the copies that some schedulers send to every process.
		news.fromScheduler = relayedOn(os.Stdin)
	}
	return news, err
}

// supervise passes signals on until the agent has ended, or has been killed and is stuck in the kernel.
func supervise(agent *proc.Process, lifeline *os.File, news signalSources) syscall.WaitStatus {
	for {
		select {
		case <-agent.Done():
			return agent.Wait()
		case arrival := <-news.fromScheduler:
			Relay(lifeline, arrival.Signal)
			if arrival.Signal == syscall.SIGTERM { // The ranks may outlast the launcher, until the step is killed.
				news.forsaken = nil
			}
			continue
		case received := <-news.signals:
			if received != GiveUp {
				agent.Signal(received.(syscall.Signal))
				continue
			}
		case <-news.forsaken:
		}

		agent.Kill()
		if agent.EndsWithin(context.Background(), 0) {
			return agent.Wait()
		}
		return syscall.WaitStatus(syscall.SIGKILL)
	}
}

// forsaken is closed when the parent has let go of an agent that cannot act on that.
func forsaken(agent *proc.Process, link reexec.Link, stdin proc.Channel) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		awaitHangUp(link, stdin)
		for end := time.Now().Add(forsakenLimit); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
			info, _ := proc.Inspect(agent.PID)
			if info.Stopped {
				return
			}
		}
	}()
	return done
}

func awaitHangUp(link reexec.Link, stdin proc.Channel) {
	fromParent := unix.PollFd{Fd: 0, Events: unix.POLLRDHUP}
	switch link {
	case reexec.LinkStdout:
		fromParent.Fd = 1
	case reexec.LinkAnnounce: // Nothing ever comes from the parent, so only the loss of the reader tells.
		fromParent = unix.PollFd{Fd: 1}
	case reexec.LinkCall:
		socket, received := receiveSocket(stdin.Ours)
		if !received {
			return
		}
		fromParent.Fd = int32(socket)
	}

	for hungUp := 0; hungUp <= 0; {
		hungUp, _ = unix.Poll([]unix.PollFd{fromParent}, -1)
	}
}
