package launcher

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/gpu"
	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/output"
	"tutti/internal/picture"
	"tutti/internal/topo"
)

// width returns the columns of the terminal on a stream, or 80.
func width(stream job.Stream) int {
	if size, err := unix.IoctlGetWinsize(output.Descriptor(stream), unix.TIOCGWINSZ); err == nil && size.Col >= 40 {
		return int(size.Col)
	}
	return 80
}

func (l *launcher) view(plan *job.Plan) picture.View {
	view := picture.View{Plan: plan, Hosts: l.cluster.Names()}
	for _, node := range l.cluster.Nodes {
		view.Topologies = append(view.Topologies, node.Topology)
	}
	return view
}

type stdout struct{}

func (stdout) Write(data []byte) (int, error) {
	return len(data), output.WriteStandard(job.Stdout, data)
}

// showPlan is the whole of a dry run.
func (l *launcher) showPlan(plan *job.Plan) {
	if view := l.view(plan); l.command.JSON {
		l.console.mergers[job.Stdout].Do(job.Stdout, func() error { return view.WriteJSON(stdout{}) })
	} else {
		text := l.drawPlan(plan, job.Stdout)
		l.console.mergers[job.Stdout].Do(job.Stdout, func() error { return output.WriteStandard(job.Stdout, []byte(text)) })
	}
	l.core.Conclude(time.Now())
}

func (l *launcher) drawPlan(plan *job.Plan, stream job.Stream) string {
	columns := width(stream)
	text := fmt.Sprintf("%s on %s\n", job.Count(plan.Layout.Size(), "rank"), job.Count(len(plan.Nodes), "node")) +
		job.Wrap("dialect: "+l.command.Dialect, "", "  ", columns) + job.Wrap("policy: "+plan.Policy, "", "  ", columns) +
		l.view(plan).Draw(columns) + "\ntutti adds each rank's identity (TUTTI_RANK and others), and these variables:\n"
	node, spec := plan.Nodes[0], l.command.Spec
	circumstances := l.intake.circumstances[node.Node]
	if l.cluster.Described {
		circumstances = l.intake.circumstances[0]
	}
	circumstances.Size, circumstances.Oversubscribed = plan.Layout.Size(), node.Oversubscribed
	for _, setting := range mpilib.Settings(circumstances, slices.Concat(spec.Env, spec.Apps[0].Env)) {
		text += "  " + setting.Name + "=" + setting.Value + "\n"
	}
	var gpus []topo.Device
	for _, i := range node.Seats[0].GPUs {
		gpus = append(gpus, l.cluster.Nodes[node.Node].Topology.GPUs[i])
	}
	if len(gpus) > 0 {
		text += fmt.Sprintf("  %s (for rank %d)\n", strings.Join(gpu.Confine(nil, gpus), " "), node.Seats[0].Rank)
	}
	return text
}

// showExits lists how the ranks ended, in ranges.
func (l *launcher) showExits() {
	var groups job.Groups
	for rank := range l.core.Ranks() {
		groups.Add(rank.End(), rank.Proc)
	}
	if lines := groups.Lines(); len(lines) > 0 {
		l.console.say(lines...)
	}
}
