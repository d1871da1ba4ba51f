package launcher

import (
	"fmt"
	"strings"
	"time"

	"tutti/internal/exchange"
	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/wire"
)

// ticket identifies a request, for its answer.
type ticket struct {
	node   int
	number uint64
}

func (l *launcher) answer(to ticket, answer job.Answer) {
	l.tree.Forward(&wire.Message{Answer: &wire.Answer{Node: to.node, Ticket: to.number, Answer: answer}})
}

// refuse gives the reason on stderr, once: no MPI library shows its caller the one in a reply.
func (l *launcher) refuse(to ticket, request job.Request, outcome job.Outcome, reason error) {
	function, _ := l.classify(request)
	lines := job.AsFailure(reason).Lines()
	lines[0] = fmt.Sprintf("%s was refused: %s", function, lines[0])
	if l.jobs.refused = l.jobs.refused || request.Operation == job.Spawn; !l.core.Ending() {
		l.sayOnce(lines...)
	}
	if port, library := l.strandingPort(request); library != mpilib.Unknown {
		l.jobs.doomed[port] = library
		l.answer(to, job.Answer{JobName: "refused"})
	} else {
		l.answer(to, job.Answer{Outcome: outcome})
	}
}

// strandingPort returns the port of a request whose plain refusal would leave the asker's peers waiting, and their library.
func (l *launcher) strandingPort(request job.Request) (string, mpilib.Library) {
	asker, name := l.jobs.running[request.From.Job], l.namer.Name(request.From.Job)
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
func (l *launcher) classify(request job.Request) (function string, needs job.Capability) {
	if port, meeting := rendezvous(request); meeting && l.jobs.ports[port] != 0 {
		return "MPI_Comm_spawn", 0
	} else if meeting {
		return "MPI_Comm_connect or MPI_Comm_accept", job.CanConnect
	}
	switch request.Operation {
	case job.Spawn:
		if len(request.Children) > 1 {
			return "MPI_Comm_spawn_multiple", job.CanSpawn
		}
		return "MPI_Comm_spawn", job.CanSpawn
	case job.Group:
		return "MPI_Comm_create_from_group", job.CanSessions
	}
	return map[job.Operation]string{job.Publish: "MPI_Publish_name", job.Lookup: "MPI_Lookup_name", job.Unpublish: "MPI_Unpublish_name"}[request.Operation], job.CanName
}

func rendezvous(request job.Request) (port string, meeting bool) {
	if len(request.Names) != 1 || request.Operation == job.Spawn {
		return "", false
	}
	return mpilib.Rendezvous(request.Names[0].Key)
}

func (l *launcher) request(request *wire.Request) {
	to := ticket{request.Node, request.Ticket}
	_, needs := l.classify(request.Request)
	port, meeting := rendezvous(request.Request)
	switch {
	case meeting && l.jobs.doomed[port] != mpilib.Unknown:
		l.answer(to, job.Answer{Names: []job.Name{{Key: request.Names[0].Key, Value: mpilib.NoPeers(l.jobs.doomed[port]), Owner: request.From}}})
		if request.Operation == job.Lookup {
			delete(l.jobs.doomed, port)
		}
	case l.command.Settings.Disabled&needs != 0:
		flag := map[job.Capability]string{job.CanSpawn: "spawn", job.CanConnect: "connect", job.CanName: "name-service", job.CanSessions: "sessions"}[needs]
		variable := "TUTTI_NO_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
		l.refuse(to, request.Request, job.Unsupported, job.Errorf("it was turned off by --no-%s or %s", flag, variable).
			Advise("if your site allows it, use --no-%s=false", flag))
	case request.Problem != nil && request.Operation == job.Spawn:
		l.refuse(to, request.Request, job.Failed, request.Problem)
	case request.Problem != nil:
		l.refuse(to, request.Request, job.Unsupported, request.Problem)
	// What a side publishes starts with its own job, which shows that this Open MPI's numbers can be recognised.
	case meeting && l.ours(request.Names[0].Value) && !l.ours(port):
		l.refuse(to, request.Request, job.Unsupported, job.Errorf("Open MPI cannot connect two separate launches").
			Advise("start both programs with one tutti, joined by ':', or spawn one from the other"))
	case request.Operation == job.Spawn:
		l.spawn(&spawning{to: to, request: request.Request, patientUntil: time.Now().Add(slotWait)})
	default:
		l.reply(l.names.Handle(time.Now(), to, request.Request))
	}
}

// ours reports whether a port or a list of peers is of a job of this launch.
func (l *launcher) ours(text string) bool {
	for id := l.jobs.last; id >= job.First; id-- {
		if mpilib.Owner(text, l.namer.Name(id)) != mpilib.Unknown {
			return true
		}
	}
	return false
}

func (l *launcher) reply(replies []exchange.Reply[ticket]) {
	for _, reply := range replies {
		if reply.Outcome == job.TimedOut {
			l.sayOnce("a look-up for MPI_Comm_connect, MPI_Comm_accept or a name timed out: nobody published the other side")
		}
		l.answer(reply.Ticket, reply.Answer)
	}
}
