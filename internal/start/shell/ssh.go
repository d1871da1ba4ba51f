package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tutti/internal/job"
	"tutti/internal/proc"
	"tutti/internal/role"
	"tutti/internal/tree"
	"tutti/internal/wire"
)

func sshArgv(remote job.Remote, peer wire.Peer) []string {
	argv := slices.Concat(remote.SSH, remote.SSHArgs)
	if filepath.Base(argv[0]) == "ssh" {
		// After the user's arguments, since ssh keeps the first value of an option.
		argv = append(argv, "-x", "-T", "-o", "BatchMode=yes")
	}
	if peer.User != "" {
		argv = append(argv, "-l", peer.User)
	}
	return append(argv, peer.Host, readAndRun)
}

func (s Starter) ssh(ctx context.Context, peer wire.Peer, limit time.Duration) (tree.Child, error) {
	argv := sshArgv(s.Setup.Remote, peer)
	path, err := proc.FindTool(argv[0], s.Setup.Spec.Env.Get("PATH"), s.Setup.Spec.Dir)
	var c *carrier
	if err == nil {
		c, err = startCarrier(s.Table, proc.Command{Path: path, Argv: argv, Env: os.Environ(), DieWithParent: true})
	}
	if err != nil {
		return tree.Child{}, nodeFailure(peer.Host, "cannot run %s to reach %s: %v", job.Show(argv[0]), peer.Host, err).
			Advise("install an ssh client, or name another command with --ssh")
	}
	ctx, done := withPatience(ctx, limit)
	defer done()
	spare := context.AfterFunc(ctx, func() { _ = c.Close() })
	err = s.converse(c, peer.Host)
	if spare() && err == nil {
		return tree.Child{Conn: c, End: c.sshFate}, nil
	}
	if ctx.Err() != nil {
		c.end(0)
	} else {
		c.end(exitWait)
	}
	if failure, explained := errors.AsType[*job.Failure](err); explained {
		return tree.Child{}, failure
	}
	reason := c.lastWords()
	if fate := c.fate("-"); fate != "" {
		return tree.Child{}, nodeFailure(peer.Host, "cannot start tutti on %s: %s", peer.Host, fate)
	}
	if errors.Is(context.Cause(ctx), errOverdue) {
		reason = fmt.Sprintf("no answer for %v (--node-timeout)", limit)
	}
	return tree.Child{}, nodeFailure(peer.Host, "cannot reach %s: %s", peer.Host, reason).
		Advise("check that `%s %s true` works without a prompt", filepath.Base(argv[0]), peer.Host)
}

// converse talks the node's shell into running an agent.
func (s Starter) converse(c *carrier, host string) error {
	l := s.launch(role.LinkStdio)
	l.libraryPath = s.Setup.Spec.Env.Get("LD_LIBRARY_PATH")
	for {
		r, err := nextReport(c.reader)
		switch {
		case err != nil:
		case r.word == saysAgent:
			return nil
		case r.word == saysShell:
			err = c.send(l.firstScript())
		default:
			err = provide(c, host, r)
		}
		if err != nil {
			return err
		}
	}
}

// provide answers a node that lacks tutti.
func provide(c *carrier, host string, r report) error {
	switch r.word {
	case saysMissing:
		if err := checkPlatform(host, r.text); err != nil {
			return err
		}
		script, err := secondScript()
		if err != nil {
			return err
		}
		return c.send(script)
	case saysSend:
		_, err := copySelf(c.stdio)
		return err
	}
	return nodeFailure(host, "cannot start tutti on %s: %s", host, job.Show(r.text)).Advise("install this tutti there as %s", job.Show(role.Self()))
}

func (c *carrier) sshFate(kill bool) string {
	if kill {
		c.end(0)
		return ""
	}
	ended := true
	select {
	case <-c.process.Done(): // the link has closed its stdio
	case <-time.After(exitWait):
		ended = false
	}
	c.end(0)
	if fate := c.fate("-"); fate != "" {
		return fate
	}
	if !ended { // the signal that killed it was ours
		return "its ssh stopped answering"
	}
	if status := c.process.Wait(); status.Signaled() {
		return "its ssh " + job.Fate(status)
	}
	if words := c.lastWords(); strings.Contains(words, "onnection") {
		return words
	}
	return "" // any other line is more likely noise from the login
}

// lastWords gives the line of stderr that most likely says why the process ended.
func (c *carrier) lastWords() string {
	if lines := c.lastLines(); len(lines) > 0 && !c.process.Wait().Signaled() {
		return job.Show(lines[len(lines)-1])
	}
	return "the command " + job.Fate(c.process.Wait())
}
