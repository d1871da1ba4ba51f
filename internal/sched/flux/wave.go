package flux

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/topo"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/start/dial"
	"tutti/internal/sys/deadlines"
)

// rankVariable is the shell variable that holds the rank of a node's broker, which no variable of Flux's tells.
const rankVariable = "rank"

// prologue has a node answer on stderr, since flux exec keeps stdout in a buffer.
const prologue = "exec >&2; " + rankVariable + "=$(flux getattr rank </dev/null); "

// wave is the agents of one flux exec.
type wave struct {
	client *client
	agents *dial.Crowd
}

// startWave takes the hosts by the ranks of their brokers, and returns once every agent listens.
func startWave(ctx context.Context, dialer dial.Dialer, hosts map[int]string) (*wave, error) {
	config := dialer.Config
	ranks := slices.Sorted(maps.Keys(hosts))
	var names []string
	for _, rank := range ranks {
		names = append(names, hosts[rank])
	}

	scripts := scriptsOf(config)
	args := []string{"--rank=" + topo.Ranges(slices.Values(ranks)), "--dir=/", "/bin/sh", "-c", prologue + scripts.First()}
	c, err := runExec(config.Processes, execEnv(config.Env), args, hosts)
	if err != nil {
		return nil, cannotStart(names, "cannot run flux: "+err.Error())
	}
	w := &wave{client: c, agents: dial.NewCrowd(names, c.stdin, c.next)}

	answering, cancel := deadlines.WithLimit(ctx, config.Remote.Timeout)
	defer cancel()
	spare := context.AfterFunc(answering, c.hangUp)
	err = w.agents.Converse(scripts, dial.Admission(dialer.Secret))
	inTime := spare()
	if err == nil && inTime {
		go w.agents.CollectFates()
		return w, nil
	}

	overdue := deadlines.Overdue(answering)
	c.end(context.WithoutCancel(ctx), time.Second)
	if failure, explained := errors.AsType[*job.Failure](err); explained {
		return nil, failure
	}
	if overdue {
		return nil, cannotStart(w.agents.Silent(), start.NoAnswer(config.Remote.Timeout))
	}
	return nil, cannotStart(w.agents.Silent(), c.lastWords())
}

func scriptsOf(config start.Config) bootstrap.Scripts {
	options := dial.ListenOptions(config)
	options.Adopt = strings.Join(ofEachBroker(config.Env, brokersEnv()), ",")
	return bootstrap.Scripts{
		Binary: config.Binary, Options: options, NodeVariable: rankVariable, Limits: config.State.Limits,
	}
}

func cannotStart(hosts []string, reason string) error {
	first := append(hosts, "")[0]
	return start.Failure(first, "flux exec could not start tutti on %s: %s", hostlist.Fold(hosts), reason).
		Advise("to log in there instead, use --launcher ssh")
}

// finish waits for flux exec to end, which it does when its agents have.
func (w *wave) finish(ctx context.Context, limit time.Duration) {
	w.client.end(ctx, limit)
	<-w.agents.Heard()
}
