package spank

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/start"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/channels"
	"tutti/internal/sys/deadlines"
)

// ballot is a node's vote.
type ballot struct {
	Node  int
	Host  string
	Build string
	// Objection is why tutti cannot serve the node, or "".
	Objection string
}

// decision answers a ballot. If it has a secret, each node then sends its agent's route, and node 0 is sent them all.
type decision struct {
	// Secret is the agents', or "" if the tasks are to run without tutti.
	Secret string
}

// line is a connection between a node and the poll.
type line struct {
	io.Closer
	*json.Encoder
	*json.Decoder
}

func lineOf(conn io.ReadWriteCloser) line {
	const maxBytes = 64 << 20 // The routes of 100,000 nodes take less.
	return line{conn, json.NewEncoder(conn), json.NewDecoder(io.LimitReader(conn, maxBytes))}
}

type voter struct {
	ballot
	line
}

// poll counts the votes of a step of several nodes, and then carries their routes. So the step needs no PMI of the
// scheduler's, which stays untouched for the programs in case of an objection.
type poll struct {
	port     uint16
	listener *mtls.Listener
	shared   *mtls.Shared
	// excuses gets the plug-in's datagrams. It is nil if their port was taken, and then a node without tutti is waited for.
	excuses net.PacketConn
	token   string

	nodes   int
	remote  job.Remote
	explain func(reason string)
}

func openPoll(t ticket, nodes int, remote job.Remote, explain func(string)) (*poll, error) {
	shared, err := mtls.NewShared(t.Passphrase, remote.Timeout)
	if err != nil {
		return nil, err
	}
	listener, err := mtls.Listen(nil, "", remote.Ports)
	if err != nil {
		return nil, err
	}

	_, address, _ := strings.Cut(listener.Addresses()[0], "=")
	port := netip.MustParseAddrPort(address).Port()
	excuses, _ := net.ListenPacket("udp", fmt.Sprint(":", port))
	return &poll{
		port: port, listener: listener, shared: shared, excuses: excuses, token: t.token,
		nodes: nodes, remote: remote, explain: explain,
	}, nil
}

// run returns when ctx ends, or when the nodes have met. After an objection it goes on to tell those that come late.
func (p *poll) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()

	arrivals, absent := make(chan voter), make(chan string, 1)
	workers.Go(func() {
		p.shared.Serve(ctx, p.listener, func(conn io.ReadWriteCloser) { p.admit(ctx, conn, arrivals) })
	})
	if p.excuses != nil {
		context.AfterFunc(ctx, func() { _ = p.excuses.Close() })
		workers.Go(func() { p.hearExcuses(absent) })
	}

	voters, agreed := p.count(ctx, arrivals, absent)
	if agreed {
		introduce(voters)
		return
	}

	for _, v := range voters {
		_ = v.Encode(decision{})
	}
	for {
		select {
		case late := <-arrivals:
			_ = late.Encode(decision{})
		case <-ctx.Done():
			return
		}
	}
}

func (p *poll) admit(ctx context.Context, conn io.ReadWriteCloser, arrivals chan<- voter) {
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	v := voter{line: lineOf(conn)}
	err := v.Decode(&v.ballot)
	if err != nil || v.Node < 0 || v.Node >= p.nodes {
		_ = conn.Close()
		return
	}

	select {
	case arrivals <- v:
	case <-ctx.Done():
	}
}

func (p *poll) hearExcuses(absent chan<- string) {
	buffer := make([]byte, 256)
	for {
		n, _, err := p.excuses.ReadFrom(buffer)
		if err != nil {
			return
		}
		host, genuine := strings.CutPrefix(string(buffer[:n]), p.token+" ")
		if genuine {
			channels.Offer(absent, host)
		}
	}
}

// count returns those who have voted, by their nodes. The time limit begins with the first vote, since a step may wait
// long for its nodes' prologs.
func (p *poll) count(ctx context.Context, arrivals <-chan voter, absent <-chan string) (map[int]voter, bool) {
	voters := map[int]voter{}
	var first voter
	var overdue <-chan struct{}
	for len(voters) < p.nodes {
		select {
		case v := <-arrivals:
			if len(voters) == 0 {
				limited, cancel := deadlines.WithLimit(context.Background(), p.remote.Timeout)
				defer cancel()
				first, overdue = v, limited.Done()
			}
			if _, repeated := voters[v.Node]; repeated {
				_ = v.Close()
				continue
			}

			voters[v.Node] = v
			reason := v.objectionTo(first.ballot)
			if reason != "" {
				p.explain(reason)
				return voters, false
			}
		case host := <-absent:
			p.explain("it is not installed on " + wording.Show(host))
			return voters, false
		case <-overdue:
			p.explain(fmt.Sprintf("only %d of %d nodes answered within %v", len(voters), p.nodes, p.remote.Timeout))
			return voters, false
		case <-ctx.Done():
			return voters, false
		}
	}
	return voters, true
}

func (b ballot) objectionTo(other ballot) string {
	if b.Objection == "" && b.Build != other.Build {
		return fmt.Sprintf("%s and %s have different builds of it", other.Host, b.Host)
	}
	return b.Objection
}

// introduce gives up on a node that has failed, and node 0 then reports that.
func introduce(voters map[int]voter) {
	agreement := decision{Secret: mtls.NewSecret().Text()}
	for _, v := range voters {
		_ = v.Encode(agreement) // A broken line also fails below.
	}

	routes := make([]start.Route, len(voters))
	for node := range routes {
		err := voters[node].Decode(&routes[node])
		if err != nil {
			return
		}
	}
	_ = voters[0].Encode(routes)
}
