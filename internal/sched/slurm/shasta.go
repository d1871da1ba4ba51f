package slurm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/mtls"
)

// shasta is what srun --mpi=cray_shasta gives in the place of a PMI: a port that is reserved on all nodes, and a
// secret. The step's first node listens there, and the others call it.
type shasta struct {
	ports      job.Ports
	passphrase string
}

// call is what a node tells the first one.
type call struct {
	start.Route
	// Leads means that it has task 0, which needs all routes.
	Leads bool
}

// reply follows once all nodes have called.
type reply struct {
	Secret string
	Routes []start.Route
}

// caller is a call that waits for its reply.
type caller struct {
	call
	conn io.ReadWriteCloser
}

// maxMessage is more than the routes of 100,000 nodes take.
const maxMessage = 64 << 20

func (t task) hasPMI() bool { return t.env.Has("PMI_FD") || t.env.Has("PMIX_NAMESPACE") }

func (t task) shasta() (s shasta, isGiven bool) {
	ports, err := job.ParsePorts(t.env.Get("PMI_CONTROL_PORT"))
	secret := t.env.Get("PMI_SHARED_SECRET")
	return shasta{ports, secret + " " + t.Step}, err == nil && ports.First != 0 && secret != ""
}

// meetOnPort is exchange for a step that has no PMI.
func (t task) meetOnPort(ctx context.Context, met *sched.Meeting, hosts []string, awaited *atomic.Int64) error {
	s, _ := t.shasta()
	deadline, _ := ctx.Deadline()
	shared, err := mtls.NewShared(s.passphrase, time.Until(deadline))
	if err != nil {
		return err
	}
	if t.node == 0 {
		return s.receive(ctx, shared, met, awaited)
	}

	address := net.JoinHostPort(hosts[0], strconv.Itoa(int(s.ports.First)))
	conn, err := dialUntilOpen(ctx, shared, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var answer reply
	_ = json.NewEncoder(conn).Encode(call{met.Routes[t.node], t.Number == 0}) // A broken line also fails below.
	err = json.NewDecoder(io.LimitReader(conn, maxMessage)).Decode(&answer)
	met.Secret, _ = mtls.ParseSecret(answer.Secret)
	if met.Secret == nil {
		return fmt.Errorf("cannot get the step's secret from %s: %w", hosts[0], err)
	}
	copy(met.Routes, answer.Routes)
	return nil
}

// dialUntilOpen allows for a first node whose task starts late.
func dialUntilOpen(ctx context.Context, shared *mtls.Shared, address string) (io.ReadWriteCloser, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		conn, err := shared.Dial(ctx, address)
		if err == nil {
			return conn, nil
		}

		unresolved, isOfName := errors.AsType[*net.DNSError](err)
		if isOfName && unresolved.IsNotFound || errors.Is(err, mtls.ErrOtherSecret) {
			return nil, job.Errorf("cannot meet the other nodes at %s: %v", address, err).Advise("use srun --mpi=pmi2")
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// receive is the first node's part.
func (s shasta) receive(ctx context.Context, shared *mtls.Shared, met *sched.Meeting, awaited *atomic.Int64) error {
	listener, err := mtls.Listen(nil, "", s.ports)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	served, arrivals := make(chan struct{}), make(chan caller)
	defer func() { <-served }()
	defer cancel()
	go func() {
		defer close(served)
		shared.Serve(ctx, listener, func(conn io.ReadWriteCloser) { admit(ctx, conn, len(met.Routes), arrivals) })
	}()

	var callers []caller
	for next := 1; next < len(met.Routes); {
		awaited.Store(int64(next))
		select {
		case c := <-arrivals:
			met.Routes[c.Node], callers = c.Route, append(callers, c)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		for next < len(met.Routes) && met.Routes[next].Host != "" {
			next++
		}
	}

	for _, c := range callers {
		answer := reply{Secret: met.Secret.Text()}
		if c.Leads {
			answer.Routes = met.Routes
		}
		_ = json.NewEncoder(c.conn).Encode(answer) // The launcher reports a node that has failed.
	}
	return nil
}

func admit(ctx context.Context, conn io.ReadWriteCloser, nodes int, arrivals chan<- caller) {
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	c := caller{conn: conn}
	err := json.NewDecoder(io.LimitReader(conn, maxMessage)).Decode(&c.call)
	if err != nil || c.Node < 1 || c.Node >= nodes {
		_ = conn.Close()
		return
	}

	select {
	case arrivals <- c:
	case <-ctx.Done():
	}
}
