package main

import (
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// killTimeout is the time from the signal that ends a job to its SIGKILL.
const killTimeout = 5 * time.Second

// killOrder tells a shell to send SIGKILL.
const killOrder = syscall.SIGPWR

// manager runs a job's shells on its own streams, and returns the job's status. args[0] is the job's folder.
func manager(args []string) int {
	setName("job-manager")
	in, _ := connect()
	j := loadJob(args[0])
	defer j.post("clean", "")

	var shells []remote
	var running sync.WaitGroup
	statuses := make([]int, len(j.Ranks))
	for i, rank := range j.Ranks {
		r := request{Argv: []string{self(), ":shell", j.Dir, strconv.Itoa(i)}, Env: os.Environ(), Dir: j.Command.Dir}
		process, err := in.start(rank, r, os.Stdin, os.Stdout, os.Stderr)
		must(err)
		shells = append(shells, process)
		running.Go(func() { statuses[i], _ = process.wait() })
	}
	j.post("start", "")

	go j.enforce(func(signal syscall.Signal) {
		for _, process := range shells {
			process.signal(signal)
		}
	})
	running.Wait()
	return slices.Max(statuses)
}

// enforce ends the job when it is cancelled or out of time. The time limit's signal comes before its event.
func (j fluxJob) enforce(send func(syscall.Signal)) {
	await(func() bool { return j.has("exception") || loadJob(j.Dir).secondsLeft() == 0 })
	if j.has("exception") {
		send(syscall.SIGTERM)
	} else {
		send(syscall.SIGALRM)
		j.post("exception", "timeout")
	}
	time.Sleep(killTimeout)
	send(killOrder)
}
