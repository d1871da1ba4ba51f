// Package schedtest holds what the tests of several schedulers share.
package schedtest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/sched"
	"tutti/internal/sys/proc"
)

// FileOf writes an executable file in a directory of its own, and returns its path.
func FileOf(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	err := os.WriteFile(path, []byte(text), 0o700)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// CommandOf returns a command with only what a cluster is found from.
func CommandOf(env job.Env, method job.Method, hosts ...job.Host) job.Command {
	return job.Command{Spec: job.Spec{Env: env}, Method: method, Hosts: hosts}
}

// Bare is a host that was named without slots.
func Bare(name string) job.Host { return job.Host{Name: name, Bare: true} }

// Slots is a host that was named with slots.
func Slots(name string, count int) job.Host { return job.Host{Name: name, Slots: count, Limited: true} }

// Describe gives the method, and then each node with its slots and its marks.
func Describe(c *sched.Cluster) string {
	parts := []string{string(c.Method)}
	for i, node := range c.Nodes {
		part := fmt.Sprintf("%s:%d", node.Name, node.Slots)
		if !node.Limited {
			part += " unlimited"
		}
		if node.Spare {
			part += " spare"
		}
		if !c.Described && c.Routes[i].Direct {
			part += " direct"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

// ExpectUsable checks that each host has a valid name and a slot.
func ExpectUsable(t *testing.T, hosts []job.Host) {
	t.Helper()
	for _, host := range hosts {
		if hostlist.Check(host.Name) != nil || host.Slots < 1 {
			t.Fatalf("accepted %+v", host)
		}
	}
}

// StandIn puts a script in the place of a scheduler's command, in the directory that is env's PATH.
func StandIn(t *testing.T, env job.Env, name, script string) {
	t.Helper()
	err := os.WriteFile(filepath.Join(env.Get("PATH"), name), []byte("#!/bin/sh\n"+script+"\n"), 0o700)
	if err != nil {
		t.Fatal(err)
	}
}

// Expect finds a cluster, and compares its description or the error with want.
func Expect(t *testing.T, known sched.List, command job.Command, want string) *sched.Cluster {
	t.Helper()
	c, err := known.FindCluster(t.Context(), command, proc.Alone{})
	got := fmt.Sprint(err)
	if err == nil {
		got = Describe(c)
	}
	if got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
	return c
}

// HangIn makes one of a scheduler's commands hang, and cancels the returned context once it does.
// The function checks that the command has gone.
func HangIn(t *testing.T, env job.Env, name string, cause error) (context.Context, func()) {
	t.Helper()
	started := filepath.Join(t.TempDir(), "started")
	err := syscall.Mkfifo(started, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	StandIn(t, env, name, "echo $$ >"+started+"; exec /bin/sleep 600")

	ctx, cancel := context.WithCancelCause(t.Context())
	pids := make(chan int, 1)
	go func() {
		text, _ := os.ReadFile(started)
		pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		pids <- pid
		cancel(cause)
	}()

	return ctx, func() {
		t.Helper()
		pid := <-pids
		if _, alive := proc.Inspect(pid); alive {
			t.Errorf("got %s still running as process %d, want it killed", name, pid)
		}
	}
}
