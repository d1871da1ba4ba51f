package agent

import (
	"fmt"
	"path/filepath"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/sys/textfile"
	"tutti/internal/tree/wire"
)

// Contribute passes on this node's part in a fence, and remembers it for as long as its ranks wait.
func (a *agent) Contribute(part exchange.Fence, done func(exchange.Fence)) {
	leave := a.waiting.enterFence(part.Members)
	a.tree.Contribute(part, func(result exchange.Fence) {
		leave()
		a.ranks.Met(part)
		done(result)
	})
}

// Request passes a rank's request to the launcher. reply runs on the loop.
func (a *agent) Request(request exchange.Request, reply func(exchange.Answer)) {
	if a.waiting.isolated {
		reply(exchange.Answer{Outcome: exchange.Failed})
		return
	}

	ticket := a.waiting.ask(request.From.Job, func(answer exchange.Answer) {
		child := a.jobOf(answer.Job)
		if child == nil {
			reply(answer)
			return
		}
		// The parent will ask libpmix about its children at once.
		go func() {
			<-child.Registered()
			a.Post(func() { reply(answer) })
		}()
	})
	forward := func() {
		a.send(&wire.Message{Request: &wire.Request{Node: a.setup.Node, Ticket: ticket, Request: request}})
	}

	parent := a.jobOf(request.From.Job)
	if request.Operation != exchange.Spawn || parent == nil {
		forward()
		return
	}
	dir := parent.DirOf(request.From.Rank)
	go func() {
		defer a.watchdog.Step("reading the host file of a spawn")()
		for i := range request.Children {
			// Open MPI names the parent's directory, for which another node may have one of its own.
			if request.Children[i].Dir == dir {
				request.Children[i].Dir = ""
			}
			err := resolveHosts(&request.Children[i], dir, a.setup.Host)
			if err != nil {
				request.Problem = job.AsFailure(err)
			}
		}
		a.Post(forward)
	}()
}

// resolveHosts reads a child's host keys here, where the parent's files are and where localhost has its meaning.
func resolveHosts(child *exchange.Child, dir, here string) (err error) {
	if child.Host != "" || child.HostFile != "" {
		child.Hosts, err = readHosts(child.Host, child.HostFile, dir, here)
	}
	if err != nil {
		return fmt.Errorf("its host or hostfile key: %w", err)
	}

	listed, err := readHosts(child.AddHost, "", dir, here)
	if err != nil {
		return fmt.Errorf("its add-host key: %w", err)
	}
	filed, err := readHosts("", child.AddHostFile, dir, here)
	if err != nil {
		return fmt.Errorf("its add-hostfile key: %w", err)
	}
	child.Added = slices.Concat(listed, filed)
	return nil
}

// readHosts takes the list if there is one, and else the file if there is one.
func readHosts(list, file, dir, here string) (_ []job.Host, err error) {
	var listing hostlist.Listing
	switch {
	case list != "":
		listing, err = hostlist.ParseList(list)
	case file != "":
		listing, err = readHostFile(file, dir)
	}

	for i, host := range listing.Hosts {
		if host.Name == "localhost" {
			listing.Hosts[i].Name = here
		}
	}
	return listing.Hosts, err
}

func readHostFile(name, dir string) (hostlist.Listing, error) {
	path := name
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	text, err := textfile.Read(path)
	if err != nil {
		return hostlist.Listing{}, err
	}
	return hostlist.ParseFile(wording.Show(name), text)
}

// fetch asks another node for what a rank has published.
func (a *agent) fetch(of job.Proc, reply func([]byte, bool)) {
	owner, known := a.tree.NodeOf(of)
	if a.setup.Settings.Tolerant { // Open MPI looks up a dead peer's address before it sees that the peer is dead
		owner, known = a.tree.HomeOf(of)
	}
	if !known || owner == a.setup.Node || a.waiting.lost[owner] || a.waiting.isolated {
		reply(nil, false)
		return
	}
	ticket := a.waiting.fetch(of, owner, reply)
	a.route(&wire.Message{Fetch: &wire.Fetch{Asker: a.setup.Node, Owner: owner, Ticket: ticket, Proc: of}})
}

// supply answers another node's Fetch, as soon as the rank has published its data.
func (a *agent) supply(fetch wire.Fetch) {
	reply := func(data []byte, found bool) {
		fetch.Reply, fetch.Data, fetch.Found = true, data, found
		a.route(&wire.Message{Fetch: &fetch})
	}
	j := a.jobOf(fetch.Proc.Job)
	_, alive := a.tree.NodeOf(fetch.Proc)
	if j == nil || !alive && !j.HasMet() { // it may have died before it published anything
		reply(nil, false)
		return
	}

	answer := func(data []byte, found bool) { a.Post(func() { reply(data, found) }) }
	go func() {
		<-j.Registered()
		if server := a.node.PMIx(); server != nil {
			server.Supply(fetch.Proc, answer)
		} else {
			answer(nil, false)
		}
	}()
}
