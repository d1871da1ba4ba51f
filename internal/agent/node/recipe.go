package node

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/container"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/runtimes/pals"
	"tutti/internal/sys/crash"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// Recipe is what the ranks of one App have in common. Package rankcmd makes each rank's command from it.
type Recipe struct {
	Path, Dir string
	Argv      []string
	Env       job.Env
	// Shell means that the program is one, or a script of one.
	Shell bool
	// Hidden means that its MPI library, if it has one, is not known. PMIPort has it get PMI on a port.
	Hidden, PMIPort bool
	// Terminal means that its stdout is to be one, whatever the launcher's is.
	Terminal bool
	// HasPythonHook means that its ranks may give notices.
	HasPythonHook bool
	// Container is how it starts one, and Needs says which variables that must get.
	Container container.Use
	Needs     container.Needs
	// ContainerSettings are the variables that a container, or a wrapper that may start one, adds to Env.
	ContainerSettings job.Env
	// Crowd means that its ranks have others on their node.
	Crowd bool
	// Complete means that it is the whole command, to which nothing of a rank's is added.
	Complete bool
	// Warnings are for the user.
	Warnings []string

	// index is that of its App, and peers the number of that one's ranks on this node.
	index, peers int
}

// Recipe checks all that can be checked before an App's ranks are forked. It may wait for file systems.
func (n *Node) Recipe(launch *wire.Launch, here job.NodePlan, index int) (*Recipe, error) {
	app, inherited := launch.Spec.Apps[index], launch.Spec.Env
	if app.Filtered {
		inherited = inherited.Only(job.Names(app.Inherit...))
	}

	var found search
	if launch.Job == job.First {
		found = n.first[index]
	} else {
		found = n.search(launch.Spec, app)
	}

	o := order{launch, here, index, app, found, localise(n.config, inherited)}
	if n.Setup.State.Script != "" {
		return o.supervisorRecipe(n)
	}
	return n.recipe(o)
}

// TaskRecipe is Recipe for a task of the scheduler, which has a program and an environment of its own.
func (n *Node) TaskRecipe(launch *wire.Launch, here job.NodePlan, own job.Spec) (*Recipe, error) {
	app := own.Apps[0]
	app.Dir = cmp.Or(app.Dir, own.Dir)
	inherited := mpilib.WithoutTasksPMI(own.Env)

	found := n.search(own, app)
	return n.recipe(order{launch, here, 0, app, found, inherited})
}

// order is one App of a job, with its program and the environment that it starts from.
type order struct {
	*wire.Launch
	here      job.NodePlan
	index     int
	app       job.App
	found     search
	inherited job.Env
}

func (n *Node) recipe(o order) (*Recipe, error) {
	recipe, err := n.plainRecipe(o)
	if err != nil {
		return nil, err
	}

	settings := n.containerSettings(o, recipe.Container, recipe.Env)
	if recipe.Container.IsWrapper() {
		settings = slices.Concat(settings, n.Forwarder.scriptVariables(recipe.Env), n.Forwarder.shimVariables(o, recipe.Env))
	}
	recipe.ContainerSettings = settings

	if recipe.Container.MayBeADaemons() {
		n.Segments.AlsoSearch(mpilib.KeyOf(o.Name, nil).Variables()) // A key of the user's may be another job's too.
	}

	warnings := warningsOf(recipe.Container)
	switch {
	case o.Layout.Size() > 1:
		recipe.Warnings = warnings
	case len(warnings) > 0: // a lone rank runs well by itself, and would fail if it were told of a server out of reach
		recipe.Needs, recipe.PMIPort = container.NeedsIfClosed(o.app.Env), n.Setup.Settings.PMI.Port
	}
	return recipe, nil
}

func (n *Node) plainRecipe(o order) (*Recipe, error) {
	defer n.config.Step("preparing to start " + wording.Show(o.app.Argv[0]))()
	server, noPMIx := n.served()
	problem := cmp.Or(
		n.clashWithParents(o),
		n.check(o.app.Dir, o.app.Argv[0], o.found, server != nil, noPMIx),
		n.checkGPUs(o.Spec, o.app),
	)
	if problem != nil {
		return nil, problem
	}

	env := o.inherited.Without(mpilib.ForOtherLaunchers).With(o.app.Env).Without(mpilib.IsIdentity)
	env = mpilib.Add(env, append(o.Added.Without(o.app.Env.Has), o.here.Added.Without(env.Has)...))
	env = n.withoutHiddenGPUs(env, o.here)
	if o.PALS != nil {
		env = pals.WithoutFluxPMI(env, o.inherited)
	}

	added := job.Env{"PWD=" + o.app.Dir, "TUTTI_RESTART_COUNT=" + strconv.Itoa(n.Setup.Restarts)}
	if o.Parent != "" {
		added = append(added, "PMI_SPAWNED=1")
		added = append(added, o.app.Env.Only(job.Names(mpilib.ParentPort))...)
	}
	if n.servesMPI() && !n.Setup.Traits.Tasks { // A task has been told the true layout by its scheduler.
		added = append(added, mpilib.LayoutCorrections(env, o.Layout)...)
	}

	circumstances := n.circumstancesOf(o, env)
	settings := mpilib.KeyOf(o.Name, env).Variables().Without(env.Has)
	for _, setting := range mpilib.Settings(circumstances, env) {
		settings = append(settings, setting.Name+"="+setting.Value)
	}

	if server != nil {
		server.KeepLocal(settings.Only(job.Names(mpilib.InterfacesVariable)))
	}

	if n.servesMPI() {
		added = append(added, mpilib.JobVariables(o.Spec.Apps, o.index, o.Universe, o.app.Dir)...)
	}
	env = mpilib.Add(env, settings).With(added)
	program, use := o.found.program, n.containerOf(o.app, o.found, env)
	wantsTerminal := n.programs.mayRunOpenMPI(o, n.Setup.Settings) && mpilib.KeepsLines(env, circumstances.Site)
	return &Recipe{
		Path: program.Path, Dir: o.app.Dir, Argv: o.app.Argv, Env: env,
		Shell: isShell(program), Hidden: program.Library == mpilib.Unknown,
		PMIPort:       n.wantsPMIPort(program, use),
		Terminal:      wantsTerminal,
		HasPythonHook: circumstances.PythonFolder != "",
		Container:     use,
		Needs:         n.needsOf(o, circumstances, env),
		Crowd:         o.isCrowd(),
		index:         o.index, peers: o.peers(),
	}, nil
}

// wantsPMIPort is true of any program that may be a wrapper, since that may close descriptors or run programs in turn.
func (n *Node) wantsPMIPort(program mpilib.Program, use container.Use) bool {
	settings := n.Setup.Settings
	if settings.PMI.Port || settings.PMI.FD {
		return settings.PMI.Port
	}

	hasTool := len(settings.Debug.Tools) > 0 && !program.LinksPMIClient() // A tool is a wrapper too.
	return (program.MayBeWrapper() || hasTool) && !use.HasOwnNetwork() && n.hasLoopback()
}

// clashWithParents refuses a spawned program with another MPI than the first job's. One of the two would crash.
func (n *Node) clashWithParents(o order) *job.Failure {
	if o.Job == job.First {
		return nil
	}

	if o.found.program.Library == mpilib.CrayMPICH {
		return pals.ChildRefusal(o.app.Argv[0])
	}

	child := o.found.program.Build()
	for i, parent := range n.first {
		if build := parent.program.Build(); build.ClashesAcrossJobs(child) {
			name := n.Setup.Spec.Apps[i].Argv[0]
			return job.Clash(wording.Show(name), build, wording.Show(o.app.Argv[0]), child).
				Advise("build the child with its parent's MPI")
		}
	}
	return nil
}

// check returns why a program cannot start in a directory, or nil.
func (n *Node) check(dir, name string, found search, hasPMIx bool, noPMIx error) *job.Failure {
	defer n.config.Step("entering " + wording.Show(dir))()
	host := n.Setup.Host

	// exec would report a missing directory and a missing program alike.
	var failure *job.Failure
	err := unix.Access(dir+"/.", unix.X_OK)
	switch {
	case err != nil:
		failure = job.Errorf("cannot enter the directory %s on %s: %v", wording.Show(dir), host, err).
			Advise("create it there, or choose another with -wdir")
	case found.err != nil:
		return StartFailure(host, name, "", found.err)
	case isBareSource(found.program.Path):
		return StartFailure(host, name, found.program.Path, unix.ENOEXEC)
	case n.Setup.Settings.Tolerant && found.program.Build().Intolerant:
		failure = job.Intolerance(wording.Show(name), found.program.Build())
	case found.program.Library.IsOpenMPI() && !hasPMIx && n.servesMPI():
		failure = withoutPMIx(wording.Show(name), host, noPMIx)
	default:
		return nil
	}
	failure.Cause, failure.Host = job.CauseStart, host
	return failure
}

// withoutPMIx explains why an Open MPI program cannot be served.
func withoutPMIx(program, host string, reason error) *job.Failure {
	if errors.Is(reason, mpilib.ErrNoLoopback) {
		const form = "%s uses Open MPI, which needs the loopback interface, and on %s that is down"
		return job.Errorf(form, program, host).Advise("%s", mpilib.LoopbackCure)
	}

	const form = "%s uses Open MPI, which needs libpmix, and %s has none that works (%v)"
	failure := job.Errorf(form, program, host, cmp.Or(reason, errors.New("none found")))
	if limits := crash.TightLimits(); limits != "" && reason != nil {
		return failure.Advise("that may be because %s", limits)
	}
	return failure.Advise("install libpmix 4.2 or later (Debian: libpmix2, conda: libpmix), or name one with --libpmix")
}

// circumstancesOf adds what depends on the job.
func (n *Node) circumstancesOf(o order, env job.Env) mpilib.Circumstances {
	c := n.circumstances(o.found.program, env)
	c.Size, c.Oversubscribed, c.Networks = o.Layout.Size(), o.here.Oversubscribed, o.Networks
	c.Job, c.PythonFolder = o.Job, n.pythonFolder(o.found.program, n.containerOf(o.app, o.found, env))
	c.Directory = n.Directory()
	if !n.servesMPI() {
		c.Size = 1
	}
	return c
}

// servesMPI is false where tutti stands in for torchrun, under which a rank that uses an MPI is a job by itself.
func (n *Node) servesMPI() bool { return n.Setup.Settings.Torchrun == nil }

func (n *Node) circumstances(program mpilib.Program, env job.Env) mpilib.Circumstances {
	server, noPMIx := n.served()
	libpmix := ""
	if server != nil {
		libpmix = n.libraries.pmix.Path
	}
	return mpilib.Circumstances{
		Library:        program.Library,
		HavePMIx:       server != nil,
		NoLoopback:     errors.Is(noPMIx, mpilib.ErrNoLoopback),
		NoHome:         isHomeless(env),
		NoSingleCopies: proc.ForbidsSingleCopies(),
		OneNode:        n.Setup.Nodes == 1,
		Interfaces:     n.interfaces,
		MayTrim:        n.libraries.bare && !n.Topology.Pretend,
		Site:           mpilib.SiteSettings(program, libpmix, env, finder(n.FirstEnv)),
		Tolerant:       n.Setup.Settings.Tolerant,
		Sharing:        n.Setup.Settings.Topology.Sharing,
		Buffering:      n.Setup.Settings.Buffering,
		TopologyFile:   n.TopologyFile(env),
	}
}

// isHomeless reports whether a rank would find no home directory, neither in env nor through its user's entry.
func isHomeless(env job.Env) bool {
	if env.Has("HOME") {
		return false
	}
	_, err := user.LookupId(strconv.Itoa(os.Geteuid()))
	return err != nil
}

// WithCredentials puts this node's Slingshot credentials in the place of any that came from elsewhere.
func (n *Node) WithCredentials(env job.Env) job.Env { return n.slingshot.withCredentials(env) }

// NearestNIC names a working NIC that is near a local rank's CPUs, if the user wants that, or gives "".
func (n *Node) NearestNIC(seats []job.Seat, local int) string {
	if !n.Setup.Settings.Slingshot.NearestNIC {
		return ""
	}
	return n.slingshot.nearest(seats, local)
}
