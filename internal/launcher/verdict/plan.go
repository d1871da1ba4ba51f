package verdict

import (
	"fmt"
	"io"
	"strings"

	"tutti/internal/hw/gpu"
	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/picture"
	"tutti/internal/runtimes/framework"
	"tutti/internal/runtimes/mpilib"
)

// Plan is what a dry run shows.
type Plan struct {
	picture.View
	Dialect string
	// Circumstances are those of the first node that has ranks, and Env is the first program's.
	Circumstances mpilib.Circumstances
	Env           job.Env
	// Meeting holds the variables that all ranks get for the Framework or for Cray MPICH.
	Framework job.Framework
	Meeting   job.Env
	Given     []job.Setting
}

// WriteJSON writes the ranks' places and the settings.
func (p Plan) WriteJSON(to io.Writer) error { return p.View.WriteJSON(to, p.Given) }

// Text draws the plan for a terminal of some width, or with 0 for a log.
func (p Plan) Text(width int) string {
	if width < 40 {
		width = 80
	}
	plan := p.Plan
	var text strings.Builder
	fmt.Fprintf(&text, "%s on %s\n", wording.Count(plan.Layout.Size(), "rank"), wording.Count(len(plan.Nodes), "node"))
	text.WriteString(wording.Wrap("dialect: "+p.Dialect, "", "  ", width))
	text.WriteString(wording.Wrap("policy: "+plan.Policy, "", "  ", width))
	text.WriteString(p.Draw(width))
	text.WriteString(describeSettings(p.Given))

	text.WriteString("\ntutti adds each rank's identity (TUTTI_RANK and others), and these variables:\n")
	node, circumstances := plan.Nodes[0], p.Circumstances
	circumstances.Size, circumstances.Oversubscribed = plan.Layout.Size(), node.Oversubscribed
	for _, setting := range mpilib.Settings(circumstances, p.Env) {
		fmt.Fprintf(&text, "  %s=%s\n", setting.Name, setting.Value)
	}

	for _, entry := range p.Meeting {
		fmt.Fprintf(&text, "  %s\n", entry)
	}

	var own job.Env
	visible := node.Seats[0].GPUs
	if p.Framework != "" {
		own, visible = framework.GroupOf(plan.Layout, node, 0).Rank(p.Framework, 0, p.Env)
	}
	for _, entry := range append(own, node.Added.Without(p.Env.Has)...) {
		fmt.Fprintf(&text, "  %s (for rank %d)\n", entry, node.Seats[0].Rank)
	}

	var gpus []topo.Device
	for _, i := range visible {
		gpus = append(gpus, p.Topologies[node.Node].GPUs[i])
	}
	if len(gpus) > 0 {
		fmt.Fprintf(&text, "  %s (for rank %d)\n", strings.Join(gpu.Confine(nil, gpus), " "), node.Seats[0].Rank)
	}
	return text.String()
}

func describeSettings(settings []job.Setting) (text string) {
	if len(settings) > 0 {
		text = "\nsettings that are not defaults, and their origins:\n"
	}
	for _, s := range settings {
		text += fmt.Sprintf("  %s = %s (%s)\n", wording.Show(s.Name), wording.Show(s.Value), s.Origin)
	}
	return text
}
