package pbs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
)

// method starts the agents of other nodes as tasks of the job, and leaves all else to the usual method.
type method struct {
	start.Method
	config start.Config
	// starter is nil if no agent is to be a task.
	starter  *starter
	callBack start.Connector
}

// Traits do not include Signalled, since PBS signals only the first node.
func (m method) Traits() start.Traits {
	traits := m.Method.Traits()
	traits.Scheduler = cmp.Or(traits.Scheduler, Scheduler{}.Profile().Name)
	if m.starter != nil {
		traits.Way = "through " + m.starter.name
	}
	return traits
}

// Start tells each route how its task starts.
func (m method) Start(ctx context.Context, routes []start.Route) (start.Wave, error) {
	routes = slices.Clone(routes)
	for i := range routes {
		m.complete(&routes[i])
	}
	return m.Method.Start(ctx, routes)
}

func (m method) complete(route *start.Route) {
	route.Signaller = mom
	asksForLogin := route.User != "" || route.Port != 0
	if m.starter == nil || route.Direct || route.Grant == nil || asksForLogin {
		return
	}

	route.CallBack = m.starter.wayTo(route.Host)
	grant := *route.Grant
	grant.Attach = m.starter.attach
	route.Grant = &grant
}

// Connect turns to ssh if a task cannot serve.
func (m method) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	if route.CallBack == nil {
		return m.Method.Connect(ctx, route)
	}
	conn, err := m.callBack.Connect(ctx, route)
	failed, isNoWay := errors.AsType[*bootstrap.NoWay](err)
	if !isNoWay {
		return conn, err
	}

	host, name := route.Host, route.CallBack.Name
	conn, err = m.Method.Connect(ctx, route)
	if err != nil {
		failure := start.Failure(host, "cannot start tutti on %s through %s: %s", host, name, failed.Reason)
		failure.Note = "ssh failed too: " + err.Error()
		return nil, failure.Advise("tutti must be at the same path on every node, and the nodes must accept TCP")
	}

	const form = "tutti was started by ssh, since %s failed: %s (--launcher ssh hides this)"
	return login{conn, m.config.Remote, fmt.Sprintf(form, name, start.WithoutHost(failed.Reason, host))}, nil
}

// Inquire asks the server.
func (m method) Inquire(ctx context.Context) start.Reason { return Scheduler{}.WhyEnded(ctx, m.config) }

// login is an agent that was meant to be a task.
type login struct {
	start.Conn
	remote  job.Remote
	warning string
}

// Instead has it log in to the nodes below it, since only a task can start tasks.
func (l login) Instead() (warnings []string, remote job.Remote) {
	remote = l.remote
	if inner, is := l.Conn.(start.Fallback); is {
		warnings, remote = inner.Instead()
	}
	remote.NoCallBack = true
	return append(warnings, l.warning), remote
}
