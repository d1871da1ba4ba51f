package rendezvous

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/hostaddr"
)

// port is where node 0 listens. Its methods are called one after another.
type port struct {
	place  job.Rendezvous
	shared *mtls.Shared
	serve  func(io.ReadWriteCloser)
	// wanted means that the ranks' store is to have it while they run.
	wanted bool
	// release returns when the port is free. It may be repeated.
	release func()
	// withdraw ends the offer of a ticket.
	withdraw func()
}

// openPort has serve called for each caller that knows the secret. close must follow.
func openPort(command job.Command, own *caller, serve func(io.ReadWriteCloser)) (*port, error) {
	p := &port{place: own.place, serve: serve, wanted: isStoresPort(command)}
	listener, err := listen(p.place)
	if err != nil {
		return nil, err
	}

	p.shared, p.withdraw, err = own.offerTicket()
	if err != nil {
		listener.Close()
		return nil, err
	}
	p.release = inBackground(func(ctx context.Context) { p.shared.Serve(ctx, listener, serve) })
	return p, nil
}

func isStoresPort(command job.Command) bool {
	number := strconv.Itoa(int(command.Rendezvous.Port))
	names := func(app job.App) bool { return slices.Concat(command.Spec.Env, app.Env).Get("MASTER_PORT") == number }
	return command.Settings.Framework == job.Torch && slices.ContainsFunc(command.Spec.Apps, names)
}

// inBackground returns a function that ends the work and waits for it.
func inBackground(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var working sync.WaitGroup
	working.Go(func() { work(ctx) })
	return func() {
		cancel()
		working.Wait()
	}
}

// listen takes all addresses, since the name may not resolve yet, or may lead here by way of another machine.
func listen(place job.Rendezvous) (*mtls.Listener, error) {
	only := ""
	if (place.Host == "127.0.0.1" || place.Host == "localhost") && !place.Peers {
		only = "lo"
	}

	listener, err := mtls.Listen(nil, only, job.Ports{First: place.Port, Last: place.Port})
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, job.Errorf("%sport %d is in use on %s", flagOf(place), place.Port, hostaddr.Hostname()).
			Advise("give each job a port of its own, and only one node --node-rank 0")
	case err != nil:
		return nil, job.Errorf("%scannot listen on port %d: %v", flagOf(place), place.Port, causeOf(err)).
			Advise("choose another port")
	}
	return listener, nil
}

// flagOf gives "" for peers, who have several flags for the port.
func flagOf(place job.Rendezvous) string {
	if place.Peers {
		return ""
	}
	return "--rendezvous: "
}

// lend leaves the port to the ranks' store, if that wants it. The lines stay, and no other tutti takes the port.
func (p *port) lend() {
	if !p.wanted {
		return
	}

	p.release()
	claim, err := hostaddr.ClaimPort(p.place.Port)
	if err == nil {
		p.release = sync.OnceFunc(claim.Release)
	}
}

// reclaim listens on a port that was lent, as soon as the store has gone, until its result is called.
func (p *port) reclaim() (lendAgain func()) {
	const pause = 50 * time.Millisecond
	if !p.wanted {
		return func() {}
	}

	p.release()
	p.release = inBackground(func(ctx context.Context) {
		for ctx.Err() == nil {
			listener, err := listen(p.place)
			if err == nil {
				p.shared.Serve(ctx, listener, p.serve)
				return
			}
			time.Sleep(pause)
		}
	})
	return p.lend
}

func (p *port) close() {
	p.release()
	p.withdraw()
}
