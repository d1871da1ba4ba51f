package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// killDelay is the stated time from SIGTERM to SIGKILL.
	killDelay = 5 * time.Second
	// lateness is added to that, so that no test depends on the machine's speed.
	lateness = 20 * time.Second
)

func thisNode() string {
	name, err := os.Hostname()
	check(err)
	return name
}

func serve() {
	syscall.Umask(0o077)
	listener, err := net.Listen("unix", filepath.Join(home, "mom."+thisNode()))
	check(err)
	for {
		conn, err := listener.Accept()
		check(err)
		go answer(conn)
	}
}

func answer(conn net.Conn) {
	defer conn.Close()
	var asked request
	err := json.NewDecoder(conn).Decode(&asked)
	if err != nil {
		return
	}

	job, status := load(asked.Job), 0
	switch {
	case asked.Clean:
		check(os.RemoveAll(job.tempDir()))
	case asked.Argv == nil:
		go job.run()
	default:
		status = job.runTask(asked.Argv)
	}
	_ = json.NewEncoder(conn).Encode(status) // A task outlives the command that started it.
}

func (r record) tempDir() string { return "/run/tmp/pbs." + r.ID }

// runTask kills what is left of the task's session when its first process ends, unless the job is being ended.
func (r record) runTask(argv []string) (status int) {
	task := r.startTask(argv)
	if task == nil {
		return 254
	}
	_ = task.Wait()
	if !isNoted(r.ID, "ending") {
		signalAll([]int{task.Process.Pid}, syscall.SIGKILL)
	}

	ended := task.ProcessState.Sys().(syscall.WaitStatus)
	if ended.Signaled() {
		return 256 + int(ended.Signal())
	}
	return ended.ExitStatus()
}

// startTask gives it a session, the node's CPUs and variables, no stdin, and the job's file for its output.
func (r record) startTask(argv []string) *exec.Cmd {
	node := thisNode()
	cpus := strconv.Itoa(r.CPUs[node])
	check(os.MkdirAll(r.tempDir(), 0o700))
	output, err := os.OpenFile(r.Output, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	check(err)
	defer output.Close()

	task := exec.Command(argv[0], argv[1:]...)
	task.Dir, task.Stdout, task.Stderr = os.Getenv("HOME"), output, output
	task.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	task.Env = []string{
		"PATH=/bin:/usr/bin", "HOME=" + task.Dir, "TMPDIR=" + r.tempDir(), "NCPUS=" + cpus, "OMP_NUM_THREADS=" + cpus,
		"CUDA_VISIBLE_DEVICES=" + node[1:], "PBS_CONF_FILE=" + filepath.Join(home, "pbs.conf"),
		"PBS_ENVIRONMENT=PBS_BATCH", "PBS_JOBID=" + r.ID, "PBS_JOBCOOKIE=COOKIE" + r.ID, "PBS_TASKNUM=1",
		"PBS_NODEFILE=" + r.nodeFile(), fmt.Sprint("PBS_NODENUM=", slices.Index(slices.Compact(slices.Clone(r.Lines)), node)),
	}

	confineThread(r.CPUs[node])
	err = task.Start()
	if err != nil {
		return nil
	}
	noteSession(r.ID, task.Process.Pid)
	return task
}

// confineThread leaves this goroutine's children some of the machine's CPUs. Its thread ends with it.
func confineThread(count int) {
	const maxCPUs = 1024
	runtime.LockOSThread()
	var all, some unix.CPUSet
	check(unix.SchedGetaffinity(0, &all))
	for cpu := 0; cpu < maxCPUs && some.Count() < count; cpu++ {
		if all.IsSet(cpu) {
			some.Set(cpu)
		}
	}
	check(unix.SchedSetaffinity(0, &some))
}

// run puts a shell above the script. qdel and the time limit signal only this node, and then every process there.
func (r record) run() {
	go func() {
		r.runTask([]string{"/bin/bash", "-c", `"$0"; exit`, r.Script})
		note(r.ID, "returned", "")
	}()

	isDue := func() bool { return isNoted(r.ID, "deleted") || r.Walltime > 0 && time.Since(r.Began) > r.Walltime }
	await(func() bool { return isDue() || isNoted(r.ID, "returned") })
	if !isNoted(r.ID, "returned") {
		note(r.ID, "ending", "")
		here, warned := sessionsOf(r.ID, thisNode()), time.Now()
		signalAll(here, syscall.SIGTERM)
		await(func() bool { return len(members(here)) == 0 || time.Since(warned) > killDelay+lateness })
	}

	signalAll(sessionsOf(r.ID, "*"), syscall.SIGKILL)
	for node := range r.CPUs {
		ask(node, request{Job: r.ID, Clean: true})
	}
	note(r.ID, "done", "")
}

func await(reached func() bool) {
	for !reached() {
		time.Sleep(20 * time.Millisecond)
	}
}
