package dial

import (
	"io"
	"slices"
	"strings"
	"sync"

	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/sys/reexec"
)

// Crowd is the agents that one command starts on several nodes. They all read its stdin, and their reports share a
// stream.
type Crowd struct {
	hosts []string
	stdin io.Writer
	next  func() (bootstrap.Report, error)

	addresses map[string][]string
	heard     chan struct{}

	mu    sync.Mutex
	fates map[string]string
}

// NewCrowd takes a function that reads the next report, whose Node is one of the hosts.
func NewCrowd(hosts []string, stdin io.Writer, next func() (bootstrap.Report, error)) *Crowd {
	return &Crowd{
		hosts: hosts, stdin: stdin, next: next,
		addresses: map[string][]string{}, heard: make(chan struct{}), fates: map[string]string{},
	}
}

// ListenOptions are those of a keeper whose agent is one of a crowd.
func ListenOptions(config start.Config) reexec.Options {
	options := config.KeeperOptions(reexec.LinkListen)
	options.Interfaces, options.Ports = config.Remote.Interface, config.Remote.Ports
	return options
}

// Converse returns once every agent listens. It goes in rounds, because all nodes read the same stdin: it answers only
// when every node has spoken.
func (c *Crowd) Converse(scripts bootstrap.Scripts, admission string) error {
	_, _ = io.WriteString(c.stdin, admission) // if the command has gone, reading says so
	for round := 0; len(c.addresses) < len(c.hosts); round++ {
		need, err := c.hearRound(scripts)
		switch {
		case err != nil:
		case need != "":
			err = scripts.Answer(c.stdin, need)
		case round > 0: // on some nodes, sh read the secret in tutti's place
			_, err = io.WriteString(c.stdin, admission)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hearRound returns the word of the nodes that still lack an agent, or "".
func (c *Crowd) hearRound(scripts bootstrap.Scripts) (need string, err error) {
	for range len(c.hosts) - len(c.addresses) {
		r, err := c.next()
		if err == nil {
			err = scripts.Refusal(r.Node, r)
		}
		switch {
		case err != nil:
			return "", err
		case r.Word == bootstrap.SaysAgent:
			c.addresses[r.Node] = strings.Fields(r.Text)
		default:
			need = r.Word
		}
	}
	return need, nil
}

// Addresses gives those at which a host's agent listens, or nil. It is for after Converse.
func (c *Crowd) Addresses(host string) []string { return c.addresses[host] }

// Silent lists the hosts on which Converse has left no agent listening.
func (c *Crowd) Silent() []string {
	return slices.DeleteFunc(slices.Clone(c.hosts), func(host string) bool { return c.addresses[host] != nil })
}

// CollectFates follows Converse, and reads the reports to their end.
func (c *Crowd) CollectFates() {
	defer close(c.heard)
	for {
		r, err := c.next()
		if err != nil {
			return
		}
		c.mu.Lock()
		if r.Word == bootstrap.SaysFate && len(c.fates) < len(c.hosts) {
			c.fates[r.Node] = r.Text
		}
		c.mu.Unlock()
	}
}

// Heard is closed when CollectFates returns.
func (c *Crowd) Heard() <-chan struct{} { return c.heard }

// Fate gives what a host has said of the death of its keeper or agent, or "".
func (c *Crowd) Fate(host string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fates[host]
}
