package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// order is what a user asks for. All nodes get as many slots.
type order struct {
	nodes, slots, coresPerSlot, gpusPerSlot int
	job                                     fluxJob
}

// parseOrder takes each flag's value from the next word, or from after an equals sign.
func parseOrder(args []string) (o order) {
	flags := flag.NewFlagSet("flux", flag.ExitOnError)
	flags.IntVar(&o.nodes, "N", 1, "")
	flags.IntVar(&o.slots, "n", 1, "")
	flags.IntVar(&o.coresPerSlot, "c", 1, "")
	flags.IntVar(&o.gpusPerSlot, "g", 0, "")
	flags.DurationVar(&o.job.Limit, "t", 0, "")
	flags.StringVar(&o.job.Stdout, "output", os.DevNull, "")
	flags.StringVar(&o.job.Stderr, "error", os.DevNull, "")
	flags.Func("env", "", func(entry string) error {
		o.job.NodeEnv = append(o.job.NodeEnv, entry)
		return nil
	})
	flags.StringVar(&o.job.Taskmap, "taskmap", "", "")
	flags.Func("o", "", func(entry string) error {
		o.job.Options = append(o.job.Options, entry)
		return nil
	})
	must(flags.Parse(args))

	o.job.Command = request{Argv: flags.Args(), Env: os.Environ(), Dir: workingDir()}
	o.job.TasksPerNode = o.slots / o.nodes
	return o
}

// grant waits until the instance has the cores and GPUs free.
func (o order) grant(in instance) fluxJob {
	j := o.job
	await(func() bool {
		lock, err := os.Open(in.Dir)
		must(err)
		defer lock.Close()
		must(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))

		j.Ranks, j.Nodes = o.fit(in)
		if len(j.Nodes) < o.nodes {
			return false
		}
		j.Dir, err = os.MkdirTemp(in.Dir, "f")
		must(err)
		j.Started = time.Now()
		j.save()
		return true
	})
	return j
}

// fit takes the first that is free.
func (o order) fit(in instance) (ranks []int, nodes []node) {
	slots := o.slots / o.nodes
	cores, gpus := slots*o.coresPerSlot, slots*o.gpusPerSlot
	for rank, free := range in.freeNodes() {
		if len(nodes) < o.nodes && len(free.CPUs) >= cores && len(free.GPUs) >= gpus {
			ranks, nodes = append(ranks, rank), append(nodes, node{free.Host, free.CPUs[:cores], free.GPUs[:gpus]})
		}
	}
	return ranks, nodes
}

func (in instance) freeNodes() []node {
	without := func(all, taken []int) []int {
		return slices.DeleteFunc(slices.Clone(all), func(n int) bool { return slices.Contains(taken, n) })
	}
	free := slices.Clone(in.Nodes)
	for _, j := range in.liveJobs() {
		for i, rank := range j.Ranks {
			free[rank].CPUs, free[rank].GPUs = without(free[rank].CPUs, j.Nodes[i].CPUs), without(free[rank].GPUs, j.Nodes[i].GPUs)
		}
	}
	return free
}

// grantInstance makes a job whose tasks are the brokers of a new instance.
func grantInstance(args []string) fluxJob {
	in, _ := connect()
	j := parseOrder(args).grant(in)
	j.Command.Argv, j.TasksPerNode = append([]string{self(), ":broker", j.Dir}, j.Command.Argv...), 1
	j.Options = append(j.Options, "pmi=off", "exit-timeout=none")
	j.save()
	instance{Dir: j.Dir, Nodes: j.Nodes, Parent: in.uri(j.Ranks[0]), Job: j.id()}.save()
	return j
}

func alloc(args []string) int { return manager([]string{grantInstance(args).Dir}) }

func batch(args []string) int { return detach(grantInstance(args)) }

func submit(args []string) int {
	in, _ := connect()
	return detach(parseOrder(args).grant(in))
}

func detach(j fluxJob) int {
	create := func(path string) *os.File {
		file, err := os.Create(path)
		must(err)
		return file
	}
	cmd := exec.Command(self(), ":manager", j.Dir)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = create(j.Stdout), create(j.Stderr), &syscall.SysProcAttr{Setsid: true}
	must(cmd.Start())
	fmt.Println(j.id())
	return 0
}
