package launcher

import (
	"fmt"
	"strings"

	"tutti/internal/fabric"
	"tutti/internal/job"
)

// checkSlingshot stops a job whose ranks could not talk, or keeps it off the fabric if it needs none.
func (l *launcher) checkSlingshot(spec job.Spec, plan *job.Plan) error {
	settings, f := l.command.Settings, fabric.Fabric{Hosts: l.cluster.Names(), States: l.intake.slingshot}
	if settings.Slingshot != job.SlingshotChecked || l.cluster.Described || len(f.States) == 0 && !settings.JobVNI {
		return nil
	}
	l.warn(f.Faults()...)
	if err := f.Disagreement(settings.JobVNI); err != nil {
		return err
	}
	unserved := strings.Join(f.Unserved(), "; ")
	provider, chosen := spec.Env.With(spec.Apps[0].Env).Lookup("FI_PROVIDER")
	wanted := strings.Contains(provider, "cxi") != strings.HasPrefix(provider, "^")
	switch {
	case unserved == "" || chosen && !wanted:
	case len(plan.Nodes) == 1 && !chosen:
		l.added = append(l.added, "FI_PROVIDER=^cxi")
		l.warn(fmt.Sprintf("%s, so this one-node job stays off that network (FI_PROVIDER=^cxi); %s", unserved, fabric.NoServiceFix))
	case len(plan.Nodes) > 1 && l.intake.usesMPI:
		return job.Errorf("%s", unserved).Advise("run inside Slurm or ask for tutti-vnid; FI_PROVIDER=tcp uses the slow network, and --slingshot unchecked tries anyway")
	default:
		l.warn(unserved + "; MPI over it will fail unless the job runs inside Slurm or the nodes run tutti-vnid")
	}
	return nil
}
