package launcher

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/place"
	"tutti/internal/wire"
)

const (
	// slotWait is how long a spawn waits for the slots of earlier children, which may be just about to end.
	slotWait = 2 * time.Second
	// maxQueued bounds the spawns that wait so.
	maxQueued = 1024
)

// jobs is what the launcher keeps of the jobs that run.
type jobs struct {
	last    job.ID
	running map[job.ID]*runningJob
	// ports holds Open MPI's ports through which spawned jobs meet their parents.
	ports map[string]job.ID
	// doomed holds the ports at which Open MPI is to be given mpilib.NoPeers.
	doomed map[string]mpilib.Library
	queued []*spawning
	// warned and refused say that a warning about children, and a refusal to spawn, have been given.
	warned, refused bool
}

type runningJob struct {
	spec  job.Spec
	nodes []job.NodePlan
	// spawn is set until its parent has the answer.
	spawn *spawning
}

// spawning is a request to spawn that has not been answered.
type spawning struct {
	to           ticket
	request      job.Request
	patientUntil time.Time
	// failure is why it is being withdrawn.
	failure *job.Failure
}

func (l *launcher) spawn(s *spawning) {
	spec, err := l.childSpec(s.request)
	if err != nil {
		l.refuse(s.to, s.request, job.Failed, err)
		return
	}
	plan, err := l.placeChildren(spec)
	if failure := job.AsFailure(err); failure != nil {
		if failure.Cause == job.CauseNoSlots && len(l.jobs.running) > 1 && time.Now().Before(s.patientUntil) && len(l.jobs.queued) < maxQueued {
			l.jobs.queued = append(l.jobs.queued, s)
		} else {
			l.refuse(s.to, s.request, job.Failed, failure)
		}
		return
	}
	if len(plan.Warnings) > 0 && !l.jobs.warned {
		l.jobs.warned = true
		l.warn(plan.Warnings...)
	}
	port := spec.Apps[0].Env.Get(mpilib.ParentPort)
	id := l.launch(spec, plan, wire.Launch{Stdin: job.NoRank, Parent: l.namer.Name(s.request.From.Job), Preset: s.request.Names}, port != "" || len(s.request.Names) > 0)
	if l.jobs.running[id].spawn = s; port != "" {
		l.jobs.ports[port] = id
	}
}

// deadline returns when the spawn that has waited longest is to be tried for the last time, or zero.
func (j *jobs) deadline() time.Time {
	if len(j.queued) == 0 {
		return time.Time{}
	}
	return j.queued[0].patientUntil
}

// expireSpawns gives each spawn whose time is up its last try.
func (l *launcher) expireSpawns(now time.Time) {
	for len(l.jobs.queued) > 0 && !now.Before(l.jobs.deadline()) {
		oldest := l.jobs.queued[0]
		l.jobs.queued = l.jobs.queued[1:]
		l.spawn(oldest)
	}
}

func (l *launcher) retrySpawns() {
	queued := l.jobs.queued
	l.jobs.queued = nil
	for _, s := range queued {
		l.spawn(s)
	}
}

// childSpec gives children their parent's environment and directory, under what the request says.
func (l *launcher) childSpec(request job.Request) (job.Spec, error) {
	parent := l.jobs.running[request.From.Job]
	if parent == nil || l.core.Ending() || len(request.Children) == 0 {
		return job.Spec{}, errors.New("the request names no program, or its job has ended")
	}
	app := parent.spec.Apps[job.AppOf(parent.spec.Apps, request.From.Rank)]
	spec := job.Spec{Env: parent.spec.Env, Dir: cmp.Or(app.Dir, parent.spec.Dir), Policy: parent.spec.Policy}
	// How many ranks go where was said of the first job only.
	spec.Policy.PerNode, spec.Policy.Map.Per, spec.Policy.Ordered = 0, 0, false
	for _, child := range request.Children {
		if child.Count < 1 || child.Count > job.MaxRanks {
			return job.Spec{}, job.Errorf("it asks for %d copies of %s", child.Count, job.Show(child.Argv[0]))
		}
		if child.Dir != "" && !filepath.IsAbs(child.Dir) {
			child.Dir = spec.Dir + "/" + child.Dir
		}
		child.Env = app.Env.Without(job.Names(mpilib.ParentPort)).With(child.Env)
		child.Filtered, child.Inherit, child.Path = app.Filtered, app.Inherit, slices.Concat(child.Path, app.Path)
		spec.Apps = append(spec.Apps, child.App)
	}
	return spec, nil
}

// placeChildren places a job beside those that run. If the launch's binding leaves no room, it is dropped.
func (l *launcher) placeChildren(spec job.Spec) (*job.Plan, error) {
	nodes := slices.Clone(l.cluster.Nodes)
	for _, id := range slices.Sorted(maps.Keys(l.jobs.running)) {
		for _, part := range l.jobs.running[id].nodes {
			for _, seat := range part.Seats {
				if l.core.Running(job.Proc{Job: id, Rank: seat.Rank}) {
					nodes[part.Node].Running = append(nodes[part.Node].Running, seat)
				}
			}
		}
	}
	for i := range nodes {
		nodes[i].Spare = false
	}
	plan, err := place.Plan(spec, nodes)
	if err != nil {
		spec.Policy = job.Policy{Bind: job.Binding{Kind: job.BindNone}, Oversubscribe: spec.Policy.Oversubscribe, Strict: spec.Policy.Strict, Threads: spec.Policy.Threads}
		plan, err = place.Plan(spec, nodes)
	}
	return plan, err
}

// spawnFailed withdraws a job of which some rank could not start. Its parent is told when none of it is left.
func (l *launcher) spawnFailed(id job.ID, failure *job.Failure) {
	if j := l.jobs.running[id]; j != nil && j.spawn != nil && j.spawn.failure == nil {
		j.spawn.failure = failure
		l.core.Withdraw(id)
		l.tree.Broadcast(&wire.Message{Signal: &wire.Signal{Job: id, Signal: syscall.SIGKILL}})
	}
}

func (l *launcher) jobStarted(id job.ID) {
	if j := l.jobs.running[id]; j.spawn != nil {
		l.answer(j.spawn.to, job.Answer{Job: id, JobName: l.namer.Name(id)})
		j.spawn = nil
	}
}

func (l *launcher) jobEnded(id job.ID) {
	if s := l.jobs.running[id].spawn; s != nil && s.failure != nil {
		l.refuse(s.to, s.request, job.Failed, s.failure)
	}
	delete(l.jobs.running, id)
	maps.DeleteFunc(l.jobs.ports, func(_ string, child job.ID) bool { return child == id })
	if !l.core.Ending() {
		l.tree.Broadcast(&wire.Message{Forget: id})
		l.tree.Forget(id)
		l.retrySpawns()
	}
}
