package task

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"tutti/internal/agent/tasks"
	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/runtimes/pmi"
	"tutti/internal/runtimes/pmix"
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

func (p place) openBoard() (board, error) {
	if fd, err := strconv.Atoi(p.env.Get("PMI_FD")); err == nil {
		conn := os.NewFile(uintptr(fd), "Slurm's PMI")
		c, err := pmi.Connect(conn, p.env.Get("PMI_JOBID"), p.task)
		return board{c.Publish, func(_, key string) (string, error) { return c.Lookup(key) }, c.Close}, err
	}
	_ = os.Setenv("PMIX_MCA_gds", "hash")
	library, err := pmix.Open(mpilib.PMIxSoname)
	if err != nil {
		return board{}, job.Errorf("cannot use --mpi=pmix: %v", err).Advise("use srun --mpi=pmi2")
	}
	c, err := library.Connect("Slurm")
	if err != nil {
		return board{}, err
	}
	leaders := c.Leaders(p.tasks)
	return board{c.Publish, func(host, key string) (string, error) { return c.Lookup(leaders[host], key), nil }, c.Close}, nil
}

// meeting is what the first tasks of the nodes have told each other.
type meeting struct {
	secret *mtls.Secret
	routes []start.Route
}

// meet exchanges the secret, which task 0 draws, and the agents' addresses, which only task 0 needs.
func (p place) meet(ctx context.Context, addresses []string, limit time.Duration) (meeting, error) {
	hosts, err := hostlist.Expand(p.env.Get("SLURM_STEP_NODELIST"))
	if err != nil || len(hosts) != p.nodes {
		return meeting{}, job.Errorf("cannot read SLURM_STEP_NODELIST")
	}
	met := meeting{secret: mtls.NewSecret(), routes: make([]start.Route, p.nodes)}
	met.routes[p.node] = start.Route{Node: p.node, Host: p.env.Get("SLURMD_NODENAME"), Addresses: addresses}
	if p.nodes == 1 {
		return met, nil
	}

	ctx, cancel := context.WithTimeout(ctx, p.joinLimit(limit))
	defer cancel()
	var awaited atomic.Int64
	done := make(chan error, 1)
	go func() { done <- p.exchange(ctx, &met, hosts, &awaited) }()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = context.Cause(ctx)
		select {
		case <-done: // it has said goodbye to Slurm's PMI, which would otherwise kill the step
		case <-time.After(time.Second): // a PMI call cannot be interrupted, so this one ends with the process
		}
	}

	switch {
	case err == nil:
		return met, nil
	case !errors.Is(err, context.DeadlineExceeded):
		return meeting{}, err
	case p.task != 0:
		return meeting{}, tasks.Missing("task 0", limit)
	}
	return meeting{}, tasks.Missing("the first task on "+hosts[awaited.Load()], limit)
}

// joinLimit lets one task speak first of a missing one, and cancel the rest. Task 1 always notices if that is task 0.
func (p place) joinLimit(limit time.Duration) time.Duration {
	if p.task > 1 {
		return limit + time.Second
	}
	return limit
}

func (p place) exchange(ctx context.Context, met *meeting, hosts []string, awaited *atomic.Int64) error {
	b, err := p.openBoard()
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
	own := met.routes[p.node]
	if p.task != 0 {
		if err := b.publish(fmt.Sprint("tutti-node-", p.node), own.Host+" "+strings.Join(own.Addresses, " ")); err != nil {
			return err
		}
		text, err := await(firstHost, "tutti-secret")
		met.secret, _ = mtls.ParseSecret(text)
		if met.secret == nil {
			return fmt.Errorf("cannot get the step's secret from Slurm's PMI: %w", err)
		}
		return nil
	}
	err = b.publish("tutti-secret", met.secret.Text())
	for node := 0; node < p.nodes && err == nil; node++ {
		awaited.Store(int64(node))
		if node != p.node {
			var text string
			text, err = await(hosts[node], fmt.Sprint("tutti-node-", node))
			host, addresses, _ := strings.Cut(text, " ")
			met.routes[node] = start.Route{Node: node, Host: host, Addresses: strings.Fields(addresses)}
		}
	}
	return err
}

// firstHost stands for the host of task 0, whichever that is. No host has this name, so its leader reads as 0.
const firstHost = ""
