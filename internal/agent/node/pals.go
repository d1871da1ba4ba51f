package node

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"tutti/internal/hw/cxi"
	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/runtimes/pals"
	"tutti/internal/runtimes/pals/ports"
	"tutti/internal/tree/wire"
)

// PALS is the node's part in starting Cray MPICH, for the first job only.
type PALS struct {
	node  *Node
	Ports ports.Claims
	// variables are set before the first rank starts, if there is a launch file.
	variables job.Env
}

// Programs describes those of the command line, or those of the scheduler's tasks if there are any.
func (p *PALS) Programs(tasks []job.Spec) (programs []pals.Program) {
	defer p.node.config.Step("reading the job's programs")()
	add := func(app int, name string, found search) {
		if found.err != nil {
			return
		}
		library := found.program.Library
		spawns := library == mpilib.CrayMPICH && found.program.CallsSpawn()
		programs = append(programs, pals.Program{App: app, Name: name, Library: library, Spawns: spawns})
	}

	if len(tasks) == 0 {
		for i, app := range p.node.Setup.Spec.Apps {
			add(i, app.Argv[0], p.node.first[i])
		}
	}

	type command struct{ name, dir string }
	seen := map[command]bool{}
	for _, spec := range tasks {
		app := spec.Apps[0]
		own := command{app.Argv[0], cmp.Or(app.Dir, spec.Dir)}
		if !seen[own] {
			add(0, own.name, p.node.search(spec, app))
		}
		seen[own] = true
	}
	return programs
}

// begin writes a job's launch file, if it has one, and gives up the ports that it will not use here.
func (p *PALS) begin(launch *wire.Launch, here job.NodePlan) error {
	n := p.node
	if launch.PALS == nil {
		return nil
	}
	if len(here.Seats) == 0 {
		p.Ports.Claim(nil)
		return nil
	}
	p.Ports.Claim(launch.PALS.Ports)

	env := n.FirstEnv
	if n.Setup.Settings.Slingshot.Mode != job.SlingshotByHand {
		env = n.WithCredentials(env)
	}

	spool := filepath.Join(n.Directory(), "pals")
	err := p.write(launch, env, spool)
	if err != nil {
		failure := job.AsFailure(err)
		failure.Message = "cannot write Cray MPICH's launch file on " + n.Setup.Host + ": " + failure.Message
		failure.Cause, failure.Host = job.CauseStart, n.Setup.Host
		return failure
	}

	vni, _, _ := strings.Cut(cxi.ReadCredentials(env.Get).VNIs, ",")
	pids := pals.PIDVariables(ports.ClaimPIDs(vni, len(here.Seats)))
	p.variables = append(launch.PALS.NodeVariables(launch.Layout, n.Setup.Node, spool), pids...)
	return nil
}

func (p *PALS) write(launch *wire.Launch, env job.Env, spool string) error {
	defer p.node.config.Step("writing the launch file")()
	file, err := launch.PALS.File(launch.Spec.Apps, launch.Layout, env)
	if err != nil {
		return err
	}
	err = os.Mkdir(spool, 0o700)
	if err != nil {
		return err
	}
	return os.WriteFile(pals.FileIn(spool), file, 0o600)
}

// Variables gives those of a rank that has env so far, or nil if its job has no launch file.
func (p *PALS) Variables(id job.ID, env job.Env, rank mpilib.Identity) job.Env {
	if id != job.First || p.variables == nil {
		return nil
	}
	return pals.RankVariables(p.variables, env, rank)
}
