package spawn

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/tree/wire"
)

// ticket identifies a request, for its answer.
type ticket struct {
	node   int
	number uint64
}

// refusedPort is a refused meeting of Open MPI's, which must be played to its end.
type refusedPort struct {
	library mpilib.Library
	asker   job.ID
}

// Request takes what a rank asks for. It is answered exactly once, unless its job ends first.
func (c *Core) Request(now time.Time, asked *wire.Request) {
	to, request := ticket{asked.Node, asked.Ticket}, asked.Request
	_, needs := c.classify(request)
	port, meeting := rendezvous(request)
	doomed, isDoomed := c.doomed[port]
	if meeting && c.isDeserted(port) {
		request.Wait = 0
	}

	switch {
	case meeting && isDoomed:
		noPeers := exchange.Name{Key: request.Names[0].Key, Value: mpilib.NoPeers(doomed.library), Owner: request.From}
		c.answer(to, exchange.Answer{Names: []exchange.Name{noPeers}})
		if request.Operation == exchange.Lookup {
			delete(c.doomed, port)
		}
	case c.config.Disabled&needs != 0:
		c.refuse(to, request, exchange.Unsupported, turnedOff(needs))
	case request.Problem != nil && request.Operation == exchange.Spawn:
		c.refuse(to, request, exchange.Failed, request.Problem)
	case request.Problem != nil:
		c.refuse(to, request, exchange.Unsupported, request.Problem)
	case c.config.SharesNames && meeting && c.ports[port] == 0:
		c.do(Share{Request: *asked, Outlines: c.outlines()})
	// What a side publishes starts with its own job, which shows that this Open MPI's numbers can be recognised.
	case meeting && c.ours(request.Names[0].Value) && !c.ours(port):
		c.refuse(to, request, exchange.Unsupported, job.Errorf("Open MPI cannot connect two separate launches").
			Advise("start both programs with one tutti, joined by ':', spawn one from the other, or use tutti pool"))
	case request.Operation == exchange.Spawn:
		c.spawn(now, to, request)
	case c.config.SharesNames && !meeting:
		c.do(Share{Request: *asked})
	default:
		c.reply(c.names.Handle(now, to, request))
	}
}

func (c *Core) outlines() (outlines []wire.Outline) {
	for id, j := range c.running {
		outline := wire.Outline{Job: id, Name: c.config.Namer.Name(id), Layout: j.layout}
		for _, app := range j.spec.Apps {
			outline.Apps = append(outline.Apps, job.App{Argv: app.Argv[:1], Count: app.Count})
		}
		outlines = append(outlines, outline)
	}
	return outlines
}

// Answered takes the reply to a Share.
func (c *Core) Answered(answer wire.Answer) {
	c.reply([]exchange.Reply[ticket]{{Ticket: ticket{answer.Node, answer.Ticket}, Answer: answer.Answer}})
}

func turnedOff(capability job.Capability) error {
	flag := map[job.Capability]string{
		job.CanSpawn: "spawn", job.CanConnect: "connect", job.CanName: "name-service", job.CanSessions: "sessions",
	}[capability]
	variable := "TUTTI_NO_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
	return job.Errorf("it was turned off by --no-%s or %s", flag, variable).
		Advise("if your site allows it, use --no-%s=false", flag)
}

func (c *Core) answer(to ticket, answer exchange.Answer) {
	c.do(Answer{Answer: wire.Answer{Node: to.node, Ticket: to.number, Answer: answer}})
}

func (c *Core) reply(replies []exchange.Reply[ticket]) {
	const timedOut = "a look-up for MPI_Comm_connect, MPI_Comm_accept or a name timed out: " +
		"nobody published the other side"
	for _, reply := range replies {
		if reply.Outcome == exchange.TimedOut {
			c.do(Say{Lines: []string{timedOut}})
		}
		c.answer(reply.Ticket, reply.Answer)
	}
}

// refuse gives the reason to the user: no MPI library shows its caller the one in a reply.
func (c *Core) refuse(to ticket, request exchange.Request, outcome exchange.Outcome, reason error) {
	if request.Operation == exchange.Spawn {
		c.spawns.refused = true
	}
	if !c.config.Ranks.Ending() {
		function, _ := c.classify(request)
		lines := job.AsFailure(reason).Lines()
		lines[0] = fmt.Sprintf("%s was refused: %s", function, lines[0])
		c.do(Say{Lines: lines})
	}
	if !c.config.Ranks.Ending() && mpilib.HangsIfRefused(request.Children) {
		c.do(Fail{Failure: job.Errorf("%v would wait for ever for the workers of its MPIPoolExecutor", request.From)})
	}

	port, library := c.strandingPort(request)
	if library == mpilib.Unknown {
		c.answer(to, exchange.Answer{Outcome: outcome})
		return
	}
	c.doomed[port] = refusedPort{library, request.From.Job}
	c.answer(to, exchange.Answer{JobName: "refused"})
}

// strandingPort returns the port of a request whose plain refusal would leave the asker's peers waiting, and their
// library.
func (c *Core) strandingPort(request exchange.Request) (string, mpilib.Library) {
	asker, name := c.running[request.From.Job], c.config.Namer.Name(request.From.Job)
	if asker == nil || len(asker.spec.Apps) == 1 && asker.spec.Apps[0].Count == 1 {
		return "", mpilib.Unknown
	}
	if port, meeting := rendezvous(request); meeting {
		return port, mpilib.Owner(request.Names[0].Value, name)
	}
	for _, child := range request.Children {
		if port := child.Env.Get(mpilib.ParentPort); mpilib.Owner(port, name) == mpilib.OpenMPI4 {
			return port, mpilib.OpenMPI4
		}
	}
	return "", mpilib.Unknown
}

// classify names the MPI function behind a request, and the capability that it needs, if any.
func (c *Core) classify(request exchange.Request) (function string, needs job.Capability) {
	switch port, meeting := rendezvous(request); {
	case meeting && c.ports[port] != 0:
		return "MPI_Comm_spawn", 0
	case meeting:
		return "MPI_Comm_connect or MPI_Comm_accept", job.CanConnect
	case request.Operation == exchange.Spawn && len(request.Children) > 1:
		return "MPI_Comm_spawn_multiple", job.CanSpawn
	case request.Operation == exchange.Spawn:
		return "MPI_Comm_spawn", job.CanSpawn
	case request.Operation == exchange.Group:
		return "MPI_Comm_create_from_group", job.CanSessions
	case request.Operation == exchange.Publish:
		return "MPI_Publish_name", job.CanName
	case request.Operation == exchange.Lookup:
		return "MPI_Lookup_name", job.CanName
	}
	return "MPI_Unpublish_name", job.CanName
}

func rendezvous(request exchange.Request) (port string, meeting bool) {
	if len(request.Names) != 1 || request.Operation == exchange.Spawn {
		return "", false
	}
	return mpilib.Rendezvous(request.Names[0].Key)
}

// ours reports whether a port or a list of peers is of a running job of this launch.
func (c *Core) ours(text string) bool {
	for id := range c.running {
		if mpilib.Owner(text, c.config.Namer.Name(id)) != mpilib.Unknown {
			return true
		}
	}
	return false
}

// Buried follows deaths that the launch outlives.
func (c *Core) Buried(dead []job.Proc) {
	for _, proc := range dead {
		if j := c.running[proc.Job]; j != nil {
			j.dead = append(j.dead, proc.Rank)
		}
	}
	c.reply(c.names.Abandon(func(key string) bool {
		port, meeting := mpilib.Rendezvous(key)
		return meeting && c.isDeserted(port)
	}))
}

// isDeserted tells a port whose owner has died, or the leader of the job that was spawned to meet there.
func (c *Core) isDeserted(port string) bool {
	if child := c.running[c.ports[port]]; child != nil && slices.Contains(child.dead, 0) {
		return true
	}
	for id, j := range c.running {
		if slices.Contains(j.dead, mpilib.PortRank(port)) &&
			mpilib.Owner(port, c.config.Namer.Name(id)) != mpilib.Unknown {
			return true
		}
	}
	return false
}
