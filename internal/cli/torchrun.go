package cli

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
)

// TorchrunName is the name under which tutti stands in for PyTorch's launcher.
const TorchrunName = "torchrun"

// torchrun collects that launcher's flags, which are settled together once the line has been read.
type torchrun struct {
	settings job.Torchrun
	meeting  torchrunMeeting

	module, noPython, runPath bool
	// ranks and devices are what --nproc-per-node has said. At most one is set.
	ranks   int
	devices job.Devices
	logDir  string
}

// whyTorchrun says what shows a command line to be torchrun's, or gives "". It reads ahead with a copy of the parser.
func whyTorchrun(p parser) string {
	name := filepath.Base(p.Name)
	switch {
	case p.doctor, p.pool:
		return ""
	case name == TorchrunName:
		return "from the name " + TorchrunName
	case name != "tutti" && isLauncher(name): // A job of an MPI's launcher must not lose its MPI to a stray flag.
		return ""
	}

	p.preview.torchrun = "on trial"
	for len(p.rest) > 0 && strings.HasPrefix(p.rest[0], "-") && p.rest[0] != "--" {
		word, _ := p.take()
		flag, _, _ := strings.Cut(word, "=")
		if isOnlyTorchruns(flag) {
			return "from the flag " + flag
		}
		_, _ = p.readFlag(word) // The real reading reports what is wrong.
	}
	return ""
}

// readTorchrunVariables passes over those whose flag is on the line, as torchrun does.
func readTorchrunVariables(p *parser) error {
	for _, row := range torchrunVariables() {
		value := p.Env.Get(row.variables)
		if value == "" {
			continue
		}
		err := p.readVariable(foreignVariable{foreignName{name: row.variables, row: &row}, value})
		if err != nil {
			return err
		}
	}

	for _, o := range torchrunOptions() {
		value := p.Env.Get(o.variable)
		if o.variable == "" || value == "" || slices.Contains(p.preview.options, o.option) {
			continue
		}
		p.origin = o.variable
		err := p.apply(settingOf(o.option, o.longName(), value))
		if err != nil {
			return within(o.variable, err)
		}
	}
	return nil
}

func text(field func(*torchrun) *string) func(*parser, string) error {
	return func(p *parser, value string) error {
		*field(&p.torchrun) = value
		return nil
	}
}

func setRanksPerNode(p *parser, value string) (err error) {
	if p.countFlag == "" { // A default of -n gives way.
		p.app.Count = 0
	}

	t := &p.torchrun
	t.ranks, t.devices = 0, map[string]job.Devices{
		"gpu": job.EachGPU, "xpu": job.EachGPU, "cpu": job.EachCPU, "auto": job.EachGPUOrCPU,
	}[value]
	if t.devices != 0 {
		return nil
	}

	t.ranks, err = count(value, 1)
	if err != nil {
		return job.AsFailure(err).Advise("give a number, gpu, cpu or auto")
	}
	return nil
}

// bindNearGPUs treats all of torchrun's modes alike, since they differ only in speed.
func bindNearGPUs(p *parser, mode string) error {
	modes := []string{"node", "socket", "exclusive", "core-complex"}
	if !slices.Contains(modes, mode) {
		return UnknownValue(mode, modes)
	}
	return p.placement.gpusPerRank("1")
}

// setHandledSignals can add only the signals that tutti passes on anyway. The four usual ones always end a job.
func setHandledSignals(p *parser, value string) error {
	list, err := signalList(value)
	if err != nil {
		return err
	}

	p.torchrun.settings.Handled, p.Command.Signals.Ending = value, nil
	for _, signal := range list {
		switch signal {
		case syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT:
		case syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU:
			p.Command.Signals.Ending = append(p.Command.Signals.Ending, signal)
		default:
			return job.Errorf("%s cannot end a job", job.SignalName(signal)).Advise("pass it on with --forward-signals")
		}
	}
	return nil
}

// settle turns torchrun's flags into tutti's own terms. It comes before all else that depends on the whole line.
func (t *torchrun) settle(p *parser) error {
	c := &p.Command
	if len(p.sections) > 1 {
		return job.Errorf("torchrun's flags are for one program").Advise("use --framework torch in their place")
	}
	if c.Settings.Framework != job.Torch {
		return job.Errorf("torchrun's flags need --framework torch").Advise("drop --framework")
	}

	argv, err := t.command(p.sections[0].Argv, p.Input)
	if err != nil {
		return err
	}
	p.sections[0].Argv = argv

	err = t.place(p)
	if err != nil {
		return err
	}
	err = t.meeting.settle(p)
	if err != nil {
		return err
	}

	// torchrun serves no MPI, so a rank that uses one is a job by itself.
	c.Settings.PMI.LibPMIx, c.Settings.AllowSingletons, c.Settings.NoTrim = job.NoLibrary, true, true

	t.settings.Role = cmp.Or(t.settings.Role, "default")
	t.settings.Handled = cmp.Or(t.settings.Handled, "SIGTERM,SIGINT,SIGHUP,SIGQUIT")
	t.settings.RunID = t.meeting.runID()
	c.Settings.Torchrun = &t.settings
	return t.settleLogs(p.Input)
}

func (t *torchrun) command(words []string, input Input) ([]string, error) {
	switch {
	case t.runPath:
		return slices.Concat([]string{pythonOf(input), "-u"}, words), nil
	case t.noPython && t.module:
		return nil, job.Errorf("--no-python and --module exclude each other").Advise("drop one of them")
	case t.noPython:
		return words, nil
	case !t.module && matches(`python[\d.]*`, filepath.Base(words[0])):
		return nil, job.Errorf("torchrun's flags have Python run the program, which cannot be %.100s too", words[0]).
			Advise("drop that word, or add --no-python before it")
	}

	argv := []string{input.Env.Get("PYTHON_EXEC"), "-u"}
	if argv[0] == "" {
		argv[0] = pythonOf(input)
	}
	if t.module {
		argv = append(argv, "-m")
	}
	return append(argv, words...), nil
}

// pythonOf finds the Python that torchrun would run in: that of the virtual or conda environment which holds the link
// that was called, or that of the first real torchrun on PATH. Failing those, each node looks on PATH.
func pythonOf(input Input) string {
	folders := filepath.SplitList(input.Env.Get("PATH"))
	if strings.HasSuffix(input.Name, "/"+TorchrunName) {
		link, _ := absolute(input.Dir, input.Name) // It fails only for an empty path.
		folders = slices.Insert(folders, 0, filepath.Dir(link))
	}

	for _, folder := range folders {
		has := func(name string) bool {
			_, err := os.Stat(folder + "/" + name)
			return err == nil
		}
		if !filepath.IsAbs(folder) || !has(TorchrunName) {
			continue
		}
		if has("python") && (has("../pyvenv.cfg") || has("../conda-meta")) {
			return filepath.Join(folder, "python")
		}

		python := pythonOfScript(folder + "/" + TorchrunName)
		if python != "" {
			return python
		}
	}
	return "python3"
}

// pythonOfScript gives the Python that pip has written into a script's first line, or "".
func pythonOfScript(path string) string {
	const longestLine = 256
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()

	start := make([]byte, longestLine)
	size, _ := file.ReadAt(start, 0) // A script may be shorter.
	line, _, _ := strings.Cut(string(start[:size]), "\n")
	if !matches(`#! *(/\S*)?/python[\d.]*t?`, line) {
		return ""
	}
	return strings.TrimLeft(line, "#! ")
}

// place starts as many ranks as were asked for and binds none, as torchrun does, unless tutti's flags say otherwise.
func (t *torchrun) place(p *parser) error {
	policy, inPool := &p.Command.Spec.Policy, p.Env.Get(leasing.PoolVariable) != ""
	if t.devices != 0 && inPool {
		return job.Errorf("--nproc-per-node: a pool must know a job's size before it has a node").Advise("give a number")
	}

	patterned := p.placement.perNode+policy.Map.Per+len(policy.Rankfile) > 0
	counted := patterned || p.sections[0].Count > 0 || p.allSlots
	switch {
	case patterned && (t.ranks > 0 || t.devices != 0):
		return job.Errorf("--nproc-per-node and one of tutti's own settings both give each node's ranks").
			Advise("drop it and PET_NPROC_PER_NODE, or -N, -ppn, --rankfile and --map-by ppr")
	case p.sections[0].Count > 0 && p.sections[0].Count < t.ranks:
		return job.Errorf("-n %d is less than --nproc-per-node %d", p.sections[0].Count, t.ranks).
			Advise("drop one of them")
	case t.ranks > 0:
		p.placement.perNode = t.ranks
	case t.devices != 0:
		p.placement.perNode, policy.PerDevice = 1, t.devices
	case !counted && !p.record.isStated("gpus-per-rank"):
		p.placement.perNode = 1
	}

	namesCPUs := policy.Map.Kind == job.ByObject || policy.Map.PE+policy.Share.Size+len(policy.CPUSet) > 0
	if policy.Bind.Kind == 0 && !namesCPUs && policy.GPUsPerRank+len(policy.Rankfile) == 0 && !inPool {
		policy.Bind.Kind = job.BindNone
		policy.Oversubscribe = policy.Oversubscribe || !policy.Strict
	}
	return nil
}

// newID gives a name that no other launch has.
func newID() string { return strings.ToLower(rand.Text()) }
