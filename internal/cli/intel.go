package cli

import (
	"cmp"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// These patterns hold the forms that Intel's launcher takes and tutti does not follow.
const (
	numberList    = `\d+(-\d+)?(,\d+(-\d+)?)*`
	pinOrders     = `range|scatter|compact|spread|bunch|uniform`
	pinSizes      = `\d+|fine|core|cache[1-3]?|sock(et)?|half|mid|third|quar?ter|octavo`
	pinSteps      = `(grain|shift|(pre|post)?offset)=(` + pinSizes + `)`
	processorSets = `(all|allcores|allsocks)?([:,]?(map=(bunch|scatter|spread)|` + pinSteps + `))*`
	bindingItems  = `cell=(unit|core)|(order|map)=(` + pinOrders + `)|map=(` + numberList + `|\[[\da-fx,]+\])|` +
		pinSteps
)

// pinning is the fate of a variable that settle reads. Its value is checked at once, also where a flag will win.
func pinning(read func(*placement, string) error) fate {
	check := func(_ *parser, value string) error { return read(unusedPlacement(), value) }
	return fate{kind: isObeyed, note: "binding, unless a flag says otherwise", obey: check, pins: true}
}

// unusedPlacement takes a value that is only being checked.
func unusedPlacement() *placement {
	return &placement{policy: new(job.Policy), warn: func(string, ...any) {}}
}

func checkPin(_ *placement, value string) error {
	_, err := boolean(switchWord(value))
	return err
}

func checkDomain(p *placement, domain string) error {
	return p.pinToDomain(strings.ToLower(domain), nil)
}

func (p *placement) exclude(list string) (err error) {
	p.policy.Excluded, err = topo.ParseSet(list)
	return err
}

func (p *placement) intelBinding(value string) (err error) {
	for item := range strings.SplitSeq(value, ";") {
		item = strings.TrimSpace(item)
		switch key, setting, _ := strings.Cut(strings.ToLower(item), "="); {
		case item == "":
		case key == "domain":
			p.pinDomain = setting
			err = checkDomain(unusedPlacement(), setting)
		case key == "none" || key == "pin" && isOff(setting):
			p.policy.Bind, p.fromFiles = job.Binding{Kind: job.BindNone}, false
		case key == "pin":
			err = checkPin(p, cmp.Or(setting, "1"))
		case matches(bindingItems, item):
			p.warn("-binding %s has no effect in tutti", item)
		default:
			err = job.Errorf("unknown value %q", item).Advise("use domain=SIZE or pin=off, or --bind-to")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isOff(value string) bool {
	on, err := boolean(switchWord(value))
	return err == nil && !on
}

// settle obeys Intel's pinning variables, which its library leaves to the launcher. Flags win over them.
func (p *placement) settle(env job.Env) error {
	policy := p.policy
	if p.wantsRankfile && len(policy.Rankfile) == 0 {
		return job.Errorf("--map-by rankfile names no file").Advise("write --map-by rankfile:file=FILE")
	}

	policy.Ordered = policy.Ordered && len(policy.CPUSet) > 0
	excluded := env.Get("I_MPI_PIN_PROCESSOR_EXCLUDE_LIST")
	if excluded != "" && !isOff(env.Get("I_MPI_PIN")) {
		err := p.exclude(excluded)
		if err != nil {
			return within("I_MPI_PIN_PROCESSOR_EXCLUDE_LIST", err)
		}
	}

	pins := isOff(env.Get("I_MPI_PIN")) ||
		p.pinDomain+env.Get("I_MPI_PIN_DOMAIN")+env.Get("I_MPI_PIN_PROCESSOR_LIST") != ""
	if pins && p.fromFiles {
		policy.Bind, policy.Share, policy.Map.PE = job.Binding{}, job.Share{}, 0
		if policy.Map.Kind == job.ByObject {
			policy.Map = job.Mapping{NoLocal: policy.Map.NoLocal}
		}
	}
	if policy.Bind.Kind != 0 || policy.Map.Kind == job.ByObject || policy.Map.PE > 0 || policy.Share.Size > 0 {
		return nil
	}
	domain := cmp.Or(p.pinDomain, env.Get("I_MPI_PIN_DOMAIN"))
	switch list := env.Get("I_MPI_PIN_PROCESSOR_LIST"); {
	case isOff(env.Get("I_MPI_PIN")):
		policy.Bind.Kind = job.BindNone
	case domain != "":
		return within("I_MPI_PIN_DOMAIN", p.pinToDomain(strings.ToLower(domain), env))
	case list != "":
		return within("I_MPI_PIN_PROCESSOR_LIST", p.pinToProcessors(list))
	}
	return nil
}

func (p *placement) pinToProcessors(list string) error {
	if matches(processorSets, list) {
		return p.pinToProcessorSet(strings.ToLower(list))
	}
	if !isNumber(list[:1]) {
		return job.Errorf("unknown value %q", list).Advise("list the CPUs, as in 0-3,8")
	}

	cpus, err := orderedList(list)
	bind := &p.policy.Bind
	for _, cpu := range cpus {
		bind.Kind, bind.Lists = job.BindLists, append(bind.Lists, topo.SetOf(cpu))
	}
	return err
}

// pinToProcessorSet gives each rank one core, thread or package.
func (p *placement) pinToProcessorSet(value string) error {
	set, order, _ := strings.Cut(value, ":")
	if !strings.HasPrefix(set, "all") {
		set, order = "allcores", strings.TrimPrefix(value, ":")
	}
	object := cmp.Or(map[string]string{"all": "hwthread", "allsocks": "package"}[set], "core")

	switch order {
	case "", "map=spread":
	case "map=bunch", "map=scatter":
		p.policy.Map.Kind, p.policy.Map.Level = job.ByObject, topo.Package
		p.policy.Alternate = order == "map=scatter"
	default:
		p.warn("the order %s of I_MPI_PIN_PROCESSOR_LIST has no effect in tutti; use --map-by", order)
	}
	return p.bindTo(object + ":overload-allowed")
}

func (p *placement) pinToDomain(domain string, env job.Env) (err error) {
	policy := p.policy
	if masks, listed := strings.CutPrefix(domain, "["); listed {
		policy.Bind.Kind = job.BindLists
		policy.Bind.Lists, err = cpuLists(strings.Split(strings.TrimSuffix(masks, "]"), ","), parseMask)
		return err
	}
	size, layout, _ := strings.Cut(domain, ":")
	switch layout {
	case "", "compact":
	case "platform", "scatter":
		p.warn("the layout %s of I_MPI_PIN_DOMAIN has no effect in tutti", layout)
	default:
		return UnknownValue(layout, []string{"compact", "platform", "scatter"})
	}
	if size == "omp" {
		size, _, _ = strings.Cut(env.Get("OMP_NUM_THREADS"), ",")
		if !isNumber(size) {
			return nil
		}
	}
	if isNumber(size) {
		return p.share(size, job.Share{Threads: true, Wish: true, Source: "I_MPI_PIN_DOMAIN"})
	}
	object, err := choose(size, map[string]string{
		"auto": "", "omp": "", "node": "none", "core": "core", "socket": "package", "sock": "package", "numa": "numa",
		"cache1": "l1cache", "cache2": "l2cache", "cache3": "l3cache", "cache": "l3cache",
	})
	if err != nil {
		return err
	}
	return p.bindTo(object + ":overload-allowed")
}

// followIntel settles the flags that mean more, or less, to Intel's launcher than to the others.
func followIntel(p *parser) {
	for i := range p.sections {
		if p.sections[i].Dir == "" {
			p.sections[i].Dir, p.sections[i].RelativeDir = p.sections[0].Dir, p.sections[0].RelativeDir
		}
	}

	if p.Command.IgnoresAllocation {
		p.Command.IgnoresAllocation = false
		p.warn("-rmk has no effect, as under Intel's launcher; --launcher local leaves the allocation out")
	}

	isMachineFile := func(source hostSource) bool { return source.form == machineFile }
	if p.placement.perNode > 0 && slices.ContainsFunc(p.hosts.shared, isMachineFile) {
		p.placement.perNode = 0
		p.warn("-ppn has no effect beside -machinefile, as under Intel's launcher; name the file with -f")
	}

	for i, source := range p.hosts.shared {
		if source.form == ownFile && len(p.sections) > 1 { // it then takes a bare line for one slot
			p.hosts.shared[i].form = machineFile
		}
	}
}
