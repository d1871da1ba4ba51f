package node

import (
	"slices"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/reexec"
)

// supervisorRecipe is for a script in a pool, whose shell runs below a supervisor. It is no rank, and so gets the
// variables that a command of the user's would have on this node.
func (o order) supervisorRecipe(n *Node) (*Recipe, error) {
	problem := n.check(o.app.Dir, o.app.Argv[0], o.found, false, nil)
	if problem != nil {
		return nil, problem
	}

	rules := n.Setup.Rules
	env := o.inherited.Without(job.Names(rules.PerStep...)).With(o.inherited.Only(job.Names(rules.GPUGrant...)))
	env = env.With(o.app.Env, job.Env{"PWD=" + o.app.Dir}).Without(mpilib.IsIdentity)
	if n.Setup.Settings.Slingshot.Mode != job.SlingshotByHand {
		env = n.WithCredentials(env)
	}

	// Its launches have GPUs of their own, and take this back.
	confined := n.ConfineToGPUs(n.withoutHiddenGPUs(env, o.here), o.here.Seats[0].GPUs)
	if lists := changes(env, confined); len(lists) > 0 {
		env = mpilib.Add(env, lists)
	}

	own := []string{"tutti", reexec.Supervisor, n.Setup.State.Script, n.Directory(), o.found.program.Path}
	return &Recipe{
		Path: reexec.OwnPath, Dir: o.app.Dir, Argv: slices.Concat(own, o.app.Argv), Env: env, Complete: true,
	}, nil
}

// changes returns the entries of one environment that an earlier one lacks.
func changes(before, after job.Env) job.Env {
	return slices.DeleteFunc(slices.Clone(after), func(entry string) bool { return slices.Contains(before, entry) })
}
