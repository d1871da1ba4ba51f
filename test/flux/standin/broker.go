package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// siteConfig is the part of Flux's configuration that the tests write.
type siteConfig struct {
	Bootstrap struct{ Hosts []struct{ Host string } }
	Resource  struct {
		Exclude string
		Config  []struct{ Cores, GPUs string }
	}
}

// siteBroker serves one node of the site's instance. Each of its cores is one CPU.
func siteBroker(args []string) int {
	var config siteConfig
	load(option(args, "--config-path="), &config)
	cpus, gpus := ownCPUs(), members(config.Resource.Config[0].GPUs)
	cpus = cpus[:min(len(cpus), len(members(config.Resource.Config[0].Cores)))]

	in := instance{Dir: option(args, "-Srundir=")}
	for _, entry := range config.Bootstrap.Hosts {
		n := node{Host: entry.Host}
		if n.Host != config.Resource.Exclude {
			n.CPUs, n.GPUs = cpus, gpus
		}
		in.Nodes = append(in.Nodes, n)
	}
	in.save()

	host, err := os.Hostname()
	must(err)
	return follow(in, slices.IndexFunc(in.Nodes, func(n node) bool { return n.Host == host }))
}

func members(list string) []int {
	set, err := topo.ParseSet(list)
	must(err)
	return slices.Collect(set.All())
}

func ownCPUs() (cpus []int) {
	var mask unix.CPUSet
	must(unix.SchedGetaffinity(0, &mask))
	for cpu := 0; len(cpus) < mask.Count(); cpu++ {
		if mask.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// jobBroker is a task of flux alloc or flux batch. args are the folder of the instance, and the script.
func jobBroker(args []string) int {
	var in instance
	load(args[0]+"/instance", &in)
	rank, err := strconv.Atoi(os.Getenv("FLUX_TASK_RANK"))
	must(err)

	if rank > 0 {
		return follow(in, rank)
	}
	return lead(in, args[1:])
}

// becomeBroker returns the signals that end one.
func becomeBroker(rank int) <-chan os.Signal {
	setName(fmt.Sprint("flux-broker-", rank))
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1, syscall.SIGUSR2)
	deadly := make(chan os.Signal, 1)
	signal.Notify(deadly, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGALRM)
	return deadly
}

func (in instance) shutdownMark() string { return in.Dir + "/shutdown" }

// follow serves until a signal comes or the first broker says so.
func follow(in instance, rank int) int {
	deadly := becomeBroker(rank)
	s := serve(in, rank)
	await(func() bool { return len(deadly) > 0 || exists(in.shutdownMark()) })
	s.shutDown()
	return 0
}

// lead runs the script in its own process group, to which the job's signals go. It answers those with SIGHUP to the
// script, and sends another to the whole group as it exits.
func lead(in instance, argv []string) int {
	deadly := becomeBroker(0)
	s := serve(in, 0)
	await(func() bool { return in.countUp() == len(in.Nodes) || len(deadly) > 0 })

	hidden := job.Names("FLUX_JOB_*", "FLUX_TASK_*", "PMI_*", "PMIX_*", "SLURM_*")
	script := exec.Command(argv[0], argv[1:]...)
	script.Env = job.Env(os.Environ()).Without(hidden).With(job.Env{"FLUX_URI=" + in.uri(0), "FLUX_ENCLOSING_ID=" + in.Job})
	script.Stdin, script.Stdout, script.Stderr = os.Stdin, os.Stdout, os.Stderr
	must(script.Start())
	go func() {
		for range deadly {
			_ = script.Process.Signal(syscall.SIGHUP)
		}
	}()
	status := statusOf(script)

	in.cancelAll()
	must(os.WriteFile(in.shutdownMark(), nil, 0o600))
	await(func() bool { return in.countUp() == 1 })
	s.shutDown()
	must(syscall.Kill(0, syscall.SIGHUP))
	return status
}

func (in instance) countUp() (up int) {
	for rank := range in.Nodes {
		if in.isUp(rank) {
			up++
		}
	}
	return up
}

func await(reached func() bool) {
	for !reached() {
		time.Sleep(20 * time.Millisecond)
	}
}

// statusOf waits for a command, and gives its status as a shell would.
func statusOf(cmd *exec.Cmd) int {
	_ = cmd.Wait()
	status := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return job.StatusSignal + int(status.Signal())
	}
	return status.ExitStatus()
}
