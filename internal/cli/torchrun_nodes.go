package cli

import (
	"cmp"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/leasing"
)

// torchrunMeeting is what torchrun's flags say of its nodes and of how they meet. A field is zero until it is given.
type torchrunMeeting struct {
	nodes       int
	nodeRank    int
	hasNodeRank bool
	standalone  bool

	backend, endpoint, id, conf string
	masterAddr, localAddr       string
	masterPort                  int
}

func torchrunNodeRows() []foreign {
	return []foreign{
		{flags: "--nnodes", value: "N", fate: obeyed("make one job of N nodes (default 1)", setTorchrunNodes)},
		{flags: "--node-rank", value: "I", fate: obeyed(
			"which of them this is, from 0; without it, or under c10d, tutti numbers them", setTorchrunNodeRank)},
		{flags: "--standalone", fate: asSwitch("run on this node alone, and meet at a free port",
			toggle(func(p *parser) *bool { return &p.torchrun.meeting.standalone }))},
		{flags: "--rdzv-backend", value: "NAME", fate: obeyed("static (the default) or c10d",
			text(func(t *torchrun) *string { return &t.meeting.backend }))},
		{flags: "--rdzv-endpoint", value: "HOST:PORT", fate: obeyed("where the nodes meet",
			text(func(t *torchrun) *string { return &t.meeting.endpoint }))},
		{flags: "--rdzv-id", value: "ID", fate: obeyed("the value of TORCHELASTIC_RUN_ID",
			text(func(t *torchrun) *string { return &t.meeting.id }))},
		{flags: "--rdzv-conf", value: "KEY=VALUE,...", fate: obeyed("is_host, and join_timeout or timeout",
			text(func(t *torchrun) *string { return &t.meeting.conf }))},
		{flags: "--master-addr", value: "HOST", fate: obeyed("the address of node 0, under the static backend",
			text(func(t *torchrun) *string { return &t.meeting.masterAddr }))},
		{flags: "--master-port", value: "PORT", fate: obeyed("its port", setMasterPort)},
		{flags: "--local-addr", value: "HOST", fate: obeyed("MASTER_ADDR, if this is node 0 under c10d",
			text(func(t *torchrun) *string { return &t.meeting.localAddr }))},
	}
}

func setTorchrunNodes(p *parser, value string) error {
	least, most, isRange := strings.Cut(value, ":")
	if isRange && least != most && isNumber(least) && isNumber(most) {
		return job.Errorf("tutti does not grow or shrink a job, as %.20s:%.20s asks", least, most).
			Advise("give one number, and --max-restarts to start again when a lost node is back or replaced")
	}
	if isRange && least == most {
		value = least
	}

	nodes, err := count(value, 1)
	if nodes > hostlist.MaxHosts {
		return job.Errorf("%d is more than the limit of %d", nodes, hostlist.MaxHosts)
	}
	p.torchrun.meeting.nodes = nodes
	return err
}

func setTorchrunNodeRank(p *parser, value string) (err error) {
	m := &p.torchrun.meeting
	m.hasNodeRank = true
	m.nodeRank, err = count(value, 0)
	return err
}

func setMasterPort(p *parser, value string) error {
	port, err := strconv.ParseUint(value, 10, 16)
	if err != nil {
		return job.Errorf("%.60q is not a port", value)
	}
	p.torchrun.meeting.masterPort = int(port)
	return nil
}

func (m *torchrunMeeting) isStatic() bool {
	return !m.standalone && cmp.Or(m.backend, "static") == "static"
}

// isImplicit reports whether torchrun would choose the place and the id itself.
func (m *torchrunMeeting) isImplicit() bool {
	return m.standalone || m.isStatic() && m.endpoint == "" && m.masterPort == 0 && m.nodes <= 1
}

func (m *torchrunMeeting) runID() string {
	if m.isImplicit() {
		return newID()
	}
	return cmp.Or(m.id, "none")
}

// settle comes before that of the rendezvous and the hosts.
func (m *torchrunMeeting) settle(p *parser) error {
	c := &p.Command
	c.Spec.Env = c.Spec.Env.Without(job.Names("MASTER_ADDR", "MASTER_PORT")) // torchrun overrides both.
	if m.nodes > 1 || c.Rendezvous.Host != "" {
		return m.meetOthers(p)
	}
	if m.isStatic() && m.nodeRank > 0 {
		return job.Errorf("--node-rank: there is no node %d among 1", m.nodeRank).Advise("give --nnodes too")
	}

	err := m.checkCountIsNotForgotten(p)
	if err == nil {
		err = m.tellRanksOfOneNode(p)
	}
	if err != nil || p.hosts.named(p.sections) {
		return err
	}

	p.torchrun.settings.Port = uint16(m.masterPort)
	if p.Env.Get(leasing.PoolVariable) != "" {
		p.sections[0].Count = cmp.Or(p.sections[0].Count, p.placement.perNode)
	} else {
		c.Method, c.MethodInherited, p.hosts.fallback = job.LocalOnly, false, nil
	}
	return nil
}

// tellRanksOfOneNode sets the parts of their meeting's place that the user has chosen. It leaves their port in
// masterPort, or 0 for a free one.
func (m *torchrunMeeting) tellRanksOfOneNode(p *parser) error {
	address := m.masterAddr
	switch colon := strings.LastIndexByte(m.endpoint, ':'); {
	case m.isImplicit() || !m.isStatic():
		address, m.masterPort = m.localAddr, 0
	case m.endpoint == "":
	case colon < 0 || strings.HasSuffix(m.endpoint, "]"):
		address = m.endpoint
	default:
		address = m.endpoint[:colon]
		err := setMasterPort(p, m.endpoint[colon+1:])
		if err != nil {
			return within("--rdzv-endpoint", err)
		}
	}

	if address != "" {
		p.variables.setForAll("MASTER_ADDR", strings.Trim(address, "[]"))
	}
	if m.masterPort != 0 {
		p.variables.setForAll("MASTER_PORT", strconv.Itoa(m.masterPort))
	}
	return nil
}
