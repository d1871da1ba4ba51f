package cli

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"tutti/internal/job"
)

// option is one row of the table.
type option struct {
	// names lists the spellings as the help shows them. Each is accepted with one dash or two. A spelling
	// that only some launchers have is followed by / and their letters: O (Open MPI), 4 (its version 4), H, I and P.
	names string
	// value names the value in the help, and is empty for a switch.
	value string
	help  string
	set   func(p *parser, value string) error
	// takes, if set, says whether the next word is the option's value. Without one, set gets "".
	takes func(p *parser, next string) bool
	// flagOnly options have no variable: TUTTI_VERSION is a likely name in a build script.
	flagOnly bool
	// notInFiles keeps it out of configuration files, and repeats means that each use adds to the earlier ones.
	notInFiles, repeats bool
}

type group struct {
	topic   string
	options []*option
}

var (
	table     []group
	index     map[string]*option
	tableOnce sync.Once
)

// groups cannot be a plain variable, since options that read files refer to the table themselves.
func groups() []group {
	tableOnce.Do(func() {
		table = []group{
			{"programs", programOptions()}, {"variables", variableOptions()}, {"hosts", hostOptions()},
			{"rendezvous", rendezvousOptions()}, {"placement", placementOptions()}, {"output", outputOptions()},
			{"job", jobOptions()}, {"debugging", debuggingOptions()}, {"slingshot", slingshotOptions()},
			{"settings", settingOptions()}, {"migrating", foreignOptions()},
		}
		index = map[string]*option{}
		for _, g := range table {
			for _, o := range g.options {
				for _, spelling := range o.spellings() {
					index[bare(spelling)] = o
				}
			}
		}
	})
	return table
}

func options() []*option {
	var all []*option
	for _, g := range groups() {
		all = append(all, g.options...)
	}
	return all
}

func findOption(name string) *option {
	groups()
	return index[name]
}

func (o *option) spellings() []string {
	words := strings.Fields(o.names)
	for i, word := range words {
		words[i], _, _ = strings.Cut(word, "/")
	}
	return words
}

func allSpellings() (spellings []string) {
	for _, o := range options() {
		spellings = append(spellings, o.spellings()...)
	}
	return spellings
}

// longName is the first spelling of more than one letter, if there is one, without its dashes.
func (o *option) longName() string {
	spellings := o.spellings()
	long := slices.IndexFunc(spellings, func(spelling string) bool { return len(bare(spelling)) > 1 })
	return bare(spellings[max(long, 0)])
}

// takesSecond reports whether another word must follow the first of its value.
func (o *option) takesSecond(first string) bool {
	assigns := o.value == "NAME VALUE" && strings.Contains(first, "=")
	return strings.Contains(o.value, " ") && !assigns
}

func (o *option) dialectsOf(name string) dialect {
	var owners dialect
	for word := range strings.FieldsSeq(o.names) {
		if spelling, letters, _ := strings.Cut(word, "/"); bare(spelling) == name {
			for _, letter := range letters {
				owners |= map[rune]dialect{'O': openMPI, '4': openMPI4, 'H': hydra, 'I': intel, 'P': pals}[letter]
			}
		}
	}
	if owners == 0 {
		return anyDialect
	}
	return owners
}

// variable returns the name under which the environment can set a spelling, or "".
func (o *option) variable(spelling string) string {
	if name := bare(spelling); len(name) > 1 && !o.flagOnly {
		return "TUTTI_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	}
	return ""
}

func toggle(field func(*parser) *bool) func(*parser, string) error {
	return func(p *parser, value string) (err error) {
		*field(p), err = boolean(value)
		return err
	}
}

// negated makes a switch that does the reverse of another.
func negated(set func(*parser, string) error) func(*parser, string) error {
	return func(p *parser, value string) error {
		on, err := boolean(value)
		if err != nil {
			return err
		}
		return set(p, strconv.FormatBool(!on))
	}
}

func opposite(flag string) func(*parser, string) error {
	return negated(func(p *parser, value string) error { return p.give(flag, value) })
}

func disable(capability job.Capability) func(*parser, string) error {
	return func(p *parser, value string) error {
		off, err := boolean(value)
		if p.Command.Settings.Disabled &^= capability; off {
			p.Command.Settings.Disabled |= capability
		}
		return err
	}
}

func programOptions() []*option {
	return []*option{
		{names: "-n -np -c/O", value: "N", help: "start N ranks of this program (default: one for each slot; 0 says so too)",
			set: setCount},
		{names: "-wdir -wd/O -gwdir/I", value: "DIR", help: "run this program in DIR",
			set: func(p *parser, v string) (err error) {
				p.app.Dir, err = workingDirectory(p.Dir, v)
				p.app.RelativeDir = ""
				if !filepath.IsAbs(v) {
					p.app.RelativeDir = v
				}
				if p.flag == "gwdir" {
					p.defaults.Dir, p.defaults.RelativeDir = p.app.Dir, p.app.RelativeDir
				}
				return err
			}},
		{names: "-path", value: "DIRS", help: "look for this program in DIRS first",
			set: func(p *parser, v string) error { p.app.Path = strings.Split(v, ":"); return nil }},
		{names: "-configfile --app/O", value: "FILE", help: "read programs from FILE, one to a line with its flags",
			set: (*parser).configFile, notInFiles: true},
		{names: "-pmi-port/H", help: "serve PMI on a loopback port, as is the default behind a wrapper",
			set: toggle(func(p *parser) *bool { return &p.Command.Settings.PMI.Port })},
		{names: "--pmi-fd", help: "serve PMI on a descriptor also behind a wrapper, for one that changes the network",
			set: toggle(func(p *parser) *bool { return &p.Command.Settings.PMI.FD })},
		{names: "--framework", value: "torch|jax|none",
			help: "set the variables through which that framework's processes meet",
			set: func(p *parser, v string) (err error) {
				p.Command.Settings.Framework, err = choose(v, map[string]job.Framework{
					"torch": job.Torch, "pytorch": job.Torch, "jax": job.JAX, "none": "",
				})
				return err
			}},
		{names: "--pals", help: "write Cray MPICH's launch file also for a program behind a wrapper or in a container",
			set: toggle(func(p *parser) *bool { return &p.Command.Settings.PMI.PALS })},
		{names: "--allow-singletons", help: "let each rank run as an MPI job of its own",
			set: toggle(func(p *parser) *bool { return &p.Command.Settings.AllowSingletons })},
		{names: "--no-mpmd", help: "pass a lone ':' to the program instead of starting another",
			set: toggle(func(p *parser) *bool { return &p.noMPMD })},
	}
}

func setCount(p *parser, value string) error {
	n, err := count(value, 0)
	if p.countFlag != "" && n != p.app.Count && (p.flag == "c") != (p.countFlag == "c") {
		const form = "-c counts ranks, as -n does, and the later one holds, so %d will run; srun's -c is " +
			"--cpus-per-rank here"
		p.warn(form, n)
	}
	p.app.Count, p.countFlag = n, p.flag
	p.allSlots = p.allSlots || n == 0
	return err
}

func jobOptions() []*option {
	return []*option{
		{names: "--timeout", value: "SECONDS", help: "after this time, show where the ranks are and end the job, with status 124",
			set: func(p *parser, v string) (err error) { p.Command.Timeout, err = duration(v); return }},
		{names: "--grace", value: "SECONDS", set: setGrace,
			help: "time for ranks to end after SIGINT, SIGTERM or the time limit, and for their children after a " +
				"success (default 10); if given, also for the survivors of a failure"},
		{names: "--forward-signals", value: "LIST", help: "only pass these signals on, and let the job go on: TERM,WINCH",
			set: setForwardOnly},
		{names: "--keep-going -disable-auto-cleanup/HI -dac/HI --continuous/O --enable-recovery/O " +
			"--no-abort-on-failure/P",
			help: "let the other ranks run on when one fails",
			set:  toggle(func(p *parser) *bool { return &p.Command.KeepGoing })},
		{names: "--max-restarts", value: "N",
			help: "start the whole job again after a rank fails or a node is lost, up to N times",
			set: func(p *parser, v string) (err error) {
				p.Command.Settings.MaxRestarts, err = count(v, 0)
				return err
			}},
		{names: "--with-ft/O", value: "ulfm|mpi|no",
			help: "tell the survivors of each death, and let them go on; needs Open MPI 5",
			set: func(p *parser, v string) (err error) {
				p.Command.Settings.Tolerant, err = choose(v, map[string]bool{"ulfm": true, "mpi": true, "no": false})
				return err
			}},
		{names: "--report", value: "FILE", help: "write the job's outcome there, as JSON",
			set: func(p *parser, v string) error { p.Command.Report = v; return nil }},
		{names: "--pool", value: "ID", help: "wait for a turn in the running pool that has this id, and run there",
			set: checkPool, flagOnly: true, notInFiles: true},
		{names: "--keep-daemons", help: "spare the processes that ranks detach with setsid",
			set: toggle(func(p *parser) *bool { return &p.Command.Settings.KeepDaemons })},
		{names: "-usize/HI", value: "N", help: "the value of MPI_UNIVERSE_SIZE (default: the number of slots)",
			set: func(p *parser, v string) (err error) {
				p.Command.Universe = 0
				if !strings.EqualFold(v, "system") && !strings.EqualFold(v, "infinite") {
					p.Command.Universe, err = count(v, 1)
				}
				return err
			}},
		{names: "--no-trim", help: "let the MPI library look for fabrics and GPUs even on one node that has none",
			set: toggle(func(p *parser) *bool { return &p.Command.Settings.NoTrim })},
		{names: "--no-spawn", help: "refuse MPI_Comm_spawn", set: disable(job.CanSpawn)},
		{names: "--no-connect", help: "refuse Open MPI's MPI_Comm_connect and MPI_Comm_accept", set: disable(job.CanConnect)},
		{names: "--no-name-service", help: "refuse MPI_Publish_name and MPI_Lookup_name", set: disable(job.CanName)},
		{names: "--no-sessions", help: "refuse the groups of Open MPI 5's MPI Sessions", set: disable(job.CanSessions)},
		{names: "--libpmix", value: "FILE|none", help: "the libpmix that serves Open MPI programs",
			set: func(p *parser, v string) (err error) {
				p.Command.Settings.PMI.LibPMIx = v
				if strings.Contains(v, "/") {
					p.Command.Settings.PMI.LibPMIx, err = absolute(p.Dir, v)
				}
				return err
			}},
		{names: "--tmpdir", value: "DIR", help: "where the job's temporary files go (default: TMPDIR)",
			set: func(p *parser, v string) (err error) {
				p.Command.Settings.TempDir, err = absolute(p.Dir, v)
				return err
			}},
	}
}

func settingOptions() []*option {
	return []*option{
		{names: "--no-config", help: "read no file of settings", set: checkNoConfig, notInFiles: true},
		{names: "--dialect", value: "openmpi5|openmpi4|hydra|intel|pals", help: "whose habits apply where launchers differ (default: judged from the flags)",
			set: func(p *parser, v string) (err error) {
				p.dialects.stated, err = choose(v, map[string]dialect{"openmpi5": openMPI5, "openmpi": openMPI5, "openmpi4": openMPI4, "hydra": hydra, "intel": intel, "pals": pals})
				return err
			}},
		{names: "-h --help", value: "[TOPIC]", help: "show the help, on a topic, on a flag, or all of it",
			takes: func(_ *parser, next string) bool { return !strings.HasPrefix(next, "-") },
			set: func(p *parser, topic string) error {
				p.Mode, p.Topic = Help, topic
				return nil
			}, flagOnly: true, notInFiles: true},
		{names: "-V --version -info", help: "show the version",
			set: func(p *parser, _ string) error {
				p.Mode = Version
				return nil
			}, flagOnly: true, notInFiles: true},
	}
}

// checkNoConfig has nothing else to do, since the files are read or skipped before any flag is applied.
func checkNoConfig(p *parser, value string) error {
	skip, err := boolean(value)
	if skip && !p.preview.skipsFiles && (len(p.sections) > 0 || p.inFile) {
		return job.Errorf("it must come before the first program")
	}
	return err
}
