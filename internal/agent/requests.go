package agent

import (
	"fmt"
	"path/filepath"

	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/textfile"
	"tutti/internal/wire"
)

// request passes a rank's request to the launcher. reply runs on the loop.
func (a *agent) request(request job.Request, reply func(job.Answer)) {
	ticket := a.await(func(m *wire.Message) {
		child := a.jobs[m.Answer.Job]
		if child == nil {
			reply(m.Answer.Answer)
			return
		}
		// The parent will ask libpmix about its children at once.
		go func() {
			<-child.registered
			a.post(func() { reply(m.Answer.Answer) })
		}()
	})
	forward := func() {
		a.send(&wire.Message{Request: &wire.Request{Node: a.setup.Node, Ticket: ticket, Request: request}})
	}
	parent := a.jobs[request.From.Job]
	if request.Operation != job.Spawn || parent == nil {
		forward()
		return
	}
	dir := parent.Spec.Apps[job.AppOf(parent.Spec.Apps, request.From.Rank)].Dir
	go func() {
		for i := range request.Children {
			if err := a.node.resolveHosts(&request.Children[i], dir); err != nil {
				request.Problem = job.AsFailure(err)
			}
		}
		a.post(forward)
	}()
}

// resolveHosts reads a child's host keys here, where the parent's files are and where localhost has its meaning.
func (n *node) resolveHosts(child *job.Child, dir string) (err error) {
	switch path := child.HostFile; {
	case child.Host != "":
		child.Hosts, err = hostlist.ParseList(child.Host)
	case path != "":
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		var text string
		if text, err = textfile.Read(path); err == nil {
			child.Hosts, err = hostlist.ParseFile(job.Show(child.HostFile), text)
		}
	}
	if err != nil {
		return fmt.Errorf("its host or hostfile key: %w", err)
	}
	for i, host := range child.Hosts {
		if host.Name == "localhost" {
			child.Hosts[i].Name = n.setup.Host
		}
	}
	return nil
}

// forget frees what is kept of a job that has ended everywhere.
func (a *agent) forget(id job.ID) {
	j := a.jobs[id]
	delete(a.jobs, id)
	a.tree.Forget(id)
	if j != nil && !a.ending {
		a.busy.Go(func() {
			if <-j.registered; a.node.pmix != nil {
				a.node.pmix.Forget(id)
			}
		})
	}
}
