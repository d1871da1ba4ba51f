package task

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"tutti/internal/boot"
	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/mpilib"
	"tutti/internal/pmi"
	"tutti/internal/pmix"
	"tutti/internal/wire"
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
	c, err := library.Connect()
	if err != nil {
		return board{}, err
	}
	leaders := c.Leaders(p.tasks)
	return board{c.Publish, func(host, key string) (string, error) { return c.Lookup(leaders[host], key), nil }, c.Close}, nil
}

// meet exchanges the secret, which task 0 draws, and the agents' addresses, which only task 0 needs.
func (p place) meet(addresses []string, limit time.Duration) (launcher.Step, error) {
	hosts, err := hostlist.Expand(p.env.Get("SLURM_STEP_NODELIST"))
	if err != nil || len(hosts) != p.nodes {
		return launcher.Step{}, job.Errorf("cannot read SLURM_STEP_NODELIST")
	}
	step := launcher.Step{Secret: boot.NewSecret(), Peers: make([]wire.Peer, p.nodes)}
	step.Peers[p.node] = wire.Peer{Node: p.node, Host: p.env.Get("SLURMD_NODENAME"), Addresses: addresses}
	if p.nodes == 1 {
		return step, nil
	}
	var awaited atomic.Int64
	done := make(chan error, 1)
	go func() { done <- p.exchange(&step, hosts, &awaited) }() // a PMI call cannot be interrupted, so this may end only with the process
	if p.task != 0 {
		limit *= 2 // so that task 0 speaks first
	}
	select {
	case err := <-done:
		if err != nil {
			return launcher.Step{}, err
		}
		return step, nil
	case <-time.After(limit):
		failure := job.Errorf("the first task on %s did not start tutti within %v (--node-timeout)", hosts[awaited.Load()], limit)
		if failure.Cause = job.CauseNoJoin; p.task != 0 {
			failure.Message = fmt.Sprintf("task 0 did not start tutti within %v (--node-timeout)", limit)
		}
		return launcher.Step{}, failure
	}
}

func (p place) exchange(step *launcher.Step, hosts []string, awaited *atomic.Int64) error {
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
			time.Sleep(pause)
		}
	}
	own := step.Peers[p.node]
	if p.task != 0 {
		if err := b.publish(fmt.Sprint("tutti-node-", p.node), own.Host+" "+strings.Join(own.Addresses, " ")); err != nil {
			return err
		}
		text, err := await(firstHost, "tutti-secret")
		if step.Secret, _ = boot.ParseSecret(text); step.Secret == nil {
			return fmt.Errorf("cannot get the step's secret from Slurm's PMI: %w", err)
		}
		return nil
	}
	err = b.publish("tutti-secret", step.Secret.Text())
	for node := 0; node < p.nodes && err == nil; node++ {
		if awaited.Store(int64(node)); node != p.node {
			var text string
			text, err = await(hosts[node], fmt.Sprint("tutti-node-", node))
			host, addresses, _ := strings.Cut(text, " ")
			step.Peers[node] = wire.Peer{Node: node, Host: host, Addresses: strings.Fields(addresses)}
		}
	}
	return err
}

// firstHost stands for the host of task 0, whichever that is. No host has this name, so its leader reads as 0.
const firstHost = ""
