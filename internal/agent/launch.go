package agent

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"strconv"
	"sync"
	"sync/atomic"

	"tutti/internal/crash"
	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/pmi"
	"tutti/internal/pmix"
	"tutti/internal/proc"
	"tutti/internal/wire"
)

// localJob is one job's part on this node.
type localJob struct {
	*wire.Launch
	here job.NodePlan
	// halted tells the starters to start no more ranks.
	halted atomic.Bool
	// registered is closed once libpmix knows the job and its ranks.
	registered chan struct{}

	// The loop's own. ranks is by local rank, and nil for those not running.
	pmi       *pmi.Server
	ranks     []*rank
	withdrawn bool
	// hasJoined holds the ranks that have ever begun MPI_Init.
	hasJoined map[int]bool
	// met means that its ranks have been through a fence.
	met bool
	// sockets outlive their ranks: the program under a wrapper may still be using one.
	sockets []*os.File
	// readers are the pipes to the ranks that read forwarded stdin.
	readers []*os.File
}

// recipe is what the ranks of one App have in common.
type recipe struct {
	job.App
	path string
	env  job.Env
}

func (a *agent) launch(launch *wire.Launch) {
	if a.ending || a.node == nil {
		return
	}
	here, err := launch.PlanOf(a.setup.Node)
	if err != nil {
		a.fault(0, err)
	}
	j := &localJob{Launch: launch, here: here, registered: make(chan struct{}), hasJoined: map[int]bool{}}
	for i := range j.Spec.Apps {
		j.Spec.Apps[i].Dir = cmp.Or(j.Spec.Apps[i].Dir, j.Spec.Dir)
	}
	config := pmi.Config{Job: j.Job, Name: j.Name, Layout: j.Layout, Seats: j.here.Seats, Universe: j.Universe, Parent: j.Parent, Preset: j.Preset}
	if !mpilib.OwnTopology(j.Spec.Env.With(j.Spec.Apps[0].Env)) {
		config.TopologyFile = a.node.topologyFile
	}
	j.pmi, j.ranks, j.sockets = pmi.NewServer(config), make([]*rank, len(j.here.Seats)), make([]*os.File, len(j.here.Seats))
	a.jobs[j.Job] = j
	feed := a.feeder(j)
	a.busy.Go(func() {
		a.startRanks(j)
		close(j.registered)
		a.post(feed)
	})
}

// startRanks reports every seat as started or unstarted, and the first error.
func (a *agent) startRanks(j *localJob) {
	fail := func(err error) {
		if !j.halted.Swap(true) {
			a.post(func() { a.fault(j.Job, err) })
		}
	}
	reserveFor(len(j.here.Seats))
	recipes, err := a.node.admit(j)
	if err != nil {
		fail(err)
	}
	var next atomic.Int64
	var starters sync.WaitGroup
	for range forkThreads(len(j.here.Seats)) {
		starters.Go(func() {
			for local := int(next.Add(1)) - 1; local < len(j.here.Seats); local = int(next.Add(1)) - 1 {
				seat := j.here.Seats[local]
				if !j.halted.Load() {
					r, err := a.startRank(j, local, recipes[seat.App])
					if err == nil {
						a.post(func() { a.adopt(r) })
						continue
					}
					fail(err)
				}
				a.post(func() { a.report(job.Event{Kind: job.Unstarted, Proc: job.Proc{Job: j.Job, Rank: seat.Rank}}) })
			}
		})
	}
	starters.Wait()
}

// forkThreads returns how many of some ranks to start at once.
func forkThreads(ranks int) int {
	const ranksPerThread = 4
	return min(proc.ForkThreads(), (ranks+ranksPerThread-1)/ranksPerThread)
}

// admit checks all that can be checked before a fork, and registers the job. It returns the local Apps' recipes.
func (n *node) admit(j *localJob) (map[int]*recipe, error) {
	<-n.served
	recipes := map[int]*recipe{}
	for _, seat := range j.here.Seats {
		if recipes[seat.App] == nil && n.taskOf(j, seat) == nil {
			r, err := n.recipe(j, seat.App)
			if err != nil {
				return nil, err
			}
			recipes[seat.App] = r
		}
	}
	if n.pmix == nil {
		return recipes, nil
	}
	hosts, err := hostlist.Expand(j.Hosts)
	if err != nil {
		return nil, err
	}
	return recipes, n.pmix.Register(pmix.Job{
		ID: j.Job, Name: j.Name, Apps: j.Spec.Apps, Layout: j.Layout, Hosts: hosts,
		Universe: j.Universe, Here: j.here, Topology: n.topology,
	})
}

// check makes sure that an App's program can start.
func (n *node) check(spec job.Spec, app job.App, found search) (mpilib.Program, error) {
	host := n.setup.Host
	if err := checkDir(host, cmp.Or(app.Dir, spec.Dir)); err != nil {
		return mpilib.Program{}, err
	}
	program, err := found.program, found.err
	if err != nil {
		return program, startFailure(host, app.Argv[0], "", err)
	}
	if program.Library.IsOpenMPI() && n.libpmix == nil {
		failure := withoutPMIx(app.Argv[0], host, n.noPMIx)
		failure.Cause, failure.Host = job.CauseStart, host
		return program, failure
	}
	return program, nil
}

// withoutPMIx explains why an Open MPI program cannot be served.
func withoutPMIx(program, host string, reason error) *job.Failure {
	if errors.Is(reason, mpilib.ErrNoLoopback) {
		return job.Errorf("%s uses Open MPI, which needs the loopback interface, and on %s that is down", job.Show(program), host).
			Advise("%s", mpilib.LoopbackCure)
	}
	failure := job.Errorf("%s uses Open MPI, which needs libpmix, and %s has none that works (%v)",
		job.Show(program), host, cmp.Or(reason, errors.New("none found")))
	if limits := crash.TightLimits(); limits != "" && reason != nil {
		return failure.Advise("that may be because %s", limits)
	}
	return failure.Advise("install libpmix 4.2 or later (Debian: libpmix2, conda: libpmix), or name one with --libpmix")
}

func (n *node) circumstances(program mpilib.Program, env job.Env) mpilib.Circumstances {
	c := mpilib.Circumstances{
		Library: program.Library, HavePMIx: n.pmix != nil, Sharing: n.setup.Settings.Sharing, OneNode: n.setup.Nodes == 1,
		MayTrim: n.bare && !n.topology.Pretend, NoLoopback: errors.Is(n.noPMIx, mpilib.ErrNoLoopback),
		NoHome: n.homeless(env), Buffering: n.setup.Settings.Buffering,
	}
	var libpmix string
	if n.libpmix != nil {
		libpmix = n.libpmix.Path
	}
	c.Site = mpilib.SiteSettings(program, libpmix, env, n.findCommand)
	if !mpilib.OwnTopology(env) {
		c.TopologyFile = n.topologyFile
	}
	return c
}

// homeless reports whether a rank would find no home directory, neither in env nor through its user's entry.
func (n *node) homeless(env job.Env) bool {
	if env.Has("HOME") {
		return false
	}
	_, err := user.LookupId(strconv.Itoa(os.Geteuid()))
	return err != nil
}

// taskOf returns the task that runs a seat's rank, or nil if the agent forks it.
func (n *node) taskOf(j *localJob, seat job.Seat) *task {
	if j.Job != job.First {
		return nil
	}
	return n.tasks[seat.Rank]
}

func (n *node) recipe(j *localJob, index int) (*recipe, error) {
	app, inherited := j.Spec.Apps[index], j.Spec.Env
	if app.Filtered {
		inherited = inherited.Only(job.Names(app.Inherit...))
	}
	return n.recipeOf(j, j.Spec, app, index, n.localise(inherited))
}

func (n *node) recipeOf(j *localJob, spec job.Spec, app job.App, index int, inherited job.Env) (*recipe, error) {
	var found search
	if j.Job == job.First && !n.setup.Tasks {
		found = n.first[index]
	} else {
		found.program, found.err = n.programs.find(spec, app)
	}
	program, err := n.check(spec, app, found)
	if err != nil {
		return nil, err
	}
	env := n.withCredentials(inherited.With(j.Added, app.Env).Without(mpilib.IsIdentity))
	circumstances := n.circumstances(program, env)
	circumstances.Size, circumstances.Oversubscribed = j.Layout.Size(), j.here.Oversubscribed
	added := job.Env{"PWD=" + app.Dir}
	if j.Parent != "" {
		added = append(append(added, "PMI_SPAWNED=1"), app.Env.Only(job.Names(mpilib.ParentPort))...)
	}
	for _, setting := range mpilib.Settings(circumstances, env) {
		added = append(added, setting.Name+"="+setting.Value)
	}
	return &recipe{App: app, path: program.Path, env: env.With(added, mpilib.JobVariables(j.Spec.Apps, index, j.Universe, app.Dir))}, nil
}
