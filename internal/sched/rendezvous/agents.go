package rendezvous

import (
	"context"

	"tutti/internal/start"
	"tutti/internal/start/mtls"
	"tutti/internal/start/resident"
	"tutti/internal/sys/proc"
)

// Node is a member's ties to its process.
type Node struct {
	Config start.Config
	// CleanUp ends whatever an agent and its keeper have left, as when both were killed.
	CleanUp func(keepDaemons bool)
}

// agents runs a member's agents, one after the other. Its methods belong to the member's loop.
type agents struct {
	node Node
	// endLast has the last agent end, and lastGone is closed when it has. Both are nil before the first.
	endLast  context.CancelFunc
	lastGone chan struct{}
}

// start does not block.
func (a *agents) start(wanted agentOrder, to *line[report]) {
	a.finish()
	earlierGone, gone := a.lastGone, make(chan struct{})
	needed, end := context.WithCancel(context.Background())
	a.endLast, a.lastGone = end, gone

	go func() {
		defer close(gone)
		if earlierGone != nil {
			<-earlierGone
		}
		fate := a.node.run(needed, wanted, to)
		to.send(report{Agent: &agentState{Ticket: wanted.Ticket, Ended: true, Fate: fate}})
	}()
}

// finish does not block.
func (a *agents) finish() {
	if a.endLast != nil {
		a.endLast()
	}
}

// close returns when nothing is left of any agent.
func (a *agents) close() {
	a.finish()
	if a.lastGone != nil {
		<-a.lastGone
	}
}

// run lasts as long as one agent, and says how that has ended if it was not in good order.
func (n Node) run(needed context.Context, wanted agentOrder, to *line[report]) (fate string) {
	secret, valid := mtls.ParseSecret(wanted.Secret)
	if !valid {
		return "node 0 has sent no secret for the agent"
	}
	config := n.Config
	config.Processes, config.Daemons = tied{config.Processes}, wanted.Daemon
	config.Remote.Interface, config.Remote.Ports = wanted.Interface, wanted.Ports
	config.Settings.KeepDaemons = wanted.KeepDaemons

	agent, err := resident.Start(config, wanted.Host, "")
	if err != nil {
		return err.Error()
	}
	agent.Admit(secret)
	to.send(report{Agent: &agentState{Ticket: wanted.Ticket, Addresses: agent.Addresses}})

	select {
	case <-agent.Gone():
	case <-needed.Done():
	}
	agent.Finish()
	n.CleanUp(wanted.KeepDaemons)
	return resident.Method{Own: agent}.Explain(agent.Host)
}

// tied starts keepers that die with the member. Their agents then end the ranks, and tell the launcher.
type tied struct{ proc.Starter }

func (t tied) Start(cmd proc.Command) (*proc.Process, error) {
	cmd.DieWithParent = true
	return t.Starter.Start(cmd)
}
