// Package keeper is the process above a node's agent. Whichever of the two outlives the other cleans the node up.
package keeper

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/crash"
	"tutti/internal/proc"
	"tutti/internal/role"
	"tutti/internal/scratch"
	"tutti/internal/start/shell"
)

// The descriptors that an agent gets from its keeper.
const (
	// keeperPipe brings the keeper's crash.Notice, and ends when the keeper dies.
	keeperPipe = 3
	// keeperStderr is the node's real stderr.
	keeperStderr = 4
)

// FateLine is how a node tells its parent why it is about to be lost.
func FateLine(fate string) string {
	var line strings.Builder
	shell.ReportFate(&line, cmp.Or(os.Getenv("SLURMD_NODENAME"), "-"), fate)
	return line.String()
}

// Keep runs the keeper of a remote node: it starts the agent, and cleans up if that dies. It holds the
// agent's stdio, so that under ssh the parent learns of a death only when the node is clean.
func Keep(args []string, notice crash.Notice) (int, error) {
	if len(args) == 0 {
		return 0, errors.New("only tutti itself starts keepers")
	}
	reports := os.Stderr
	if args[0] == role.LinkListen {
		reports = os.Stdout
	}
	fate, err := keep(args[0], slices.Contains(args, role.KeepDaemons), notice)
	if err != nil {
		fate = shell.StartFailure(err).Error()
	}
	if fate != "" {
		_, _ = reports.WriteString(FateLine(fate)) // if the parent has gone, nobody needs to know
	}
	return 0, nil
}

// keep returns the agent's fate, or "" if it ended in good order.
func keep(link string, keepDaemons bool, notice crash.Notice) (fate string, err error) {
	started, signals := time.Now(), ListenForSignals()
	table, err := proc.NewTable()
	if err != nil {
		return "", err
	}
	stderr, err := crash.NewCapture()
	if err != nil {
		return "", err
	}
	alive, err := proc.PipeTo()
	if err != nil {
		return "", err
	}
	defer alive.Ours.Close()
	_, _ = alive.Ours.WriteString(notice.File + "\x00" + notice.Limits) // it fits the pipe

	agent, err := table.Start(proc.Command{
		Path: role.Self(), Argv: []string{"tutti", role.Agent, link}, Env: os.Environ(),
		Files: []uintptr{0, 1, stderr.Fd(), keeperPipe: alive.Theirs, keeperStderr: os.Stderr.Fd()},
	})
	if err != nil {
		return "", err
	}
	alive.Handed()

	go endIfForsaken(agent)
	for running := true; running; {
		select {
		case received := <-signals:
			number, _ := received.(syscall.Signal)
			agent.Signal(number)
		case <-agent.Done():
			running = false
		}
	}
	status := agent.Wait()
	fate = "tutti's agent " + stderr.Settle(status, scratch.System().Temp, os.Stderr)
	if status == 0 {
		scratch.System().Sweep()
		return "", nil
	}
	shell.CleanUpAfter(table, started, keepDaemons)
	return fate, nil
}

// endIfForsaken kills an agent that cannot act on the end of its stdin, which means that its parent has given it up.
// It lasts as long as the process.
func endIfForsaken(agent *proc.Process) {
	for hungUp := 0; hungUp <= 0; {
		hungUp, _ = unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLRDHUP}}, -1)
	}
	for end := time.Now().Add(2 * stuckLimit); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if info, _ := proc.Inspect(agent.PID); info.Stopped {
			break
		}
	}
	agent.Signal(syscall.SIGKILL)
}

// Watch calls died, on a goroutine that lasts as long as the process, when the keeper has gone.
func Watch(died func(fate string)) {
	syscall.CloseOnExec(keeperPipe)
	syscall.CloseOnExec(keeperStderr)
	go func() {
		text, _ := io.ReadAll(proc.Pollable(keeperPipe))
		var notice crash.Notice
		notice.File, notice.Limits, _ = strings.Cut(string(text), "\x00")

		fate := "tutti's keeper was killed"
		if notice.Happened() {
			fate = "tutti's keeper " + notice.Fate()
		}
		// sshd closes the link when the keeper dies, so this may be the only way to say why.
		_, _ = syscall.Write(keeperStderr, []byte(FateLine(fate)))
		died(fate)
	}()
}

// ListenForSignals catches the signals that end a job, and SIGPIPE, which on a thread of libpmix's would end the process.
func ListenForSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGPIPE, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // under nohup, the ranks inherit its setting
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals
}

const stuckLimit = 10 * time.Second
