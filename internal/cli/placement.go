package cli

import (
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// placement builds a job's policy from the flags of several launchers, which overlap and come in any order.
type placement struct {
	policy *job.Policy
	// show is set by the qualifiers that ask to see the bindings.
	show        *bool
	warn        func(format string, args ...any)
	useHostFile func(path string) error

	// perNode is a count for each node that stands beside the mapping.
	perNode int
	// wantsRankfile means that the mapping is by one, which may be named before or after.
	wantsRankfile bool
	// pinDomain is the domain of -binding, which wins over I_MPI_PIN_DOMAIN.
	pinDomain string
	// fromFiles means that only files have mapped or bound ranks so far, so that Intel's variables win.
	fromFiles bool
}

// placing makes an option of a method that needs nothing but the placement.
func placing(set func(*placement, string) error) func(*parser, string) error {
	return func(p *parser, value string) error { return set(&p.placement, value) }
}

// standsFor makes a switch that gives another flag a value. Turned off, it takes back what that value sets.
func standsFor(flag, value string) func(*parser, string) error {
	return func(p *parser, word string) error {
		on, err := boolean(word)
		switch {
		case err != nil:
			return err
		case on:
			return p.give(flag, value)
		}

		alone := newParser(p.Input)
		err = alone.give(flag, value)
		p.placement.withdraw(alone.Command.Spec.Policy)
		p.record.drop(func(e recorded) bool { return e.option == findOption(flag) && e.Value == value })
		return err
	}
}

func (p *placement) withdraw(set job.Policy) {
	m, b := &p.policy.Map, &p.policy.Bind
	if m.Kind == set.Map.Kind && m.Level == set.Map.Level && m.Per == set.Map.Per {
		m.Kind, m.Level, m.Per = 0, 0, 0
	}
	if b.Kind == set.Bind.Kind && b.Level == set.Bind.Level {
		b.Kind, b.Level = 0, 0
	}
	if p.perNode == set.Map.Per {
		p.perNode = 0
	}
	p.policy.Strict = p.policy.Strict && !set.Strict
}

func placementOptions() []*option {
	return append([]*option{
		{names: "-N/O -npernode/O", value: "N", help: "start N ranks on each node", set: perObject("node")},
		{names: "-ppn/HIP -perhost/HI -grr/I", value: "N",
			help: "the same, going round the nodes again if -n asks for more",
			set:  placing((*placement).perHost)},
		{names: "-pernode/O", help: "start one rank on each node", set: standsFor("N", "1")},
		{names: "-npersocket/O", value: "N", help: "start N ranks on each package", set: perObject("package")},
		{names: "--cpus-per-rank", value: "N", help: "give each rank a share of N cores",
			set: func(p *parser, v string) error {
				return p.placement.share(v, job.Share{Source: "--cpus-per-rank"})
			}},
		{names: "--gpus-per-rank -gpus-per-proc/H", value: "N",
			help: "give each rank N GPUs, and the cores nearest to them",
			set:  placing((*placement).gpusPerRank)},
		{names: "--mem-per-rank", value: "SIZE",
			help: "put no more ranks on a node than its memory holds at SIZE each, such as 512M or 1.5G",
			set: func(p *parser, v string) (err error) {
				p.placement.policy.MemoryPerRank, err = size(v)
				return err
			}},
		{names: "--exclusive/P", help: "in a pool, take whole nodes, and share them with no other job",
			set: toggle(func(p *parser) *bool { return &p.placement.policy.Exclusive })},
		{names: "--map-by --mapby/O", value: "WHAT", set: placing((*placement).mapBy),
			help: "deal ranks over slot, node, an object (package, numa, l3cache, l2cache, l1cache, core, " +
				"hwthread), ppr:N:OBJECT, " +
				"pe-list=CORES or seq (the lines of the host file), with :PE=N, :SPAN, :HWTCPUS, :ORDERED, " +
				":NOLOCAL or :OVERSUBSCRIBE"},
		{names: "--rank-by/O --rankby/O", value: "slot|node|fill|span", help: "the order in which ranks are numbered",
			set: placing((*placement).rankBy)},
		{names: "--bind-to --bindto/O", value: "WHAT", set: placing((*placement).bindTo),
			help: "bind ranks to none, an object, OBJECT:N, cpu-list:ordered or user:0+1,2+3, with :overload-allowed"},
		{names: "--cpu-set/O --cpu-list/O", value: "CORES", help: "use only these cores, in logical numbers such as 0-3,8",
			set: func(p *parser, v string) (err error) {
				p.placement.policy.CPUSet, err = orderedList(v)
				return err
			}},
		{names: "--rankfile/O -rf/4", value: "FILE", help: "place each rank as FILE says",
			set: placing((*placement).rankfile)},
		{names: "--membind", value: "local|interleave|none", help: "take each rank's memory from its own NUMA domains; bind:N and interleave:N name others",
			set: placing((*placement).membind)},
		{names: "--use-hwthread-cpus/O", help: "count hardware threads as cores",
			set: toggle(func(p *parser) *bool { return &p.placement.policy.Threads })},
		{names: "--oversubscribe/O", help: "allow more ranks than slots, and more than cores without a warning",
			set: toggle(func(p *parser) *bool { return &p.placement.policy.Oversubscribe })},
		{names: "--dry-run --do-not-launch/O", help: "draw the plan and start nothing", set: toggle(func(p *parser) *bool { return &p.Command.DryRun })},
		{names: "--json", help: "with --dry-run or doctor, print JSON", set: toggle(func(p *parser) *bool { return &p.Command.JSON })},
		{names: "--report-bindings/O --display-map/O -print-rank-map/I", help: "draw the plan on stderr, and run",
			set: toggle(func(p *parser) *bool { return &p.Command.ShowBindings })},
		{names: "--topology", value: "X", help: "plan for an hwloc XML file or synthetic description; ranks are told that locality and are not bound",
			set: func(p *parser, v string) (err error) {
				p.Command.Settings.Topology.Machine, err = readMachine(v)
				return
			}},
		{names: "--share-topology", value: "auto|env|off", help: "hand ranks the topology as their MPI prefers, through HWLOC_XMLFILE as well, or not at all",
			set: func(p *parser, v string) (err error) {
				modes := map[string]job.Sharing{"auto": job.ShareAuto, "env": job.ShareEnv, "off": job.ShareOff}
				p.Command.Settings.Topology.Sharing, err = choose(v, modes)
				return err
			}},
	}, placementAliases()...)
}

// placementAliases are older and other launchers' ways to say the same.
func placementAliases() []*option {
	return []*option{
		{names: "--cpus-per-proc/O", value: "N", help: "as :PE=N", set: func(p *parser, v string) (err error) {
			p.placement.policy.Map.PE, err = count(v, 1)
			p.placement.fromFiles = false
			return err
		}},
		{names: "--depth/P", value: "N", help: "give each rank N CPUs", set: placing((*placement).depth)},
		{names: "-d", value: "[N]", help: "as --depth when a number follows; otherwise Open MPI's debug flag, which is ignored",
			takes: func(_ *parser, next string) bool { return isNumber(next) },
			set: func(p *parser, v string) error {
				if v == "" {
					return findOption("debug-daemons").set(p, v)
				}
				return p.placement.depth(v)
			}},
		{names: "--cpu-bind/P", value: "WHAT",
			help: "depth, none, core, thread, numa, socket, list:0-3:4-7 or mask:0xf:0xf0",
			set:  placing((*placement).cpuBind)},
		{names: "--gpu-bind/P", value: "none|closest|list:GPUS",
			help: "none shows each rank all of its node's GPUs, whatever the Slurm job binds; closest is " +
				"--gpus-per-rank 1; list:0:1,2 names those of each rank of a node, and 0.1 is a tile of an Intel card",
			set: bindGPUs},
		{names: "--shared/P", help: "the reverse of --exclusive", set: opposite("exclusive"), flagOnly: true},
		{names: "--mem-bind/P", value: "local|none", help: "as --membind", set: placing((*placement).membind)},
		{names: "-binding/I", value: "domain=SIZE", help: "as I_MPI_PIN_DOMAIN=SIZE",
			set: placing((*placement).intelBinding)},
		{names: "--display/O", value: "map|bindings", help: "as --report-bindings", set: func(p *parser, v string) error {
			for item := range strings.SplitSeq(v, ",") {
				if item = strings.ToLower(item); strings.HasPrefix(item, "map") || strings.HasPrefix(item, "bind") {
					p.Command.ShowBindings = true
				} else {
					p.warn("--display %s has no effect in tutti", wording.Show(item))
				}
			}
			return nil
		}},
		{names: "--bynode/4 -rr/I", help: "as --map-by node", set: standsFor("map-by", "node")},
		{names: "--byslot/4", help: "as --map-by slot", set: standsFor("map-by", "slot")},
		{names: "--bycore/4", help: "as --map-by core", set: standsFor("map-by", "core")},
		{names: "--bysocket/4", help: "as --map-by package", set: standsFor("map-by", "package")},
		{names: "--bind-to-core/4", help: "as --bind-to core", set: standsFor("bind-to", "core")},
		{names: "--bind-to-socket/4", help: "as --bind-to package", set: standsFor("bind-to", "package")},
		{names: "--bind-to-none/4", help: "as --bind-to none", set: standsFor("bind-to", "none")},
		{names: "--nolocal/OI -skip-launch-node/H", help: "start no rank on this machine",
			set: toggle(func(p *parser) *bool { return &p.placement.policy.Map.NoLocal })},
		{names: "--nooversubscribe/O", help: "refuse more ranks than slots",
			set: standsFor("map-by", ":nooversubscribe")},
	}
}

func isNumber(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }

func perObject(object string) func(*parser, string) error {
	return func(p *parser, n string) error { return p.placement.perObject(object, n) }
}

func (p *placement) perObject(object, value string) error {
	n, err := count(value, 1)
	if err != nil {
		return err
	}

	m := p.policy.Map
	if object == "node" && m.Kind == job.ByObject && m.Per == 0 {
		p.perNode = n
		return nil
	}
	return p.mapBy("ppr:" + value + ":" + object)
}

func (p *placement) perHost(value string) (err error) {
	if strings.EqualFold(value, "all") || strings.EqualFold(value, "allcores") { // Intel's words for the default
		p.perNode = 0
		return nil
	}

	p.policy.Wrap = true
	p.perNode, err = count(value, 1)
	return err
}

func (p *placement) share(value string, share job.Share) (err error) {
	share.Size, err = count(value, 1)
	p.policy.Share, p.fromFiles = share, false
	return err
}

func (p *placement) depth(value string) error {
	return p.share(value, job.Share{Source: "--depth", Wish: true})
}

func (p *placement) gpusPerRank(value string) (err error) {
	p.policy.GPUsPerRank, err = count(value, 0)
	p.policy.AllGPUs, p.policy.GPULists = p.policy.GPUsPerRank == 0, nil
	return err
}
