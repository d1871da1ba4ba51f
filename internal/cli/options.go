package cli

import (
	"slices"
	"strings"
	"sync"

	"tutti/internal/job"
)

// option is one row of the table.
type option struct {
	// names lists the spellings as the help shows them. Each is accepted with one dash or two.
	names string
	// value names the value in the help, and is empty for a switch.
	value string
	help  string
	set   func(p *parser, value string) error
	// flagOnly options have no variable: TUTTI_VERSION is a likely name in a build script.
	flagOnly bool
}

type group struct {
	title   string
	options []*option
}

var groups = sync.OnceValue(func() []group {
	return []group{{"Programs", programOptions()}, {"Hosts", hostOptions()}, {"Placement", placementOptions()}, {"The job", jobOptions()}}
})

func programOptions() []*option {
	return []*option{
		{names: "-n -np", value: "N", help: "start N ranks of this program (default, or 0: one for each slot)",
			set: func(p *parser, v string) (err error) { p.app.Count, err = count(v, 0); return }},
		{names: "-wdir", value: "DIR", help: "run this program in DIR",
			set: func(p *parser, v string) (err error) { p.app.Dir, err = p.absolute(v); return }},
		{names: "-x", value: "NAME[=VALUE]", help: "set a variable for this program and the later ones", set: (*parser).export},
		{names: "--no-mpmd", help: "pass a lone ':' to the program instead of starting another",
			set: toggle(func(p *parser) *bool { return &p.noMPMD })},
	}
}

func placementOptions() []*option {
	return []*option{
		{names: "--bind-to", value: "none", help: "leave the ranks unbound",
			set: func(p *parser, v string) (err error) {
				p.Command.Spec.Policy.Unbound, err = choose(v, map[string]bool{"none": true})
				return
			}},
		{names: "--oversubscribe", help: "allow more ranks than cores without a warning",
			set: toggle(func(p *parser) *bool { return &p.Command.Spec.Policy.Oversubscribe })},
		{names: "--topology", value: "X", help: "plan for an hwloc XML file or synthetic description; ranks are told that locality and are not bound",
			set: func(p *parser, v string) (err error) { p.Command.Settings.Machine, err = readMachine(v); return }},
		{names: "--share-topology", value: "auto|env|off", help: "hand ranks the topology as their MPI prefers, through HWLOC_XMLFILE as well, or not at all",
			set: func(p *parser, v string) (err error) {
				p.Command.Settings.Sharing, err = choose(v, map[string]job.Sharing{"auto": job.ShareAuto, "env": job.ShareEnv, "off": job.ShareOff})
				return
			}},
	}
}

func jobOptions() []*option {
	return []*option{
		{names: "--grace", value: "SECONDS", help: "time for ranks to end after SIGINT or SIGTERM (default 10)",
			set: func(p *parser, v string) (err error) { p.Command.Grace, err = duration(v); return }},
		{names: "--keep-daemons", help: "spare the processes that ranks detach with setsid",
			set: toggle(func(p *parser) *bool { return &p.Command.Settings.KeepDaemons })},
		{names: "--libpmix", value: "FILE|none", help: "the libpmix that serves Open MPI programs",
			set: func(p *parser, v string) (err error) {
				if p.Command.Settings.LibPMIx = v; strings.Contains(v, "/") {
					p.Command.Settings.LibPMIx, err = p.absolute(v)
				}
				return
			}},
		{names: "-h --help", help: "show this help", set: mode(Help), flagOnly: true},
		{names: "-V --version", help: "show the version", set: mode(Version), flagOnly: true},
	}
}

func options() []*option {
	var all []*option
	for _, g := range groups() {
		all = append(all, g.options...)
	}
	return all
}

func findOption(name string) *option {
	for _, o := range options() {
		if slices.ContainsFunc(o.spellings(), func(spelling string) bool { return bare(spelling) == name }) {
			return o
		}
	}
	return nil
}

func (o *option) spellings() []string { return strings.Fields(o.names) }

// variables returns the names under which the environment can set the option.
func (o *option) variables() []string {
	var names []string
	for _, spelling := range o.spellings() {
		if name := bare(spelling); len(name) > 1 && !o.flagOnly {
			names = append(names, "TUTTI_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
		}
	}
	return names
}

func toggle(field func(*parser) *bool) func(*parser, string) error {
	return func(p *parser, value string) (err error) {
		*field(p), err = boolean(value)
		return err
	}
}

func mode(m Mode) func(*parser, string) error {
	return func(p *parser, _ string) error {
		p.Mode = m
		return nil
	}
}
