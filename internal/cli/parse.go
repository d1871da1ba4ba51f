// Package cli turns a command line, its files and the environment into a job.Command.
// It reads the union of other launchers' dialects. One table of options drives the parser and the help.
package cli

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"tutti/internal/cli/config"
	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/wording"
	"tutti/internal/sched"
)

// Mode is what an invocation asks for.
type Mode uint8

// The modes.
const (
	Run Mode = iota
	Help
	Version
)

// Invocation is a parsed command line.
type Invocation struct {
	Mode Mode
	// Topic is what help is wanted on, or "".
	Topic   string
	Command job.Command
}

// Input is what the process was started with.
type Input struct {
	// doctor and pool mean that the arguments are those of that subcommand.
	doctor, pool bool
	// joined and added are set by Joining.
	joined, added bool

	// Name is the name under which it was called.
	Name string
	Args []string
	Env  job.Env
	Dir  string
	// PoolFlags are the launch flags that were given to the pool in which it runs. They are defaults.
	PoolFlags []string
	// takenByScript has the identity of each default that has acted on the launch's script, and is not to act again.
	takenByScript []string
	// Files, if set, gives the files of settings.
	Files func() (config.Found, error)
	// Schedulers tell whether Env is that of an allocation, to which default hosts give way.
	Schedulers sched.List
}

const maxPrograms = 1 << 17

// section is one program and its own options.
type section struct {
	job.App
	hosts []hostSource
	// exported and flagged are the lists of those names in variables, as they were at this program.
	exported, flagged job.Env
	// flaggedHere holds the variables of its own -x flags.
	flaggedHere job.Env
	// inheritsAll overrides a limit on all programs' variables.
	inheritsAll bool
}

type parser struct {
	Input
	Invocation
	// rest is the words not yet read, and flag the spelling of the option being applied.
	rest []string
	flag string
	// origin is where that option was found, and record lists all that hold.
	origin string
	record record
	// recurring has the identity of each setting that would act on a script and then again on its launches.
	recurring []string
	// own are the options of a subcommand.
	own []*option
	// lastWords are those of the last option, and countFlag is the one that gave the program being read its count.
	lastWords []string
	countFlag string
	// app collects the options of the program being read. Each starts from defaults.
	app, defaults section
	sections      []section
	variables     variables
	hosts         hostLists
	rendezvous    rendezvous
	torchrun      torchrun
	// allSlots means that the user said -n 0.
	allSlots     bool
	placement    placement
	output       output
	dialects     dialectClues
	noMPMD       bool
	inFile       bool
	inTuningFile bool
	preview      preview
	// fileRead is the last file of programs that has been read, or "".
	fileRead string
	// doubts are the foreign settings that may yet be refused.
	doubts []doubt
	// allocationRequiredBy names the parameter that forbids a launch outside any, or is "".
	allocationRequiredBy string
}

func newParser(input Input) *parser {
	p := &parser{Input: input, rest: input.Args, dialects: dialectClues{possible: anyDialect}}
	p.Command = job.Command{
		Release: Release, Argv: append([]string{input.Name}, input.Args...), Added: input.added,
		Spec: job.Spec{Env: input.Env, Dir: input.Dir}, Grace: 10 * time.Second,
		Remote: job.Remote{SSH: []string{"ssh"}, FanOut: 32, Timeout: time.Minute, JoinTimeout: defaultJoinTimeout},
	}
	p.placement = placement{policy: &p.Command.Spec.Policy, show: &p.Command.ShowBindings, warn: p.warn}
	p.placement.useHostFile = func(path string) error {
		p.hosts.shared = nil
		return addHostFile(&p.hosts.shared, "hostfile", path)
	}
	p.record = record{origins: map[*option]string{}}
	p.output = output{settings: &p.Command.Output}
	p.variables = variables{own: input.Env, isSet: map[string]bool{}, warn: p.warn}
	return p
}

// Parse reads a command line. Its errors are for job.AsFailure.
func Parse(input Input) (Invocation, error) {
	p := newParser(input)
	err := p.parse()
	return p.Invocation, err
}

func (p *parser) parse() error {
	err := p.readDefaults()
	if err == nil {
		p.defaults, p.countFlag = p.app, ""
		if p.isTorchrun() {
			p.Command.Settings.Framework, p.noMPMD = job.Torch, true
		}
		err = p.readSections()
	}
	if err == nil && p.Mode == Run {
		err = p.finish()
	}
	if err != nil { // a refusal is reported too, however early it came
		p.Command.Report = cmp.Or(p.preview.report, p.Command.Report)
		p.Command.Argv = upToAnUnknownFlag(p.Command.Argv)
	}
	return err
}

// upToAnUnknownFlag cuts a refused line for its report. Such a flag may be a misspelling of one that sets a variable.
func upToAnUnknownFlag(argv []string) []string {
	for i, word := range argv {
		flag, _, _ := strings.Cut(word, "=")
		_, _, isCount := joinedCount(word)
		isKnown := isCount || findOption(bare(flag)) != nil || isOnlyTorchruns(flag)
		if i > 0 && strings.HasPrefix(word, "-") && word != "--" && !isKnown {
			return append(argv[:i:i], flag, "...")
		}
	}
	return argv
}

func (p *parser) readSections() error {
	for more := true; more; {
		var err error
		if more, err = p.readSection(); err != nil {
			return err
		}
	}
	return nil
}

// readSection reads options, a program and its arguments, and reports whether another section follows.
func (p *parser) readSection() (more bool, err error) {
	for len(p.rest) > 0 && strings.HasPrefix(p.rest[0], "-") {
		before := p.rest
		word, _ := p.take()
		if word == "--" {
			break
		}
		if err := p.readOption(word); err != nil || p.Mode != Run {
			return false, err
		}
		p.lastWords = before[:max(0, len(before)-len(p.rest))]
	}
	end := slices.Index(p.rest, ":")
	if more = end >= 0 && !p.noMPMD; !more {
		end = len(p.rest)
	}
	switch {
	case end > 0 && len(p.sections) == maxPrograms:
		return false, job.Errorf("more programs than the limit of %d", maxPrograms).
			Advise("give the ranks of one program one line, with -n")
	case end > 0:
	case !more && (p.inFile || p.fileRead != ""):
		return false, nil // a line of options only, for the programs that follow
	case !more && len(p.sections) == 0:
		return false, withoutProgram(p.lastWords)
	default:
		return false, job.Errorf("a lone ':' needs a program on each side").Advise("to pass ':' to the program, use --no-mpmd")
	}
	p.app.Argv, p.app.Slip = p.rest[:end], slip(p.rest[0], p.lastWords)
	p.lastWords, p.countFlag = nil, ""
	p.app.exported, p.app.flagged = p.variables.exported, p.variables.flagged
	p.app.Env, p.app.flaggedHere = slices.Clone(p.app.Env), slices.Clone(p.app.flaggedHere)
	p.app.hosts, p.app.Inherit = slices.Clone(p.app.hosts), slices.Clone(p.app.Inherit) // the defaults share their room
	p.sections, p.app = append(p.sections, p.app), p.defaults
	p.rest = p.rest[min(end+1, len(p.rest)):]
	return more, nil
}

// noProgramError is the failure of a line that ends before any program. For tutti doctor that is no mistake.
type noProgramError struct{ *job.Failure }

func (e noProgramError) Unwrap() error { return e.Failure }

func errNoProgram() noProgramError {
	failure := job.Errorf("no program to run").Advise("usage: tutti [flags] program [args]; see tutti --help")
	return noProgramError{failure}
}

func (p *parser) take() (string, bool) {
	if len(p.rest) == 0 {
		return "", false
	}
	word := p.rest[0]
	p.rest = p.rest[1:]
	return word, true
}

func (p *parser) readOption(word string) error {
	left := len(p.rest) + 1
	s, err := p.readFlag(word)
	if err != nil {
		return err
	}
	p.rendezvous.noteWords(p, s.option, left)
	flag := word[:len(word)-len(bare(word))] + s.flag
	p.dialects.observe(flag, s.option.dialectsOf(s.flag))
	return within(flag, p.apply(s))
}

// readFlag takes the words of a flag's value, and changes nothing else.
func (p *parser) readFlag(word string) (setting, error) {
	flag, value, joined := strings.Cut(word, "=")
	if short, count, isCount := joinedCount(word); isCount {
		flag, value, joined = short, count, true
	}
	if short, choice, isChoice := joinedStreams(word); isChoice && p.isTorchrun() {
		flag, value, joined = short, choice, true
	}

	o, err := p.optionOf(flag)
	switch {
	case err != nil:
		return setting{}, err
	case o == nil:
		return setting{}, unknownFlag(flag)
	case joined:
	case o.value == "":
		value = "1"
	case o.takes != nil && (len(p.rest) == 0 || !o.takes(p, p.rest[0])):
	case len(p.rest) == 0:
		return setting{}, job.Errorf("%s needs a value", flag).Advise("usage: %s %s", flag, o.value)
	default:
		value, _ = p.take()
	}

	s := setting{o, bare(flag), []string{value}}
	if o.takesSecond(value) && len(p.rest) > 0 {
		second, _ := p.take()
		s.words = append(s.words, second)
	}
	return s, nil
}

func (p *parser) isTorchrun() bool { return p.preview.torchrun != "" }

// optionOf returns nil for an unknown flag.
func (p *parser) optionOf(flag string) (*option, error) {
	own := slices.IndexFunc(p.own, func(own *option) bool { return bare(own.names) == bare(flag) })
	switch {
	case own >= 0:
		return p.own[own], nil
	case p.isTorchrun():
		return findUnderTorchrun(flag)
	}
	return findOption(bare(flag)), nil
}

// apply records a setting, unless that has been passed on to another option.
func (p *parser) apply(s setting) error {
	onBehalf := p.flag != ""
	if s.recurs(p.origin, onBehalf) {
		if p.origin != commandLine && slices.Contains(p.takenByScript, s.identity()) {
			return applyRestOf(p, s)
		}
		p.recurring = append(p.recurring, s.identity())
	}

	rest, flag, before := p.rest, p.flag, p.record.added
	p.rest, p.flag = s.words[1:], s.flag
	err := s.option.set(p, s.words[0])
	p.rest, p.flag = rest, flag

	if p.record.added == before {
		p.record.add(s.option, s.describe(p.origin))
	}
	return err
}

// give applies an option on behalf of another, or of another launcher's setting.
func (p *parser) give(flag, value string) error {
	return p.apply(settingOf(findOption(flag), flag, value))
}

func unknownFlag(flag string) error {
	failure := job.Errorf("unknown flag %s", wording.Show(flag))
	if advice := strangersFlag(bare(flag)); advice != "" {
		return failure.Advise("%s", advice)
	}
	if isOnlyTorchruns(flag) {
		return failure.Advise("it is torchrun's, and is only for a launch of one program by the name tutti or torchrun")
	}
	if near := nearest(bare(flag), append(allSpellings(), torchrunSpellings()...), bare); near != "" {
		return failure.Advise("did you mean %s?", near)
	}
	return failure.Advise("see tutti --help")
}

// within names the flag, variable or line from which an error came.
func within(source string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", source, err)
}

// bare strips the one or two dashes of a flag.
func bare(flag string) string { return strings.TrimPrefix(strings.TrimPrefix(flag, "-"), "-") }

func (p *parser) warn(format string, args ...any) {
	p.Command.Warnings = append(p.Command.Warnings, wording.Shorten(fmt.Sprintf(format, args...)))
}

func (p *parser) warnOfNoEffect(called, advice string) {
	p.warn("%s", strings.TrimSuffix(p.located(called)+" has no effect in tutti; "+advice, "; "))
}

// located puts the file or the variable that is being read before a setting's name.
func (p *parser) located(called string) string {
	if p.origin == commandLine || p.origin == called {
		return called
	}
	return p.origin + ": " + called
}

// finish settles what depends on the whole command line.
func (p *parser) finish() error {
	if len(p.sections) == 0 && p.doctor {
		return errNoProgram()
	}
	if len(p.sections) == 0 { // only a file of programs lets a line come this far without one
		return job.Errorf("%s names no program", p.fileRead).Advise("write one to a line, as in: -n 4 ./app")
	}
	c := &p.Command
	dialect := p.adoptDialect()
	if dialect == pytorch {
		err := p.torchrun.settle(p)
		if err != nil {
			return err
		}
	}
	settleGrace(c)

	exposeTiles(c.Spec.Policy.GPULists, &p.variables)
	var apps []job.App
	for _, s := range p.sections {
		apps = append(apps, p.variables.complete(s, dialect))
	}
	err := p.readRankVariables(apps)
	if err == nil {
		err = p.rendezvous.settle(p)
	}
	if err != nil {
		return err
	}

	if c.IgnoresAllocation && p.hosts.fallback == nil {
		p.hosts.fallback = p.hosts.unallocated
	}
	if p.hosts.named(p.sections) {
		p.record.dropHosts()
	}
	c.Given, c.ForRanks = p.record.settings(), p.record.forRanks()
	hosts, err := p.hosts.settle(p.sections, dialect, c.Spec.Policy.Rankfile)
	if err != nil {
		return err
	}
	for i := range hosts {
		hosts[i].Repeats = c.Settings.Dialect.HydraNames
	}
	c.Hosts = hosts
	err = p.orderHosts(dialect)
	if err != nil {
		return err
	}

	c.Spec.Policy.Balance = dialect == openMPI4
	c.Spec.Policy.HostsOnly = p.unbindsRankfile(dialect)
	c.Spec.Policy.Single = (dialect == hydra && len(c.Hosts) == 0 || leasing.InScript(p.Env)) && !p.allSlots
	c.Spec.Policy.PerNode = p.placement.perNode
	for i, s := range p.sections {
		apps[i].Hosts = s.Hosts
	}
	c.Spec.Apps = apps
	p.output.settle(dialect, statedRanks(apps))
	if c.JSON && !c.DryRun && !p.doctor {
		return job.Errorf("--json needs --dry-run")
	}
	if c.Settings.PMI.Port && c.Settings.PMI.FD {
		return job.Errorf("-pmi-port and --pmi-fd exclude each other").Advise("drop one of them")
	}
	if c.Settings.MaxRestarts > 0 {
		c.State.Series = rand.Text()
	}
	err = cmp.Or(checkDebugging(c.Settings.Debug), checkAllocation(p), settleDoubts(p))
	if err != nil {
		return err
	}
	return p.placement.settle(p.Env.With(c.Spec.Apps[0].Env))
}

// adoptDialect chooses one, and sets what depends on nothing else.
func (p *parser) adoptDialect() dialect {
	c, replaced := &p.Command, dialectReplaced(p.Name, p.Env)
	if p.isTorchrun() {
		c.Dialect = fmt.Sprintf("%v, %s", pytorch, p.preview.torchrun)
		return pytorch
	}

	d, why := p.dialects.choose(p.Name, replaced)
	c.Dialect = fmt.Sprintf("%v, %s", d, why)

	c.Settings.Dialect.HydraNames = d&(hydra|intel) != 0
	c.Settings.Dialect.PALSNames = p.dialects.mayBePALS(p.Name)
	c.Settings.Dialect.OpenMPIName = d&openMPI != 0 && (p.dialects.stated|dialectNamed(p.Name)|replaced)&openMPI != 0
	c.Spec.Policy.Alternate = d&(openMPI4|hydra) != 0
	c.Spec.Policy.Wrap = c.Spec.Policy.Wrap || c.Settings.Dialect.HydraNames

	switch d {
	case openMPI4:
		if policy := &c.Spec.Policy; policy.Oversubscribe { // there, it also lets bound ranks share cores
			policy.Bind.Overload, policy.Share.Wish = true, true
		}
	case hydra:
		p.hosts.shareTheFirst(p.sections)
	case intel:
		followIntel(p)
	}
	return d
}

// statedRanks gives 0 unless each program has a count.
func statedRanks(apps []job.App) (ranks int) {
	for _, app := range apps {
		if app.Count == 0 {
			return 0
		}
		ranks += app.Count
	}
	return ranks
}

// unbindsRankfile follows Open MPI 5, where only a flag overrides a rankfile's binding. In version 4 nothing does.
func (p *parser) unbindsRankfile(d dialect) bool {
	policy := p.Command.Spec.Policy
	return len(policy.Rankfile) > 0 && d != openMPI4 && policy.Bind.Kind == job.BindNone && p.record.isStated("bind-to")
}

// orderHosts keeps the order of the list where the mapping or the dialect goes by it.
func (p *parser) orderHosts(d dialect) error {
	policy, turns := &p.Command.Spec.Policy, p.hosts.turns(p.sections)
	switch {
	case policy.Sequential && turns == nil && len(p.Command.Hosts) > 0:
		return job.Errorf("--map-by seq needs one list of hosts for all programs").Advise("name them with -hostfile")
	case policy.Sequential:
		policy.Turns = sequence(turns, p.Command.Hosts)
	case d&(hydra|intel) != 0 && recurs(turns):
		policy.Turns = turns
		for i := range turns { // -ppn counts for each mention of a host
			turns[i].Ranks = cmp.Or(p.placement.perNode, turns[i].Ranks)
		}
		p.placement.perNode = 0
	}
	return nil
}
