package cli

import (
	"errors"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"tutti/internal/cli/config"
	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/leasing"
	"tutti/internal/job/wording"
)

const (
	defaultJoinTimeout = 10 * time.Minute
	// indexVariable is set by an Indexed Job of Kubernetes.
	indexVariable = "JOB_COMPLETION_INDEX"
	// ownFlags may differ between the nodes of a rendezvous. The roster compares the count by itself.
	ownFlags = "nnodes node-rank rendezvous secret-file join-timeout report q v"
)

// rendezvous holds what has been said of one, beside job.Rendezvous.
type rendezvous struct {
	hasIndex bool
	// ownWords holds the positions, among the arguments, of ownFlags and their values.
	ownWords []int
	// flagsEnd is the position after the last flag. common, if set, stands for the words from there on.
	flagsEnd int
	common   []string
}

func rendezvousOptions() []*option {
	return []*option{
		{names: "--nnodes", value: "N", notInFiles: true,
			help: "make one job of N nodes, on each of which this command is started",
			set: outsidePool(func(p *parser, v string) (err error) {
				p.Command.Rendezvous.Nodes, err = count(v, 1)
				if p.Command.Rendezvous.Nodes > hostlist.MaxHosts {
					return job.Errorf("%s is more than the limit of %d", v, hostlist.MaxHosts)
				}
				return err
			})},
		{names: "--node-rank", value: "I", notInFiles: true,
			help: "which of them this is, from 0 (default: " + indexVariable + ", or else HOST is 0 and numbers the rest)",
			set: outsidePool(func(p *parser, v string) (err error) {
				p.rendezvous.hasIndex = true
				p.Command.Rendezvous.Index, err = count(v, 0)
				return err
			})},
		{names: "--rendezvous", value: "HOST:PORT", notInFiles: true, set: outsidePool(setRendezvous),
			help: "where node 0 listens for the others"},
		{names: "--secret-file", value: "FILE",
			help: "the secret that all nodes have (default: ~/.config/tutti/secret, made at first use)",
			set: func(p *parser, v string) (err error) {
				p.Command.Rendezvous.SecretFile, err = absolute(p.Dir, v)
				return err
			}},
		{names: "--join-timeout", value: "SECONDS", help: "how long to wait for nodes that are not there yet (default 600)",
			set: func(p *parser, v string) (err error) {
				p.Command.Remote.JoinTimeout, err = duration(v)
				if err == nil && p.Command.Remote.JoinTimeout < 100*time.Millisecond {
					return errors.New("it must be at least 0.1 seconds")
				}
				return err
			}},
	}
}

func outsidePool(set func(*parser, string) error) func(*parser, string) error {
	return func(p *parser, value string) error {
		if p.Env.Get(leasing.PoolVariable) == "" {
			return set(p, value)
		}
		return job.Errorf("a job in a pool runs on the pool's nodes").Advise("give that flag to tutti pool")
	}
}

func setRendezvous(p *parser, address string) error {
	host, port, errSplit := net.SplitHostPort(address)
	number, errPort := strconv.ParseUint(port, 10, 16)
	isPlain := wording.Show(host) == host && !strings.ContainsAny(host, " /")
	if errSplit != nil || errPort != nil || number == 0 || !isPlain {
		return job.Errorf("%q is not a host and a port", address).
			Advise("name node 0 and a free port there, as in n1:29400 or [fd00::1]:29400")
	}
	p.Command.Rendezvous.Host, p.Command.Rendezvous.Port = host, uint16(number)
	return nil
}

// noteWords follows each flag that has been read, and takes the number of words that were left before it.
func (r *rendezvous) noteWords(p *parser, o *option, left int) {
	if p.inFile {
		return
	}
	r.flagsEnd = len(p.Args) - len(p.rest)
	isTorchrunsOwn := p.isTorchrun() && slices.Contains(strings.Fields(ownTorchrunFlags), o.longName())
	if !o.isOneOf(ownFlags) && !isTorchrunsOwn {
		return
	}
	for position := len(p.Args) - left; position < len(p.Args)-len(p.rest); position++ {
		r.ownWords = append(r.ownWords, position)
	}
}

// settle comes before the hosts are settled, since a list that is only a default gives way.
func (r *rendezvous) settle(p *parser) error {
	c, place := &p.Command, &p.Command.Rendezvous
	if place.Nodes == 0 && place.Host == "" && !r.hasIndex {
		return checkSecretIsUsed(p)
	}
	err := r.check(p)
	if err != nil {
		return err
	}

	c.Method, c.MethodInherited, c.IgnoresAllocation = job.ByRendezvous, false, false
	p.hosts.fallback = nil
	// A tutti that a rank or a pool's command runs must not join this job again.
	c.Spec.Env = c.Spec.Env.Without(job.Names("TUTTI_NNODES", "TUTTI_NODE_RANK", "TUTTI_RENDEZVOUS"))

	anchor, folder := config.UserFolder(p.Env)
	if place.SecretFile == "" && folder != "" {
		place.SecretFile, place.SecretAnchor = filepath.Join(folder, "secret"), anchor
	}
	words := p.Args
	if r.common != nil {
		words = slices.Concat(p.Args[:r.flagsEnd], r.common)
	}
	place.Line = []string{subcommandOf(p)}
	for position, word := range words {
		if !slices.Contains(r.ownWords, position) {
			place.Line = append(place.Line, word)
		}
	}
	return nil
}

func subcommandOf(p *parser) string {
	switch {
	case p.doctor:
		return "doctor"
	case len(p.own) > 0:
		return "pool"
	}
	return ""
}

func checkSecretIsUsed(p *parser) error {
	isTyped := func(e recorded) bool { return e.Origin == commandLine && e.option == findOption("secret-file") }
	if slices.ContainsFunc(p.record.entries, isTyped) {
		return job.Errorf("--secret-file needs --nnodes and --rendezvous").Advise("usage: %s", RendezvousUsage)
	}
	return nil
}

// check also finds the index. A dry run on a described machine contacts nobody, so there every node acts as node 0.
func (r *rendezvous) check(p *parser) (err error) {
	c, place := &p.Command, &p.Command.Rendezvous
	described := c.DryRun && c.Settings.Topology.Machine.Given()
	switch {
	case place.Nodes == 0:
		return job.Errorf("--rendezvous and --node-rank need --nnodes").Advise("usage: %s", RendezvousUsage)
	case place.Host == "" && !described:
		return job.Errorf("--nnodes needs --rendezvous").
			Advise("usage: %s; in an allocation, tutti finds the nodes by itself", RendezvousUsage)
	case c.Method != job.Automatic && !c.MethodInherited:
		return job.Errorf("--rendezvous and --launcher exclude each other").Advise("drop one of them")
	case described:
		place.Index, place.SeeksHost = 0, false
	case r.hasIndex, place.Dealt:
	case p.Env.Get(indexVariable) != "":
		place.Index, err = count(p.Env.Get(indexVariable), 0)
	case place.Nodes > 1:
		place.Dealt, place.SeeksHost = true, true
	}

	if err == nil && place.Index >= place.Nodes {
		return job.Errorf("--node-rank: there is no node %d among %d", place.Index, place.Nodes).
			Advise("nodes are counted from 0")
	}
	return within(indexVariable, err)
}
