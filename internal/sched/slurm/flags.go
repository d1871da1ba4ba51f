package slurm

import (
	"fmt"
	"slices"
	"strings"

	"tutti/internal/job/hostlist"
)

// version is a release of Slurm, such as {23, 11, 7}.
type version [3]int

func (v version) atLeast(year, month, patch int) bool {
	return slices.Compare(v[:], []int{year, month, patch}) >= 0
}

func parseVersion(text string) (version, error) {
	for word := range strings.FieldsSeq(text) {
		var v version
		_, err := fmt.Sscanf(word, "%d.%d.%d", &v[0], &v[1], &v[2])
		if err == nil {
			return v, nil
		}
	}
	return version{}, fmt.Errorf("srun --version printed %q", strings.TrimSpace(text))
}

// shape is what decides srun's flags.
type shape struct {
	version version
	job     stepJob
	hosts   []string
	// network is the user's own --network, switchParameters the site's setting, and jobVNI the user's --job-vni.
	network, switchParameters string
	jobVNI                    bool
	// setsGPUFrequency and setsCPUFrequency mean that the job has --gpu-freq and --cpu-freq.
	setsGPUFrequency, setsCPUFrequency bool
	// outlivesNodes means that the step goes on when one of its nodes fails.
	outlivesNodes bool
}

// needsSwitchParameters reports whether the step might have to ask for a VNI. Before 23.02 it cannot.
func (s shape) needsSwitchParameters() bool {
	return !s.job.NoSlingshot && s.version.atLeast(23, 2, 0) && (len(s.hosts) == 1 || s.jobVNI)
}

// networkOptions asks for a VNI only where the site says "user". With "all" there is no need, and with "none" it would
// fail the step.
func (s shape) networkOptions() []string {
	options := strings.FieldsFunc(s.network, func(r rune) bool { return r == ',' })
	if !s.needsSwitchParameters() || slices.Contains(options, "no_vni") {
		return options
	}

	site := strings.Split(strings.ToLower(s.switchParameters), ",")
	mayAsk := func(option string) bool {
		return slices.Contains(site, option+"=user") && !slices.Contains(options, option)
	}
	if len(s.hosts) == 1 && mayAsk("single_node_vni") {
		options = append(options, "single_node_vni")
	}
	if s.jobVNI && mayAsk("job_vni") {
		options = append(options, "job_vni")
	}
	return options
}

// nodeList folds as much as srun can read, since one argument holds at most 128 KiB.
func (s shape) nodeList() string {
	if s.version.atLeast(23, 11, 0) {
		return hostlist.Fold(s.hosts)
	}
	return hostlist.FoldEnds(s.hosts)
}

// flags asks for one task on each node that sees all of the job's resources there, and blocks no other step.
func (s shape) flags() []string {
	flags := []string{
		"--jobid=" + s.job.ID, "--job-name=tutti", "--nodelist=" + s.nodeList(),
		fmt.Sprintf("--nodes=%d", len(s.hosts)), fmt.Sprintf("--ntasks=%d", len(s.hosts)), "--ntasks-per-node=1",
		"--mpi=none", "--export=ALL", "--chdir=/", "--input=all",
	}
	flags = append(flags, s.bindingFlags()...)

	// The other agents must outlive a failed one, to clean up. Each must outlive a rank that runs out of memory.
	if s.version.atLeast(24, 11, 0) {
		flags = append(flags, "--oom-kill-step=0")
	}
	flags = append(flags, "--kill-on-bad-exit=0", "--wait=0")
	if s.outlivesNodes {
		flags = append(flags, "--no-kill")
	}
	if s.job.Heterogeneous {
		flags = append(flags, "--het-group=0")
	}
	network := s.networkOptions()
	if len(network) > 0 {
		flags = append(flags, "--network="+strings.Join(network, ","))
	}

	switch {
	case s.mayBeExternal():
		return append(flags, "--external-launcher")
	case s.version.atLeast(20, 11, 0):
		flags = append(flags, "--overlap", "--whole")
	}
	return append(append(flags, "--mem=0"), resourceFlags(s.job)...) // before 20.11, steps shared CPUs by default
}

// mayBeExternal reports whether --external-launcher would cost the step nothing. From 23.11.0 to 23.11.6 such a step
// gets no Slingshot VNI. In every release it loses its --network and its --no-kill, sets no frequency, and takes all
// the GPUs that the job holds, whatever it asked for.
func (s shape) mayBeExternal() bool {
	setsFrequency := s.setsGPUFrequency || s.setsCPUFrequency
	needsOrdinaryStep := len(s.networkOptions()) > 0 || s.outlivesNodes || setsFrequency || s.job.InheritsGPUs
	return s.version.atLeast(23, 11, 7) && !needsOrdinaryStep
}

// bindingFlags leaves the agent all of the job's CPUs. Slurm's affinity plug-in sets the frequency of just those to
// which it binds a task, and binds none on a whole node under --cpu-bind=none. The agent is then bound to them all.
func (s shape) bindingFlags() []string {
	if s.setsCPUFrequency && s.job.CPUsPerNode > 0 {
		return []string{"--cpu-bind=cores", fmt.Sprintf("--cpus-per-task=%d", s.job.CPUsPerNode)}
	}
	return []string{"--cpu-bind=none"}
}

// resourceFlags asks for all of the job's GPUs. A step that names none inherits the job's request, which with one task
// on each node gives it too few. A request by socket is the one kind that Slurm answers with all that a node holds.
// From 23.11 srun warns that it ignores the request, which has the same effect.
func resourceFlags(j stepJob) []string {
	if !j.GPUs {
		return nil
	}
	flags := []string{"--gpus-per-socket=1"}
	if len(j.OtherResources) > 0 {
		flags = append(flags, "--gres="+strings.Join(j.OtherResources, ","))
	}
	return flags
}
