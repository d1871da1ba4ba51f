package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"tutti/internal/job"
)

// shell is flux-shell. It runs the tasks of one node, and ends with their output. args are the job's folder and the
// node's index.
func shell(args []string) int {
	setName("flux-shell")
	passed := make(chan os.Signal, 8)
	signal.Notify(passed, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGALRM,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGXCPU, killOrder)
	j := loadJob(args[0])
	index, err := strconv.Atoi(args[1])
	must(err)

	var tasks []*exec.Cmd
	pmi := newPMIServer(j, index)
	for local := range j.TasksPerNode {
		task := j.task(index, local)
		pmi.attach(task, j.rankOf(index, local))
		must(task.Start())
		tasks = append(tasks, task)
	}
	store(j.shellFile(index), os.Getpid())
	go j.watchExits(func(signal syscall.Signal) { signalTasks(tasks, signal) })
	go func() {
		for received := range passed {
			signalTasks(tasks, received.(syscall.Signal))
		}
	}()

	var running sync.WaitGroup
	statuses := make([]int, len(tasks))
	for i, task := range tasks {
		running.Go(func() {
			statuses[i] = statusOf(task)
			task.Stdout.(*lineWriter).flush()
			task.Stderr.(*lineWriter).flush()
			j.post("task-exit", "")
		})
	}
	running.Wait()
	return slices.Max(statuses)
}

// signalTasks reaches the process group of each task that has not exited.
func signalTasks(tasks []*exec.Cmd, signal syscall.Signal) {
	if signal == killOrder {
		signal = syscall.SIGKILL
	}
	for _, task := range tasks {
		if task.Process.Signal(syscall.Signal(0)) == nil {
			_ = syscall.Kill(-task.Process.Pid, signal)
		}
	}
}

// task gives stdin only to the first.
func (j fluxJob) task(index, local int) *exec.Cmd {
	rank, n := j.rankOf(index, local), j.Nodes[index]
	cpus, gpus := j.shareOf(n.CPUs, "cpu-affinity", local), j.shareOf(n.GPUs, "gpu-affinity", local)
	cmd := exec.Command("taskset", append([]string{"-c", commas(cpus)}, j.Command.Argv...)...)
	cmd.Env = j.Command.Env.With(j.nodeEnv(index), job.Env{
		fmt.Sprint("FLUX_TASK_RANK=", rank), fmt.Sprint("FLUX_TASK_LOCAL_ID=", local),
		"CUDA_VISIBLE_DEVICES=" + cmp.Or(commas(gpus), "-1"),
	})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}

	cmd.Stdout, cmd.Stderr = &lineWriter{to: os.Stdout}, &lineWriter{to: os.Stderr}
	if rank == 0 {
		cmd.Stdin = os.Stdin
	}
	return cmd
}

func (j fluxJob) nodeEnv(index int) job.Env {
	env := job.Env{
		"FLUX_URI=" + os.Getenv("FLUX_URI"), "FLUX_JOB_ID=" + j.id(),
		fmt.Sprint("FLUX_JOB_SIZE=", len(j.Nodes)*j.TasksPerNode), fmt.Sprint("FLUX_JOB_NNODES=", len(j.Nodes)),
	}
	for _, entry := range j.NodeEnv {
		env = append(env, strings.ReplaceAll(entry, "{{node.id}}", strconv.Itoa(index)))
	}
	return env
}

func commas(numbers []int) string {
	var words []string
	for _, number := range numbers {
		words = append(words, strconv.Itoa(number))
	}
	return strings.Join(words, ",")
}
