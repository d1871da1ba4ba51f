package launcher

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tutti/internal/alloc"
	"tutti/internal/cxi"
	"tutti/internal/fabric"
	"tutti/internal/job"
	"tutti/internal/proc"
	"tutti/internal/start/shell"
	"tutti/internal/terminal"
	"tutti/internal/wire"
)

// Examination is what the agents found on their nodes.
type Examination struct {
	Hosts []string
	// ByNode holds each node's findings, and Overall those about the nodes together.
	ByNode  [][]job.Finding
	Overall []job.Finding
	// MPI is the first node's library, and Program the executable that led to it.
	MPI, Program string
	// Failure is why the examination could not be completed.
	Failure   *job.Failure
	noProgram bool
}

// Examine starts the agents of a launch, has them check their nodes, and starts no rank.
func Examine(command job.Command, table *proc.Table, noProgram bool) Examination {
	c, err := alloc.Find(command)
	if err != nil {
		return Examination{Failure: job.AsFailure(err)}
	}
	command.Report = ""
	l := newLauncher(command, table, c)
	e := &Examination{Hosts: c.Names(), ByNode: make([][]job.Finding, len(c.Nodes)), noProgram: noProgram}
	l.examination = e
	if e.Failure = l.run(terminal.Listen()); e.Failure == nil {
		e.Overall = l.slingshotFindings()
	}
	return *e
}

// canExamineWithout is true of a node that ssh could not start. A Slurm step starts whole or not at all.
func (l *launcher) canExamineWithout(fault *wire.Fault) bool {
	return l.examination != nil && !l.core.Ending() && fault.Failure.Cause == job.CauseNodeStart && len(fault.Lost) > 0 && !l.cluster.ViaSlurm
}

// examineWithout makes a finding of a node that cannot start, and starts those that were to be below it.
func (l *launcher) examineWithout(fault *wire.Fault) {
	l.lost[fault.Node] = true
	l.examination.ByNode[fault.Node] = []job.Finding{AgentFinding(fault.Failure)}
	_, remote := l.cluster.Peers()
	below := slices.DeleteFunc(remote, func(p wire.Peer) bool { return p.Node == fault.Node || !slices.Contains(fault.Lost, p.Node) })
	l.tree.Grow(l.setup, below, l.command.Remote.FanOut)
	l.nodeAccounted()
}

// AgentFinding is the finding for a failure to start or keep agents.
func AgentFinding(failure *job.Failure) job.Finding {
	fix := cmp.Or(failure.Advice, "the other checks need an agent on every node; repair this one or leave it out")
	return job.Finding{Check: "agent", Level: job.Faulty, Message: failure.Message, Fix: fix}
}

func (l *launcher) examine() {
	const checkLimit = 30 * time.Second
	e := l.examination
	var started []int
	for node := range e.ByNode {
		if !l.lost[node] {
			started = append(started, node)
			e.ByNode[node] = []job.Finding{{Check: "agent", Level: job.OK, Message: "started " + l.cluster.WayTo(node)}}
		}
	}
	if len(started) == 0 {
		l.core.Conclude(time.Now())
		return
	}
	collect := func(answers map[int]*wire.Findings) bool {
		for _, node := range started {
			if answers[node] == nil {
				l.fail(job.Errorf("%s did not finish its checks", e.Hosts[node]).Advise("look there for a file system that hangs"))
				return false
			}
			e.ByNode[node] = append(e.ByNode[node], answers[node].Checks...)
		}
		return true
	}
	l.ask(wire.Survey{Checkup: true, NoProgram: e.noProgram, Limit: checkLimit}, func(answers map[int]*wire.Findings) {
		if !collect(answers) {
			return
		}
		e.MPI, e.Program = answers[started[0]].MPI, answers[started[0]].Program
		dial := wire.Survey{Limit: checkLimit}
		for _, node := range started {
			dial.Dial = append(dial.Dial, answers[node].Beacon)
		}
		l.ask(dial, func(answers map[int]*wire.Findings) {
			if collect(answers) {
				l.core.Conclude(time.Now())
			}
		})
	})
}

func (l *launcher) slingshotFindings() []job.Finding {
	f := fabric.Fabric{Hosts: l.cluster.Names(), States: l.intake.slingshot}
	if !slices.ContainsFunc(slices.Collect(maps.Values(f.States)), func(s cxi.State) bool { return len(s.NICs) > 0 }) {
		return nil
	}
	var found []job.Finding
	add := func(level job.Level, fix string, messages ...string) {
		for _, message := range messages {
			found = append(found, job.Finding{Check: "Slingshot", Level: level, Message: message, Fix: fix})
		}
	}
	add(job.OK, "", f.ByHost(func(s cxi.State) string {
		return strings.TrimSuffix(job.Count(len(s.NICs), "NIC")+", VNI "+s.Credentials.VNI(), ", VNI ")
	})...)
	add(job.Warning, "tell the administrator; libfabric leaves such a NIC out", f.Faults()...)
	add(job.Faulty, "on one node use FI_PROVIDER=^cxi, or submit with --network=single_node_vni; "+fabric.NoServiceFix, f.Unserved()...)
	if failure := job.AsFailure(f.Disagreement(l.command.Settings.JobVNI)); failure != nil && len(l.lost) == 0 {
		add(job.Faulty, failure.Advice, failure.Message)
	}
	if l.cluster.Allocation == nil || l.cluster.Allocation.SlurmJob == "" {
		return found
	}
	config, err := shell.Query(context.Background(), l.table, l.command.Spec.Env, "scontrol", "show", "config")
	kind, parameters := shell.SlurmSetting(config, "SwitchType"), shell.SlurmSetting(config, "SwitchParameters")
	switch settings := fmt.Sprintf("Slurm has SwitchType=%s and SwitchParameters=%s", kind, parameters); {
	case err != nil:
		add(job.Warning, "run `scontrol show config` to see why", "cannot read Slurm's switch settings: "+err.Error())
	case !strings.Contains(kind, "slingshot"):
		add(job.Warning, "the administrator can set SwitchType=switch/hpe_slingshot, which gives steps their VNIs", settings)
	case !slices.ContainsFunc(strings.Split(strings.ToLower(parameters), ","), job.Names("single_node_vni", "single_node_vni=all", "single_node_vni=user")):
		add(job.Warning, "steps of one node get no VNI; "+fabric.NoServiceFix, settings)
	default:
		add(job.OK, "", settings)
	}
	return found
}
