package cli

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/runtimes/framework"
)

// These are torchrun's defaults.
const (
	staticPort = 29500
	c10dPort   = 29400
)

// ownTorchrunFlags may differ between the nodes of a job, or are compared by their values.
const ownTorchrunFlags = "nnodes node-rank nproc-per-node rdzv-endpoint rdzv-id rdzv-conf master-addr master-port " +
	"local-addr"

// meetOthers makes a rendezvous of a line that is run once on each node.
func (m *torchrunMeeting) meetOthers(p *parser) error {
	place := &p.Command.Rendezvous
	place.Nodes, place.Peers = cmp.Or(m.nodes, place.Nodes), true
	switch {
	case p.Env.Get(leasing.PoolVariable) != "":
		return job.Errorf("--nnodes: a job in a pool runs on the pool's nodes").Advise("give -n, with the ranks of them all")
	case m.standalone:
		return job.Errorf("--standalone is for one node").Advise("give --rdzv-endpoint in its place")
	case !m.isStatic() && m.backend != "c10d":
		return job.Errorf("--rdzv-backend: tutti's nodes meet by themselves, and not through %.60q", m.backend).
			Advise("give c10d, and one of the job's nodes as --rdzv-endpoint")
	}

	m.chooseIndex(p)
	err := within("--rdzv-conf", m.obeyConf(p))
	if err == nil && place.Host == "" {
		err = m.chooseEndpoint(p)
	}
	if err != nil {
		return err
	}

	if !m.isStatic() && m.localAddr != "" {
		p.variables.setForAll("MASTER_ADDR", m.localAddr)
	}
	m.describePart(p)
	return checkEndpointIsReachable(p)
}

// chooseIndex passes over a --node-rank under c10d, as torchrun does. Scripts often give all nodes the same there.
func (m *torchrunMeeting) chooseIndex(p *parser) {
	place := &p.Command.Rendezvous
	switch {
	case m.isStatic() && m.hasNodeRank:
		place.Index, p.rendezvous.hasIndex = m.nodeRank, true
	case !p.rendezvous.hasIndex:
		place.Dealt, place.SeeksHost = true, true
	}
}

// obeyConf passes over other keys, which tune the polling of torchrun's own processes or mean nothing to it.
func (m *torchrunMeeting) obeyConf(p *parser) (err error) {
	if strings.TrimSpace(m.conf) == "" {
		return nil
	}

	for item := range strings.SplitSeq(m.conf, ",") {
		key, value, _ := strings.Cut(item, "=")
		switch key, value = strings.TrimSpace(key), strings.TrimSpace(value); {
		case key == "" || value == "":
			err = job.Errorf("%.60q is not KEY=VALUE", item)
		case key == "join_timeout", key == "timeout":
			err = within(key, p.give("join-timeout", value))
		case key == "is_host" && p.Command.Rendezvous.Dealt:
			err = within(key, setIsHost(&p.Command.Rendezvous, value))
		case key == "store_type" && !strings.EqualFold(value, "tcp"):
			err = job.Errorf("tutti's nodes meet over TCP").Advise("drop store_type, and give --rdzv-endpoint HOST:PORT")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func setIsHost(place *job.Rendezvous, value string) error {
	isHost, err := boolean(value)
	place.SeeksHost, place.Index = false, 1
	if isHost {
		place.Index = 0
	}
	return err
}

// chooseEndpoint also gives a static one to the ranks. Node 0 may call itself localhost, which is of no use to them.
func (m *torchrunMeeting) chooseEndpoint(p *parser) error {
	address, flag := m.address()
	if setRendezvous(p, address) != nil || p.Command.Rendezvous.Host == "" {
		return job.Errorf("%s: %.100q is not a host and a port", flag, address).
			Advise("name one of the job's nodes and a free port there, the same on all")
	}
	if !m.isStatic() {
		return nil
	}

	place := p.Command.Rendezvous
	p.variables.setForAll("MASTER_PORT", strconv.Itoa(int(place.Port)))
	if !framework.IsLoopback(place.Host) {
		p.variables.setForAll("MASTER_ADDR", place.Host)
	}
	return nil
}

// address fills in torchrun's defaults, and names the flag from which the rest has come.
func (m *torchrunMeeting) address() (address, flag string) {
	host, port, flag := strings.TrimSpace(m.endpoint), c10dPort, "--rdzv-endpoint"
	if m.isStatic() {
		port = cmp.Or(m.masterPort, staticPort)
	}
	if m.isStatic() && host == "" {
		host, flag = m.masterAddr, "--master-addr"
	}

	plain := strings.Trim(cmp.Or(host, "127.0.0.1"), "[]")
	_, err := netip.ParseAddr(plain)
	if err != nil && strings.Contains(plain, ":") {
		return host, flag
	}
	return net.JoinHostPort(plain, strconv.Itoa(port)), flag
}

// describePart lets each node have its own count, Python and arguments, unless tutti's flags deal the ranks. What must
// still agree tells one job from another.
func (m *torchrunMeeting) describePart(p *parser) {
	t, policy := &p.torchrun, p.Command.Spec.Policy
	ranks, program := p.placement.perNode, p.Args[p.rendezvous.flagsEnd:]
	if t.devices != 0 {
		ranks = 0
	}

	if len(program) > 0 && p.sections[0].Count+policy.Map.Per+len(policy.Rankfile) == 0 && !p.hosts.named(p.sections) {
		p.Command.Rendezvous.Part = job.PartOf(ranks, p.sections[0].Argv)
		ranks, program = min(ranks, 1), []string{filepath.Base(program[0])}
	}
	p.rendezvous.common = append([]string{m.id, fmt.Sprint(ranks, t.devices)}, program...)
}

// checkEndpointIsReachable spares the tasks of a step the wait for a node that each takes itself to be.
func checkEndpointIsReachable(p *parser) error {
	place := p.Command.Rendezvous
	if !framework.IsLoopback(place.Host) || place.Index == 0 && !place.SeeksHost {
		return nil
	}
	if nodesOfStep(p) < 2 {
		return nil
	}
	return job.Errorf("the nodes cannot meet at %s, which leads each to itself", place.Host).
		Advise("name the job's first node with --rdzv-endpoint or --master-addr")
}

// checkCountIsNotForgotten keeps the tasks of a step that name a place to meet from each running the whole training.
func (m *torchrunMeeting) checkCountIsNotForgotten(p *parser) error {
	if m.nodes > 0 || m.standalone {
		return nil
	}

	address, flag := m.address()
	host, _, err := net.SplitHostPort(address)
	isShared := err == nil && !framework.IsLoopback(host)
	nodes := nodesOfStep(p)
	if !isShared || nodes < 2 {
		return nil
	}
	return job.Errorf("%s without --nnodes would start a job of its own on each of the %d nodes", flag, nodes).
		Advise("give --nnodes %d for one job, or --nnodes 1 for one on each", nodes)
}

// nodesOfStep gives 0 unless this process is a scheduler's task.
func nodesOfStep(p *parser) int {
	starter := p.Schedulers.TaskStarter(p.Env)
	if starter == nil {
		return 0
	}
	return starter.Task(p.Env).Place().Nodes
}
