package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/runtimes/pmi"
	"tutti/internal/runtimes/pmix"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/mtls"
)

// board is Slurm's PMI, used as a notice board. It takes no fence, so that a missing task can be named.
type board struct {
	publish func(key, value string) error
	// lookup gives "" for what a node has not published yet.
	lookup func(host, key string) (string, error)
	close  func()
}

func (t task) openBoard() (board, error) {
	if fd, err := strconv.Atoi(t.env.Get("PMI_FD")); err == nil {
		conn := os.NewFile(uintptr(fd), "Slurm's PMI")
		c, err := pmi.Connect(conn, t.env.Get("PMI_JOBID"), t.Number)
		return board{c.Publish, func(_, key string) (string, error) { return c.Lookup(key) }, c.Close}, err
	}
	library, err := pmix.Open(mpilib.PMIxSoname)
	if err != nil {
		return board{}, job.Errorf("cannot use --mpi=pmix: %v", err).Advise("use srun --mpi=pmi2")
	}
	c, err := library.Connect("Slurm")
	if err != nil {
		return board{}, err
	}
	leaders := c.Leaders(t.Tasks)
	return board{c.Publish, func(host, key string) (string, error) { return c.Lookup(leaders[host], key), nil }, c.Close}, nil
}

// Meet exchanges the secret, which task 0 draws, and the agents' addresses, which only task 0 needs.
func (t task) Meet(ctx context.Context, config start.Config, addresses []string) (sched.Meeting, error) {
	if t.Local != 0 {
		return sched.Meeting{}, nil
	}
	hosts, err := hostlist.Expand(t.env.Get("SLURM_STEP_NODELIST"))
	if err != nil || len(hosts) != t.Nodes {
		return sched.Meeting{}, job.Errorf("cannot read SLURM_STEP_NODELIST")
	}
	met := sched.Meeting{Secret: mtls.NewSecret(), Routes: make([]start.Route, t.Nodes)}
	met.Routes[t.node] = start.Route{Node: t.node, Host: t.Host, Addresses: addresses}

	limit := config.Remote.Timeout
	ctx, cancel := context.WithTimeout(ctx, t.JoinLimit(limit))
	defer cancel()
	var awaited atomic.Int64
	exchange := t.exchange
	if !t.hasPMI() {
		exchange = t.meetOnPort
	}
	err = sched.AwaitPMI(ctx, func() error { return exchange(ctx, &met, hosts, &awaited) })

	switch {
	case err == nil:
		return met, nil
	case !errors.Is(err, context.DeadlineExceeded):
		return sched.Meeting{}, err
	case t.Number != 0:
		return sched.Meeting{}, start.MissingTask("task 0", limit)
	}
	return sched.Meeting{}, start.MissingTask("the first task on "+hosts[awaited.Load()], limit)
}

func (t task) exchange(ctx context.Context, met *sched.Meeting, hosts []string, awaited *atomic.Int64) error {
	b, err := t.openBoard()
	if err != nil {
		return err
	}
	defer b.close()
	await := func(host, key string) (value string, err error) {
		for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
			if value, err = b.lookup(host, key); value != "" || err != nil {
				return value, err
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return "", context.Cause(ctx)
			}
		}
	}
	own := met.Routes[t.node]
	if t.Number != 0 {
		if err := b.publish(fmt.Sprint("tutti-node-", t.node), own.Host+" "+strings.Join(own.Addresses, " ")); err != nil {
			return err
		}
		text, err := await(firstHost, "tutti-secret")
		met.Secret, _ = mtls.ParseSecret(text)
		if met.Secret == nil {
			return fmt.Errorf("cannot get the step's secret from Slurm's PMI: %w", err)
		}
		return nil
	}
	err = b.publish("tutti-secret", met.Secret.Text())
	for node := 0; node < t.Nodes && err == nil; node++ {
		awaited.Store(int64(node))
		if node != t.node {
			var text string
			text, err = await(hosts[node], fmt.Sprint("tutti-node-", node))
			host, addresses, _ := strings.Cut(text, " ")
			met.Routes[node] = start.Route{Node: node, Host: host, Addresses: strings.Fields(addresses)}
		}
	}
	return err
}

// firstHost stands for the host of task 0, whichever that is. No host has this name, so its leader reads as 0.
const firstHost = ""
