package sched_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/sched/flux"
	"tutti/internal/sched/lsf"
	"tutti/internal/sched/pbs"
	"tutti/internal/sched/schedtest"
	"tutti/internal/sched/sge"
	"tutti/internal/sched/slurm"
	"tutti/internal/start"
	"tutti/internal/sys/hostaddr"
)

func known() sched.List {
	return sched.List{slurm.Scheduler{}, flux.Scheduler{}, pbs.Scheduler{}, lsf.Scheduler{}, sge.Scheduler{}}
}

func TestWithNoHostsALaunchIsOnThisMachine(t *testing.T) {
	want := "local, " + hostaddr.Hostname() + ":0 unlimited direct"
	expect(t, schedtest.CommandOf(nil, job.Automatic), want)
	expect(t, schedtest.CommandOf(inJob(t, "far[1-2]", 2), job.LocalOnly), want)
}

func TestAllNamesOfThisMachineAreOneNode(t *testing.T) {
	remote := schedtest.Slots("far1", 1)
	remote.User = "guest"
	command := schedtest.CommandOf(nil, job.Automatic, remote,
		schedtest.Slots("localhost", 2), schedtest.Slots("127.0.0.1", 3), schedtest.Slots("far2", 1))
	c := expect(t, command, "ssh, far1:1, localhost:5 direct, far2:1")

	here := c.Nodes[1]
	got := fmt.Sprintf("%v %v %v %s %d", c.Names(), here.Aliases, here.Local, c.Routes[0].User, c.Routes[2].Node)
	if got != "[far1 localhost far2] [127.0.0.1] true guest 2" {
		t.Errorf("got %s", got)
	}
}

func TestUnderSlurmTheNodesThatWereNotNamedAreSpares(t *testing.T) {
	env := inJob(t, "far[1-3]", 3)
	expect(t, schedtest.CommandOf(env, job.Automatic), "slurm, far1:4, far2:4, far3:4")
	expect(t, schedtest.CommandOf(env, job.Automatic, schedtest.Bare("far3"), schedtest.Slots("far1", 2)),
		"slurm, far3:4, far1:2, far2:4 spare")
	expect(t, schedtest.CommandOf(env, job.SSH, schedtest.Bare("far3")), "ssh, far3:4")
}

func TestNamedSlotsAddUpToNoMoreThanWereGranted(t *testing.T) {
	hosts := []job.Host{schedtest.Slots("FAR1", 1), schedtest.Slots("far1.site", 2), schedtest.Slots("far2", 9)}
	expect(t, schedtest.CommandOf(inJob(t, "far[1-2]", 2), job.Automatic, hosts...), "slurm, far1:3, far2:4")
}

func TestAWholeNameWinsAndAnAddressIsNeverShortened(t *testing.T) {
	env := inJob(t, "far.a,far.b,192.0.2.1", 3)
	expect(t, schedtest.CommandOf(env, slurm.Launcher, schedtest.Bare("far.b")),
		"slurm, far.b:4, far.a:4 spare, 192.0.2.1:4 spare")
	expect(t, schedtest.CommandOf(env, slurm.Launcher, schedtest.Bare("far")),
		"slurm, far.a:4, far.b:4 spare, 192.0.2.1:4 spare")
	expect(t, schedtest.CommandOf(inJob(t, "192.0.2.1", 1), slurm.Launcher, schedtest.Bare("192.0.2.2")),
		"192.0.2.2 is not in the Slurm allocation (192.0.2.1)")
}

func TestOnlySSHMayLeaveTheAllocation(t *testing.T) {
	env := inJob(t, "far[1-2]", 2)
	expect(t, schedtest.CommandOf(env, job.Automatic, schedtest.Slots("far9", 1)),
		"far9 is not in the Slurm allocation (far[1-2])")
	expect(t, schedtest.CommandOf(env, job.SSH, schedtest.Slots("far9", 1)), "ssh, far9:1")
}

func TestALauncherThatCannotServeIsRefused(t *testing.T) {
	expect(t, schedtest.CommandOf(nil, slurm.Launcher), "--launcher slurm needs srun and a Slurm allocation")
	expect(t, schedtest.CommandOf(nil, job.LocalOnly, schedtest.Bare("far1")),
		"--launcher local cannot start ranks on other hosts")
	expect(t, schedtest.CommandOf(job.Env{"LSB_MCPU_HOSTS=far1"}, job.Automatic),
		`cannot read the LSF allocation: LSB_MCPU_HOSTS has no count for "far1"`)
}

func TestAContainerWithoutSrunStaysOnItsOneNode(t *testing.T) {
	env := append(inJob(t, "far1", 1), "SLURMD_NODENAME=far1")
	expect(t, schedtest.CommandOf(env, job.Automatic), "local, far1:4 direct")

	env = append(env, "PATH="+filepath.Dir(schedtest.FileOf(t, "srun", "#!/bin/sh\n")))
	expect(t, schedtest.CommandOf(env, job.Automatic), "slurm, far1:4")
}

func TestAPBSFileWithALineForEachNodeLeavesTheSlotsToTheUser(t *testing.T) {
	env := job.Env{"PBS_NODEFILE=" + schedtest.FileOf(t, "nodes", "far1\nfar2\n")}
	expect(t, schedtest.CommandOf(env, job.Automatic, schedtest.Slots("far2", 8)), "ssh, far2:8")

	command := schedtest.CommandOf(env, job.Automatic)
	command.Spec.Policy.PerNode = 8
	expect(t, command, "ssh, far1:1 unlimited, far2:1 unlimited")

	command.Spec.Env = job.Env{"PBS_NODEFILE=" + schedtest.FileOf(t, "slots", "far1\nfar1\nfar2\n")}
	expect(t, command, "ssh, far1:2, far2:1")
}

func TestLSFAndGridEngineStateTheirSlots(t *testing.T) {
	file := schedtest.FileOf(t, "hosts", "far1 2 all.q UNDEFINED\nfar2 3 all.q UNDEFINED\n")
	for _, variable := range []string{"LSB_MCPU_HOSTS=far1 2 far2 3", "PE_HOSTFILE=" + file} {
		expect(t, schedtest.CommandOf(job.Env{variable}, job.Automatic), "ssh, far1:2, far2:3")
	}
}

func TestADescribedMachineNeedsOneLocalAgent(t *testing.T) {
	command := schedtest.CommandOf(nil, slurm.Launcher, schedtest.Slots("far1", 2), schedtest.Slots("far2", 2))
	command.DryRun, command.Settings.Topology.Machine.Synthetic = true, "core:2 pu:1"
	c := expect(t, command, "local, far1:2, far2:2")

	if len(c.Routes) != 1 || !c.Routes[0].Direct {
		t.Errorf("got the routes %+v", c.Routes)
	}
}

func TestRoutesAloneGiveNodesWhoseSlotsAreALimit(t *testing.T) {
	got := schedtest.Describe(sched.OfRoutes([]start.Route{{Host: "far1"}, {Node: 1, Host: "far2"}}, slurm.Launcher))
	if got != "slurm, far1:0, far2:0" {
		t.Errorf("got %s", got)
	}
}

func TestSlurmsCPUsPerTaskAreAWishThatTheUserOverrides(t *testing.T) {
	env := append(inJob(t, "far1", 1), "SLURM_CPUS_PER_TASK=4")
	inside := expect(t, schedtest.CommandOf(env, job.Automatic), "slurm, far1:4")
	shares := []job.Share{inside.Adapt(job.Policy{}).Share, inside.Adapt(job.Policy{Share: job.Share{Size: 2}}).Share}
	want := []job.Share{{Size: 4, Threads: true, Wish: true, Source: "SLURM_CPUS_PER_TASK"}, {Size: 2}}
	if !slices.Equal(shares, want) {
		t.Errorf("got %+v", shares)
	}

	single := job.Policy{Single: true}
	if inside.Adapt(single).Single || !new(sched.Cluster).Adapt(single).Single {
		t.Error("a program without a count should fill the slots in an allocation, and only there")
	}
}

// inJob is an allocation with four slots on each of some nodes, and with no srun in sight.
func inJob(t *testing.T, list string, nodes int) job.Env {
	return job.Env{
		"SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=" + list, fmt.Sprintf("SLURM_TASKS_PER_NODE=4(x%d)", nodes),
		"PATH=" + t.TempDir(),
	}
}

func expect(t *testing.T, command job.Command, want string) *sched.Cluster {
	t.Helper()
	return schedtest.Expect(t, known(), command, want)
}
