// Package reexec names the ways in which tutti runs itself, and the binary with which it does.
package reexec

import (
	"errors"
	"strconv"
	"strings"

	"tutti/internal/job"
)

// The first arguments with which tutti runs itself in another role.
const (
	Agent   = "--internal-agent"
	Keeper  = "--internal-keeper"
	Witness = "--internal-witness"
	Probe   = "--internal-probe"
	Janitor = "--internal-janitor"
	// Gate starts a Tracer and then becomes a rank's program. Symbols gives addresses their names.
	Gate    = "--internal-gate"
	Tracer  = "--internal-tracer"
	Symbols = "--internal-symbols"
	// Look prints the stacks of a process that has no tracer.
	Look = "--internal-look"
	// Sampler watches the ranks of a node, for --summary and tutti top.
	Sampler = "--internal-sampler"
	// StandIn is the rank of a program that was started without a launcher.
	StandIn = "--internal-stand-in"
	// Status answers tutti status for a caller on another machine.
	Status = "--internal-status"
	// Steer carries out tutti cancel or tutti drain for such a caller.
	Steer = "--internal-steer"
	// Ticket gives such a caller the secret with which it may join a rendezvous in the same batch job.
	Ticket = "--internal-ticket"
	// Shim tells a script on a wrapper's PATH how to start a container.
	Shim = "--internal-shim"
	// Supervisor runs a script of a file of jobs.
	Supervisor = "--internal-supervisor"
	// Confirm tells a parent which of its callers is the agent of a node.
	Confirm = "--internal-confirm"
	// Spank is what the plug-in in packaging runs, which may be of an earlier release.
	Spank = "--internal-spank"
	// Build prints the binary's ID.
	Build = "--internal-build"
)

// OwnPath leads a child to its parent's binary, even if that has been replaced since.
const OwnPath = "/proc/self/exe"

// Link is the way in which an agent gets its link.
type Link string

// The ways.
const (
	// LinkStdout is a socket, and leaves stdin for a rank.
	LinkStdout Link = "stdout"
	LinkStdio  Link = "stdio"
	// LinkListen gets its secret on stdin, and LinkAnnounce, which has no stdin, gives its own on stdout.
	LinkListen   Link = "listen"
	LinkAnnounce Link = "announce"
	// LinkCall needs no stdio. The agent dials its parent, as Invitation tells it.
	LinkCall Link = "call"
)

// Options follow Keeper or Agent.
type Options struct {
	Link        Link
	KeepDaemons bool
	// Daemon makes the process a pool's daemon. That is started, kept and reached as an agent is.
	Daemon bool
	// Signaller, if set, names the scheduler's process above the keeper, whose signals are for this node's ranks.
	Signaller string
	// UnderStep means that a task of the scheduler's has started the keeper, and writes those signals to its stdin.
	UnderStep bool
	// Adopt lists, with commas, patterns of the variables that a keeper takes from its parent's environment. It is for a
	// scheduler's daemon that has its node's values, and gives a command those of the caller.
	Adopt string
	// Node is the name by which the parent knows the node, or "" if the node is alone on its stream.
	Node string
	// Invitation holds the parent's addresses and the fingerprint of its key, for LinkCall.
	Invitation string
	// Interfaces and Ports are the values of -iface and --port-range, for an agent that listens.
	Interfaces string
	Ports      job.Ports
	// Lifeline is the first of an agent's three descriptors from its keeper, or 0 if that is the launcher.
	Lifeline int
}

// NodeOption precedes the node's name. A script may have to add that word, where only the node knows its name.
const NodeOption = "node="

// Args is the inverse of Parse.
func (o Options) Args() []string {
	args := []string{string(o.Link)}
	if o.Daemon {
		args = append(args, "pool-daemon")
	}
	if o.KeepDaemons {
		args = append(args, "keep-daemons")
	}
	if o.Signaller != "" {
		args = append(args, "signaller="+o.Signaller)
	}
	if o.UnderStep {
		args = append(args, "under-step")
	}
	if o.Adopt != "" {
		args = append(args, "adopt="+o.Adopt)
	}
	if o.Node != "" {
		args = append(args, NodeOption+o.Node)
	}
	if o.Invitation != "" {
		args = append(args, "invitation="+o.Invitation)
	}
	if o.Interfaces != "" {
		args = append(args, "iface="+o.Interfaces)
	}
	if o.Ports != (job.Ports{}) {
		args = append(args, "ports="+o.Ports.String())
	}
	if o.Lifeline != 0 {
		args = append(args, "lifeline="+strconv.Itoa(o.Lifeline))
	}
	return args
}

// Parse reads the arguments after the role.
func Parse(args []string) (Options, error) {
	var o Options
	for _, arg := range args {
		switch name, value, _ := strings.Cut(arg, "="); name {
		case string(LinkStdout), string(LinkStdio), string(LinkListen), string(LinkAnnounce), string(LinkCall):
			o.Link = Link(name)
		case "pool-daemon":
			o.Daemon = true
		case "keep-daemons":
			o.KeepDaemons = true
		case "signaller":
			o.Signaller = value
		case "under-step":
			o.UnderStep = true
		case "adopt":
			o.Adopt = value
		case "node":
			o.Node = value
		case "invitation":
			o.Invitation = value
		case "iface":
			o.Interfaces = value
		case "ports":
			o.Ports, _ = job.ParsePorts(value)
		case "lifeline":
			o.Lifeline, _ = strconv.Atoi(value)
		}
	}
	if o.Link == "" {
		return o, errors.New("only tutti itself starts keepers and agents")
	}
	return o, nil
}
