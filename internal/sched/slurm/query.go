package slurm

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/sched"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
)

// record is what the controller holds of a job. Unlike the environment, it is up to date and tells of --gres.
type record struct {
	nodes []string
	wishes
}

// recordFormat lists the fields that parseRecord reads. None is text of the user's choosing.
const recordFormat = "JobID:|,NodeList:|,tres-per-node:|,tres-per-job:|,tres-per-task:|,tres-per-socket:|,tres-bind:|"

// parseRecord finds one job in squeue's answer, which may have lines for the rest of an array or a heterogeneous job.
func parseRecord(answer, id string) (r record, found bool) {
	for line := range strings.Lines(answer) {
		fields := strings.Split(strings.ReplaceAll(line, "|N/A", "|"), "|")
		if len(fields) != 8 || fields[0] != id {
			continue
		}

		nodes, err := hostlist.Expand(fields[1])
		w := wishes{perNode: fields[2], perJob: fields[3], perTask: fields[4], perSocket: fields[5], bind: fields[6]}
		return record{nodes, w}, err == nil && len(nodes) > 0
	}
	return record{}, false
}

// nodeFormat lists the fields that parseNodes reads: a node's name, host name, CPUs, sockets and cores per socket.
const nodeFormat = "%N %n %c %X %Y"

// parseNodes gives the host names that differ from their nodes' names, and how many CPUs Slurm counts in a core.
func parseNodes(answer string) (hostNames map[string]string, cpusPerCore map[string]int) {
	hostNames, cpusPerCore = map[string]string{}, map[string]int{}
	for line := range strings.Lines(answer) {
		fields := strings.Fields(line)
		if len(fields) != 5 {
			continue
		}

		name, host := fields[0], fields[1]
		if host != name && hostlist.Check(host) == nil {
			hostNames[name] = host
		}
		cpus, cores := positive(fields[2]), positive(fields[3])*positive(fields[4])
		if cores > 0 && cpus >= cores {
			cpusPerCore[name] = cpus / cores
		}
	}
	return hostNames, cpusPerCore
}

// askSlurm adds what only the controller knows. It fails if the launch depends on an answer that does not come.
func (a *allocation) askSlurm(ctx context.Context, command job.Command, processes proc.Starter) error {
	env := firstComponent(command.Spec.Env)

	// The step needs this next, and it takes as long as a question to the controller.
	var beside sync.WaitGroup
	var version string
	if command.Method == job.Automatic || command.Method == Launcher {
		beside.Go(func() { version = srunVersion(ctx, processes, env) })
	}
	defer func() {
		beside.Wait()
		a.srunVersion = version
	}()

	if a.needsHostNames(command) || tasksPerCore(env) > 0 {
		err := a.askOfNodes(ctx, processes, env)
		if err != nil {
			err = silence{a, command, env, err}.withoutNodeFacts()
		}
		if err != nil {
			return err
		}
	}

	if a.isFullyDescribedBy(env) {
		return nil
	}
	r, err := a.askForRecord(ctx, processes, env)
	if err != nil {
		return silence{a, command, env, err}.withoutRecord()
	}
	a.keepOnly(r.nodes)
	a.resources = requested(env, r.wishes)
	return nil
}

// isFullyDescribedBy tells a batch script on its job's only node, which it cannot have lost, and with no GPU.
func (a *allocation) isFullyDescribedBy(env job.Env) bool {
	onOnlyNode := len(a.Hosts) == 1 && a.Hosts[0].Name == a.Here
	hasGPUs := env.Has("SLURM_JOB_GPUS") || env.Has("SLURM_GPUS_ON_NODE") || wishesIn(env).hasGPUs()
	return onOnlyNode && !hasGPUs && !InStep(env)
}

func ask(ctx context.Context, processes proc.Starter, env job.Env, argv ...string) (string, error) {
	_, err := proc.Find(argv[0], env.Get("PATH"))
	if err != nil {
		return "", errAbsent
	}
	return subprocess.Query(ctx, processes, queryEnv(env), argv...)
}

func (a *allocation) askOfNodes(ctx context.Context, processes proc.Starter, env job.Env) error {
	nodes := hostlist.FoldEnds(a.Names())
	answer, err := ask(ctx, processes, env, "sinfo", "--noheader", "--all", "--Node", "--nodes="+nodes,
		"--format="+nodeFormat)
	if err != nil {
		return err
	}
	if strings.TrimSpace(answer) == "" {
		return errors.New("sinfo does not list the job's nodes")
	}

	var cpusPerCore map[string]int
	a.HostNames, cpusPerCore = parseNodes(answer)
	keepTasksPerCore(a, env, cpusPerCore)
	return nil
}

// askForRecord takes one with none of the job's nodes for that of another cluster's job with the same number.
func (a *allocation) askForRecord(ctx context.Context, processes proc.Starter, env job.Env) (record, error) {
	answer, err := ask(ctx, processes, env, "squeue", "--noheader", "--jobs="+a.id, "--Format="+recordFormat)
	if err != nil {
		return record{}, err
	}

	granted := sched.IndexOf(a.Hosts)
	isGranted := func(name string) bool {
		_, found := granted[strings.ToLower(name)]
		return found
	}
	r, found := parseRecord(answer, a.id)
	if !found || !slices.ContainsFunc(r.nodes, isGranted) {
		return record{}, errors.New("squeue does not list the job")
	}
	return r, nil
}

// srunVersion leaves a failure for the step to meet again, and explain.
func srunVersion(ctx context.Context, processes proc.Starter, env job.Env) string {
	printed, err := subprocess.Query(ctx, processes, srunEnv(env), "srun", "--version")
	if err != nil {
		return ""
	}
	return printed
}

// requested lets a script's variables change how the job's GPUs are divided, as srun does. They cannot give it any.
func requested(env job.Env, recorded wishes) Resources {
	stated := wishesIn(env)
	recorded.tasksPerGPU = stated.tasksPerGPU // squeue does not show it
	if InStep(env) || !recorded.hasGPUs() {
		return recorded.resources()
	}

	r := stated.over(recorded).resources()
	r.Others = othersIn(recorded.perNode)
	return r
}

func (a *allocation) needsHostNames(command job.Command) bool {
	return a.Lacks(command.Hosts...) || command.Method == job.SSH || command.Spec.Policy.Map.NoLocal && a.Here == ""
}

// keepOnly drops the nodes that the job has lost or given back, and their ranks.
func (a *allocation) keepOnly(nodes []string) {
	held := map[string]bool{}
	for _, name := range nodes {
		held[name] = true
	}

	var kept []job.Host
	var lost []string
	moved := map[int]int{}
	for i, host := range a.Hosts {
		if !held[host.Name] {
			lost = append(lost, host.Name)
			continue
		}
		moved[i] = len(kept)
		kept = append(kept, host)
	}
	if len(lost) == 0 || len(kept) == 0 { // with none left, srun will say what is wrong
		return
	}

	var order []int
	for _, node := range a.Order {
		if i, stays := moved[node]; stays {
			order = append(order, i)
		}
	}
	a.Hosts, a.Order, a.lost = kept, order, lost
}
