package rendezvous

import (
	"context"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// rig is a rendezvous on loopback, whose keepers are scripts.
type rig struct {
	*testing.T
	scheduler Scheduler
	command   job.Command
	meeting   *meeting
	cleaned   atomic.Int32
}

func newRig(t *testing.T, nodes int) *rig {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	port := uint16(free.Addr().(*net.TCPAddr).Port)
	must(t, free.Close())

	r := &rig{T: t, scheduler: Scheduler{Build: func() string { return "build" }, Say: func(string) {}}}
	r.command.Remote = job.Remote{Timeout: time.Minute, JoinTimeout: time.Minute}
	r.command.Rendezvous = job.Rendezvous{Nodes: nodes, Host: "127.0.0.1", Port: port, SecretFile: secretFile(t, sixteen)}
	r.meeting, err = r.scheduler.convene(r.command)
	must(t, err)
	t.Cleanup(func() { r.meeting.dismiss(0) })
	return r
}

type guest struct {
	signals chan syscall.Signal
	ended   chan error
}

const listeningKeeper = `echo "@@tutti@@ - agent lo=127.0.0.1:1"; cat >/dev/null`

func (r *rig) attend(index int, keeper string) guest {
	path := r.TempDir() + "/tutti"
	// A fork meanwhile would hold the file open, and make it busy.
	syscall.ForkLock.RLock()
	err := os.WriteFile(path, []byte("#!/bin/sh\n"+keeper), 0o700)
	syscall.ForkLock.RUnlock()
	must(r.T, err)

	command := r.command
	command.Rendezvous.Index = index
	node := Node{
		Config:  start.Config{Processes: proc.Alone{}, Binary: reexec.At(path), OwnEnv: os.Environ()},
		CleanUp: func(bool) { r.cleaned.Add(1) },
	}
	g := guest{make(chan syscall.Signal, 1), make(chan error, 1)}
	go func() { g.ended <- r.scheduler.Attend(command, node, g.signals) }()
	return g
}

func (r *rig) awaitMissing(indexes ...int) {
	r.meeting.await(r.Context(), func() bool { return slices.Equal(r.meeting.roster.Missing(), indexes) })
}

func (r *rig) gather() (*gathering, start.Method, []start.Route) {
	names, err := r.meeting.awaitAll(r.Context())
	must(r.T, err)
	g := newGathering(r.scheduler, r.meeting, names)

	cluster := &sched.Cluster{Method: job.ByRendezvous, Allocation: allocationOf(g, names)}
	for index, name := range names {
		cluster.Routes = append(cluster.Routes, start.Route{Node: index, Host: name})
	}
	return g, g.Method(cluster, nil, start.Config{Remote: r.command.Remote}), cluster.Routes
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestAMemberWithoutAnAgentFailsOnlyItsOwnNode(t *testing.T) {
	r := newRig(t, 3)
	sound, broken := r.attend(1, listeningKeeper), r.attend(2, `echo "@@tutti@@ - error no port"`)
	g, method, routes := r.gather()

	wave, err := method.Start(t.Context(), routes)
	must(t, err)
	if !wave.Routes[0].Direct || !slices.Equal(wave.Routes[1].Addresses, []string{"lo=127.0.0.1:1"}) {
		t.Errorf("got the routes %+v", wave.Routes)
	}
	if len(wave.Routes[2].Addresses) == 0 {
		t.Errorf("got %+v, to which an agent would try to log in", wave.Routes[2])
	}
	_, err = method.Connect(t.Context(), wave.Routes[2])
	expectError(t, err, "cannot start on "+g.names[2]+": no port")

	g.Dismiss(0)
	must(t, <-sound.ended)
	must(t, <-broken.ended)
	if r.cleaned.Load() != 1 {
		t.Errorf("got %d clean-ups before the member's end, want 1", r.cleaned.Load())
	}
}

func TestANodeIsBackOnlyWhenItsLastAgentHasGone(t *testing.T) {
	r := newRig(t, 2)
	r.attend(1, listeningKeeper+`; echo "@@tutti@@ - fate it fell"`)
	g, method, routes := r.gather()
	_, err := method.Start(t.Context(), routes)
	must(t, err)

	lost := g.names[1:]
	if back := g.AwaitReturn(t.Context(), lost, 0); len(back) > 0 {
		t.Errorf("got %q back while its agent runs", back)
	}
	method.Close(t.Context(), start.Aftermath{Lost: lost})
	back := g.AwaitReturn(t.Context(), lost, 1)
	if !slices.Equal(back, lost) || method.Explain(lost[0]) != "it fell" {
		t.Errorf("got %q back, with the fate %q", back, method.Explain(lost[0]))
	}
}

func TestASignalEndsTheJobOnlyOnceThatHasBegun(t *testing.T) {
	r := newRig(t, 3)
	early := r.attend(1, "")
	r.awaitMissing(2)
	early.signals <- syscall.SIGTERM
	expectError(t, <-early.ended, "interrupted by SIGTERM")
	r.awaitMissing(1, 2)

	r.attend(1, listeningKeeper)
	last := r.attend(2, listeningKeeper)
	g, method, routes := r.gather()
	_, err := method.Start(t.Context(), routes)
	must(t, err)
	must(t, g.Life().Err())

	last.signals <- syscall.SIGINT
	<-g.Life().Done()
	expectError(t, context.Cause(g.Life()), "(node 2) got SIGINT")
	g.Dismiss(0)
	must(t, <-last.ended)
}

func TestAllWaitingNodesNameTheMissingOnes(t *testing.T) {
	r := newRig(t, 4)
	waiting := r.attend(2, "")
	r.awaitMissing(1, 3)

	r.meeting.limit = time.Millisecond
	_, err := r.meeting.awaitAll(t.Context())
	r.meeting.dismiss(0)
	const want = "nodes 1,3 of 4 did not join within 1ms"
	expectError(t, err, want)
	expectError(t, <-waiting.ended, want)
}

func TestTheIndexOfAMemberThatNeverAnswersIsFreeWhenItsLineEnds(t *testing.T) {
	r := newRig(t, 2)
	command := r.command
	command.Rendezvous.Index = 1
	dead, err := r.scheduler.newCaller(command)
	must(t, err)
	l, err := dead.call(t.Context(), func(error) {})
	must(t, err)
	g, _, _ := r.gather()

	successor := r.attend(1, "")
	for o := (order{}); !o.Probe; {
		must(t, l.decoder.Decode(&o))
	}
	first := r.meeting.stateOf(1)
	l.hangUp()
	r.meeting.await(t.Context(), func() bool { return len(r.meeting.lines) == 1 })
	if !first.present || len(g.Withdrawn(t.Context(), start.Config{})) > 0 {
		t.Error("got a node that is withdrawn, want it held all along")
	}
	g.Dismiss(0)
	must(t, <-successor.ended)
}

func TestAnotherSecretIsRefusedAtOnce(t *testing.T) {
	r := newRig(t, 2)
	r.command.Rendezvous.SecretFile = secretFile(t, sixteen+"!")
	expectError(t, <-r.attend(1, "").ended, "does not have this node's secret")
	r.awaitMissing(1)
}
