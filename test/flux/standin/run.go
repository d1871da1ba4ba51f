package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
)

// run is flux run, whose tasks are the user's command.
func run(args []string) int {
	in, _ := connect()
	return manager([]string{parseOrder(args).grant(in).Dir})
}

// shellOption returns what -o has said of a name, or "".
func (j fluxJob) shellOption(name string) string { return j.Options.Get(name) }

func (j fluxJob) rankOf(index, local int) int {
	if j.Taskmap == "cyclic" {
		return local*len(j.Nodes) + index
	}
	return index*j.TasksPerNode + local
}

// mapping is the job's PMI_process_mapping.
func (j fluxJob) mapping() string {
	if j.Taskmap == "cyclic" {
		return "(vector" + strings.Repeat(fmt.Sprintf(",(0,%d,1)", len(j.Nodes)), j.TasksPerNode) + ")"
	}
	return fmt.Sprintf("(vector,(0,%d,%d))", len(j.Nodes), j.TasksPerNode)
}

// shareOf gives a task all of its node's CPUs or GPUs, unless an option says per-task.
func (j fluxJob) shareOf(all []int, option string, local int) []int {
	if j.shellOption(option) != "per-task" {
		return all
	}
	each := len(all) / j.TasksPerNode
	return all[local*each : (local+1)*each]
}

// pmiEnv names a library that the tests put beside the stand-in.
func (j fluxJob) pmiEnv(rank int) job.Env {
	folder := filepath.Dir(self())
	libraries := strings.TrimSuffix(folder+":"+j.Command.Env.Get("LD_LIBRARY_PATH"), ":")
	return job.Env{
		"PMI_FD=3", fmt.Sprint("PMI_RANK=", rank), fmt.Sprint("PMI_SIZE=", len(j.Nodes)*j.TasksPerNode),
		"FLUX_PMI_LIBRARY_PATH=" + folder + "/libpmi.so", "LD_LIBRARY_PATH=" + libraries,
	}
}

// watchExits has a shell send SIGKILL some time after the exit of any task of the job.
func (j fluxJob) watchExits(send func(syscall.Signal)) {
	if j.shellOption("exit-timeout") == "none" {
		return
	}
	limit, err := time.ParseDuration(j.shellOption("exit-timeout"))
	if err != nil {
		limit = 30 * time.Second
	}

	await(func() bool { return j.has("task-exit") })
	time.Sleep(limit)
	fmt.Fprintf(os.Stderr, "flux-shell: a task exited and exit-timeout=%v has expired\n", limit)
	send(syscall.SIGKILL)
}

// killJob is flux job kill. Unlike a cancellation, it raises no exception and no SIGKILL follows.
func killJob(args []string) {
	j, signal := findJob(args[0]), unix.SignalNum(option(os.Args, "--signal="))
	for index := range j.Nodes {
		path := j.shellFile(index)
		await(func() bool { return exists(path) })
		var pid int
		load(path, &pid)
		_ = syscall.Kill(pid, signal)
	}
}

func taskmap(args []string) { fmt.Println(findJob(args[0]).mapping()) }

// shellFile holds the pid of a node's shell.
func (j fluxJob) shellFile(index int) string { return j.Dir + "/shell." + strconv.Itoa(index) }
