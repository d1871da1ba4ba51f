package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
	"tutti/internal/sys/textfile"
)

// hostForm is where a list of hosts came from. With the dialect, it decides the slots of a bare name.
type hostForm uint8

const (
	commandList hostForm = iota
	ownFile              // -hostfile or -f
	machineFile
	hydraFile
	intelFile
)

type hostSource struct {
	form hostForm
	hostlist.Listing
}

// hostLists holds what has been said of hosts, other than for one program.
type hostLists struct {
	// shared holds the lists for all programs, and fallback one that applies only if there is no other.
	shared   []hostSource
	fallback func() (hostSource, error)
	// unallocated is the fallback of a launch that leaves its allocation out.
	unallocated func() (hostSource, error)
	// defaultSlots is for bare names in a file. Zero stands for the node's cores.
	defaultSlots int
}

// demote makes the last of the shared lists and of more the fallback, and drops the rest.
func (h *hostLists) demote(more []hostSource) {
	all := slices.Concat(h.shared, more)
	if len(all) > 0 {
		h.fallback = func() (hostSource, error) { return all[len(all)-1], nil }
	}
	h.shared = nil
}

// shareTheFirst makes the first program's hosts those of all, as in Hydra, if no others are named.
func (h *hostLists) shareTheFirst(sections []section) {
	if !h.named(sections[1:]) {
		h.shared, sections[0].hosts = sections[0].hosts, nil
	}
}

func hostOptions() []*option {
	return []*option{
		{names: "-H/O -host", value: "LIST", help: "run this program on these hosts, as in n1:4,n[02-16]:8",
			set: func(p *parser, v string) error { return addHostList(&p.app.hosts, v) }},
		{names: "-hosts/HIP -hostlist/HIP -hosts-group/I", value: "LIST", help: "the same, for all programs",
			set: func(p *parser, v string) error { return addHostList(&p.hosts.shared, v) }},
		{names: "-hostfile -machinefile -f/HI -machine/I -machines/HI -machinelist/HI", value: "FILE",
			help: "run on the hosts in FILE",
			set: func(p *parser, v string) error {
				if len(p.sections) == 0 { // before the first program, it is for all
					return addHostFile(&p.hosts.shared, p.flag, v)
				}
				return addHostFile(&p.app.hosts, p.flag, v)
			}},
		{names: "--default-hostfile/O", value: "FILE", help: "the same, unless other hosts are named or allocated", set: defaultHostFile(ownFile)},
		{names: "--launcher -bootstrap/HI", value: "ssh|slurm|flux|local", help: "how to start on other nodes (default: the scheduler inside its allocations, otherwise ssh)",
			set: func(p *parser, v string) error { return setLauncher(&p.Command, v) }},
		{names: "--ssh -launcher-exec/HI -bootstrap-exec/HI", value: "COMMAND", help: "the command to use in place of ssh",
			set: func(p *parser, v string) error { return setRemoteShell(&p.Command.Remote, v) }},
		{names: "--ssh-args -bootstrap-exec-args/HI", value: "ARGS", help: "arguments for ssh, before the host",
			set: func(p *parser, v string) (err error) {
				p.Command.Remote.Named = true
				p.Command.Remote.SSHArgs, err = splitWords(v)
				return err
			}},
		{names: "--fan-out", value: "N", help: "how many agents each agent starts (default 32)",
			set: func(p *parser, v string) (err error) { p.Command.Remote.FanOut, err = count(v, 1); return }},
		{names: "--node-timeout", value: "SECONDS", help: "how long a node may be silent before it counts as lost (default 60)",
			set: setNodeTimeout},
		{names: "--port-range", value: "FIRST-LAST",
			help: "the ports on which tutti listens under a scheduler, and that of --framework (default: any)",
			set: func(p *parser, v string) (err error) {
				p.Command.Remote.Ports, err = job.ParsePorts(v)
				return err
			}},
		{names: "-iface/HI", value: "NAMES", help: "the interfaces or networks for tutti's own connections under a scheduler",
			set: func(p *parser, v string) error {
				p.Command.Remote.Interface = v
				if p.flag == "iface" && !p.Env.Has("MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE") {
					p.variables.setForAll("MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", v) // as Hydra does
				}
				return nil
			}},
	}
}

func setNodeTimeout(p *parser, value string) (err error) {
	remote := &p.Command.Remote
	remote.Timeout, err = duration(value)
	remote.TimeoutStated = true
	if err == nil && remote.Timeout < 100*time.Millisecond {
		return errors.New("it must be at least 0.1 seconds")
	}
	return err
}

func setRemoteShell(remote *job.Remote, command string) (err error) {
	remote.Named = true
	remote.SSH, err = splitWords(command)
	if err == nil && len(remote.SSH) == 0 {
		return errors.New("the command is empty")
	}
	return err
}

func setLauncher(c *job.Command, name string) (err error) {
	c.MethodInherited = false
	c.Method, err = choose(name, map[string]job.Method{
		"ssh": job.SSH, "rsh": job.SSH, "slurm": "slurm", "flux": "flux", "local": job.LocalOnly, "fork": job.LocalOnly,
		"pbs": job.SSH, "pbsdsh": job.SSH, "lsf": job.SSH, "sge": job.SSH,
	})

	switch name := strings.ToLower(name); name {
	case "rsh":
		c.Remote.SSH, c.Remote.Named = []string{name}, true
	case "ssh":
		c.Remote.Named = true
	}
	return err
}

func addHostList(sources *[]hostSource, list string) error {
	listing, err := hostlist.ParseList(list)
	*sources = append(*sources, hostSource{commandList, listing})
	return err
}

func readHostFile(path string, form hostForm) (hostSource, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return hostSource{}, err
	}
	listing, err := hostlist.ParseFile(wording.Show(path), text)
	return hostSource{form, listing}, err
}

func addHostFile(sources *[]hostSource, flag, path string) error {
	form := ownFile
	if strings.HasPrefix(flag, "machine") {
		form = machineFile
	}

	source, err := readHostFile(path, form)
	*sources = append(*sources, source)
	return err
}

// setDefault takes hosts that give way to an allocation.
func (h *hostLists) setDefault(read func() (hostSource, error), allocated bool) {
	if allocated {
		h.unallocated = read
	} else {
		h.fallback = read
	}
}

func defaultHostFile(form hostForm) func(*parser, string) error {
	return func(p *parser, path string) error {
		p.hosts.setDefault(func() (hostSource, error) { return readHostFile(path, form) }, p.Schedulers.IsAllocated(p.Env))
		return nil
	}
}

// resolved gives bare names their slots. Zero stands for the node's cores.
func (s hostSource) resolved(d dialect, defaultSlots int) []job.Host {
	slots := defaultSlots
	switch {
	case s.form == commandList && d != intel, s.form == hydraFile, s.form == machineFile && d == intel, s.form != intelFile && d == hydra:
		slots = 1
	}
	hosts := slices.Clone(s.Hosts)
	for i := range hosts {
		if hosts[i].Bare {
			hosts[i].Slots = slots
		}
	}
	return hosts
}

// union adds up lists of hosts, keeping the order in which they first appear.
type union struct {
	hosts []job.Host
	index map[string]int
}

func (u *union) add(hosts []job.Host) {
	if u.index == nil {
		u.index = map[string]int{}
	}
	for _, host := range hosts {
		i, known := u.index[strings.ToLower(host.Name)]
		if !known {
			u.index[strings.ToLower(host.Name)], u.hosts = len(u.hosts), append(u.hosts, host)
			continue
		}
		first := &u.hosts[i]
		first.Slots, first.Limited, first.Bare = first.Slots+host.Slots, first.Limited && host.Limited, first.Bare && host.Bare
	}
}

func (h *hostLists) gather(sources []hostSource, d dialect) union {
	var u union
	for _, source := range sources {
		u.add(source.resolved(d, h.defaultSlots))
	}
	return u
}

// named reports whether the command line has any list.
func (h *hostLists) named(sections []section) bool {
	return len(h.shared) > 0 || slices.ContainsFunc(sections, func(s section) bool { return len(s.hosts) > 0 })
}

// settle works out the launch's hosts and each program's. A list chooses among a file's hosts, and its
// bare names keep the file's slots.
func (h *hostLists) settle(sections []section, d dialect, rankfile []job.RankLine) ([]job.Host, error) {
	if !h.named(sections) && h.fallback != nil {
		source, err := h.fallback()
		if err != nil {
			return nil, within("the default host file", err)
		}
		h.shared = []hostSource{source}
	}

	shared := h.gather(h.shared, d)
	var all union
	if slices.ContainsFunc(sections, func(s section) bool { return len(s.hosts) == 0 }) {
		all.add(shared.hosts)
	}

	for i := range sections {
		own := h.gather(sections[i].hosts, d).hosts
		for k, host := range own {
			known, listed := shared.index[strings.ToLower(host.Name)]
			if listed && host.Bare {
				own[k] = shared.hosts[known]
			}
			_, added := all.index[strings.ToLower(host.Name)]
			if !listed || !added {
				all.add(own[k : k+1])
			}
		}
		if len(sections) > 1 {
			sections[i].Hosts = own
		}
	}

	if len(all.hosts) == 0 {
		return rankfileHosts(rankfile), nil
	}
	return all.hosts, nil
}

// turns gives the order in which the hosts were listed. It follows settle, and is nil if programs have their own hosts.
func (h *hostLists) turns(sections []section) (turns []job.Turn) {
	sources := h.shared
	for _, s := range sections {
		switch {
		case len(s.hosts) == 0:
		case len(sections) > 1:
			return nil
		default:
			sources = s.hosts
		}
	}

	for _, source := range sources {
		turns = append(turns, source.Turns...)
	}
	return turns
}

// recurs reports whether a host is listed again after another.
func recurs(turns []job.Turn) bool {
	last := map[string]int{}
	for i, turn := range turns {
		name := strings.ToLower(turn.Host)
		if before, seen := last[name]; seen && before != i-1 {
			return true
		}
		last[name] = i
	}
	return false
}

// sequence gives each mention one rank, whatever its slots, and so a host that is named once one slot.
func sequence(turns []job.Turn, hosts []job.Host) []job.Turn {
	for i := range turns {
		turns[i].Ranks = 1
	}
	for i := range hosts {
		if hosts[i].Bare {
			hosts[i].Slots, hosts[i].Bare = 1, false
		}
	}
	return turns
}

func rankfileHosts(lines []job.RankLine) []job.Host {
	var all union
	for _, line := range lines {
		if line.Host == "" {
			return nil // it counts within the allocation
		}
		all.add([]job.Host{{Name: line.Host, Bare: true}})
	}
	return all.hosts
}

func slingshotOptions() []*option {
	return []*option{
		{names: "--slingshot", value: "checked|unchecked|manual", help: "check the nodes' credentials (the default), use them unchecked, or pass on your own SLINGSHOT_* variables",
			set: func(p *parser, v string) (err error) {
				p.Command.Settings.Slingshot.Mode, err = choose(v, map[string]job.SlingshotMode{
					"checked": job.SlingshotChecked, "unchecked": job.SlingshotUnchecked, "manual": job.SlingshotByHand,
				})
				return err
			}},
		{names: "--job-vni", help: "use the allocation's VNI, so that two launches in it can connect",
			set: toggle(func(p *parser) *bool { return &p.Command.Settings.Slingshot.JobVNI })},
		{names: "--nearest-nic", help: "set FI_CXI_DEVICE_NAME to each rank's nearest NIC; Open MPI needs no such help",
			set: toggle(func(p *parser) *bool { return &p.Command.Settings.Slingshot.NearestNIC })},
	}
}
