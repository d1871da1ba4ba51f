package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"tutti/internal/boot"
	"tutti/internal/proc"
	"tutti/internal/scratch"
)

// Keep runs the keeper of a remote node: it starts the agent, and cleans up if that dies. It holds the
// agent's stdio, so that under ssh the parent learns of a death only when the node is clean.
func Keep(args []string) (int, error) {
	if len(args) == 0 {
		return 0, errors.New("only tutti itself starts keepers")
	}
	started, signals := time.Now(), listenForSignals()
	table, err := proc.NewTable()
	if err != nil {
		return 0, err
	}
	alive, err := proc.PipeTo()
	if err != nil {
		return 0, err
	}
	defer alive.Ours.Close()
	agent, err := table.Start(proc.Command{
		Path: boot.Self(), Argv: []string{"tutti", boot.RoleAgent, args[0]}, Env: os.Environ(), Files: []uintptr{0, 1, 2, keeperPipe: alive.Theirs},
	})
	if err != nil {
		return 0, fmt.Errorf("start the agent: %w", err)
	}
	alive.Handed()
	scratch.System().Sweep()
	for running := true; running; {
		select {
		case received := <-signals:
			number, _ := received.(syscall.Signal)
			agent.Signal(number)
		case <-agent.Done():
			running = false
		}
	}
	if status := agent.Wait(); status != 0 {
		reportFate(args[0], "tutti's agent "+boot.Fate(status))
		boot.CleanUpAfter(table, started, slices.Contains(args, boot.KeepDaemons))
	}
	return 0, nil
}

func reportFate(link, fate string) {
	reports := map[string]*os.File{boot.LinkListen: os.Stdout, boot.LinkStdio: os.Stderr}[link]
	boot.ReportFate(reports, cmp.Or(os.Getenv("SLURMD_NODENAME"), "-"), fate)
}

// watchKeeper calls died, on a goroutine that lasts as long as the process, when the keeper has gone.
func watchKeeper(died func()) {
	syscall.CloseOnExec(keeperPipe)
	go func() {
		_, _ = io.Copy(io.Discard, proc.Pollable(keeperPipe))
		died()
	}()
}
