package launcher

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tutti/internal/cxi"
	"tutti/internal/hostlist"
	"tutti/internal/job"
)

const noServiceFix = "the administrator can set Slurm's SwitchParameters=single_node_vni=all, or run tutti-vnid"

// fabric is what the nodes have said of Slingshot. Those with no NIC and no credentials say nothing.
type fabric struct {
	hosts  []string
	states map[int]cxi.State
}

// byHost lists what is said of each node, with like nodes folded. Nodes of which "" is said are left out.
func (f fabric) byHost(say func(cxi.State) string) []string {
	hosts := map[string][]string{}
	for node, name := range f.hosts {
		if text := say(f.states[node]); text != "" {
			hosts[text] = append(hosts[text], name)
		}
	}
	var parts []string
	for _, text := range slices.Sorted(maps.Keys(hosts)) {
		parts = append(parts, fmt.Sprintf("%.100s: %s", hostlist.Fold(hosts[text]), text))
	}
	return parts[:min(len(parts), 8)]
}

// faults lists the NICs that libfabric will leave out.
func (f fabric) faults() []string {
	return f.byHost(func(s cxi.State) string {
		var faults []string
		for _, nic := range s.NICs {
			if nic.LinkDown {
				faults = append(faults, "the link of "+nic.Name+" is down")
			} else if nic.NoRetryHandler {
				faults = append(faults, fmt.Sprintf("%s has no retry handler (start cxi_rh@%[1]s)", nic.Name))
			}
		}
		return strings.Join(faults, ", ")
	})
}

// disagreement returns an error unless all nodes that have credentials, or need them, would be on one VNI.
func (f fabric) disagreement(jobVNI bool) error {
	granted := len(f.byHost(func(s cxi.State) string { return s.Credentials.VNIs + s.Credentials.Devices + s.Credentials.Services })) > 0
	broken := false
	values := f.byHost(func(s cxi.State) string {
		switch c := s.Credentials; {
		case c.Complete():
			return "VNI " + c.VNI()
		case c != cxi.Credentials{}:
			broken = true
			return "only " + strings.Join(c.Variables(), " ")
		case granted:
			return strings.TrimSuffix("none, "+s.Trouble, ", ")
		case len(s.NICs) > 0 && s.NICs[0].Fallback != 0:
			return fmt.Sprintf("VNI %d", s.NICs[0].Fallback)
		}
		return ""
	})
	if len(values) > 1 || broken {
		return job.Errorf("the nodes' Slingshot credentials do not match (%s)", strings.Join(values, "; ")).
			Advise("tell the administrator; --slingshot unchecked starts the job all the same")
	}
	if lacking := f.byHost(func(s cxi.State) string {
		return map[bool]string{true: "SLINGSHOT_VNIS=" + s.Credentials.VNIs}[!strings.Contains(s.Credentials.VNIs, ",")]
	}); jobVNI && len(lacking) > 0 {
		return job.Errorf("--job-vni: the job has no VNI of its own (%s)", lacking[0]).Advise("submit it with --network=job_vni, if the site allows that")
	}
	return nil
}

// unserved lists the nodes on which some NIC has no service for this user.
func (f fabric) unserved() []string {
	return f.byHost(func(s cxi.State) string {
		if s.Credentials.Complete() || !slices.ContainsFunc(s.NICs, func(nic cxi.NIC) bool { return nic.Fallback == 0 }) {
			return ""
		}
		return strings.TrimSuffix("no enabled Slingshot service admits you, "+s.Trouble, ", ")
	})
}

// checkSlingshot stops a job whose ranks could not talk, or keeps it off the fabric if it needs none.
func (l *launcher) checkSlingshot(spec job.Spec, plan *job.Plan) error {
	settings, f := l.command.Settings, fabric{l.cluster.names(), l.intake.slingshot}
	if settings.Slingshot != job.SlingshotChecked || l.cluster.described || len(f.states) == 0 && !settings.JobVNI {
		return nil
	}
	l.warn(f.faults()...)
	if err := f.disagreement(settings.JobVNI); err != nil {
		return err
	}
	unserved := strings.Join(f.unserved(), "; ")
	provider, chosen := spec.Env.With(spec.Apps[0].Env).Lookup("FI_PROVIDER")
	wanted := strings.Contains(provider, "cxi") != strings.HasPrefix(provider, "^")
	switch {
	case unserved == "" || chosen && !wanted:
	case len(plan.Nodes) == 1 && !chosen:
		l.added = append(l.added, "FI_PROVIDER=^cxi")
		l.warn(fmt.Sprintf("%s, so this one-node job stays off that network (FI_PROVIDER=^cxi); %s", unserved, noServiceFix))
	case len(plan.Nodes) > 1 && l.intake.usesMPI:
		return job.Errorf("%s", unserved).Advise("run inside Slurm or ask for tutti-vnid; FI_PROVIDER=tcp uses the slow network, and --slingshot unchecked tries anyway")
	default:
		l.warn(unserved + "; MPI over it will fail unless the job runs inside Slurm or the nodes run tutti-vnid")
	}
	return nil
}
