package cli

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/textfile"
)

func defaultHostList(p *parser, list string) error {
	var sources []hostSource
	err := addHostList(&sources, list)
	p.hosts.setDefault(func() (hostSource, error) { return sources[0], nil }, p.Schedulers.IsAllocated(p.Env))
	return err
}

// chooseSchedulers takes a list of those to ask for hosts, or with a ^ before it, of those not to ask.
func chooseSchedulers(p *parser, list string) error {
	variables := map[string]string{
		"slurm": "SLURM_JOB_ID", "tm": "PBS_NODEFILE", "pbs": "PBS_NODEFILE", "lsf": "LSB_JOBID",
		"gridengine": "PE_HOSTFILE", "sge": "PE_HOSTFILE", "flux": "FLUX_ENCLOSING_ID",
	}
	names, excluded := components(list)
	present := slices.ContainsFunc(names, func(name string) bool { return p.Env.Get(variables[name]) != "" })
	unknown := slices.ContainsFunc(names, func(name string) bool { return variables[name] == "" && name != "user" })
	if unknown && !excluded {
		return unsupported("tutti reads no hosts from there, so name them with -host")
	}

	p.Command.IgnoresAllocation = p.Schedulers.IsAllocated(p.Env) && present == excluded
	return nil
}

func setDefaultSlots(p *parser, value string) (err error) {
	if matches("sockets|numas|hwthreads|none", value) {
		return unsupported("give a number, or use --use-hwthread-cpus")
	}
	p.hosts.defaultSlots, err = count(value, 1)
	return err
}

func setMemoryPolicy(p *parser, value string) error {
	return p.give("membind", strings.TrimSuffix(value, "_only"))
}

func requireAllocation(p *parser, value string) error {
	required, err := boolean(value)
	p.allocationRequiredBy = ""
	if required {
		p.allocationRequiredBy = p.located(p.flag)
	}
	return err
}

// checkAllocation lets a dry run for a described machine pass, since that starts nothing anywhere.
func checkAllocation(p *parser) error {
	described := p.Command.DryRun && p.Command.Settings.Topology.Machine.Given()
	if p.allocationRequiredBy == "" || described || p.Schedulers.IsAllocated(p.Env) {
		return nil
	}
	return job.Errorf("%s asks for an allocation, and there is none", p.allocationRequiredBy).
		Advise("run tutti in a job of the site's scheduler, as under sbatch or salloc")
}

// chooseMapper reads a list of Open MPI's mappers. Of these, only seq changes the mapping by being chosen.
func chooseMapper(p *parser, list string) error {
	names, excluded := components(list)
	usual := slices.Contains(names, "round_robin") != excluded
	switch {
	case usual && excluded:
		p.warnOfNoEffect(p.flag, "")
	case usual, !excluded && matches("ppr|rank_file", list):
	case strings.EqualFold(list, "seq"):
		return p.give("map-by", "seq")
	default:
		return unsupported("use --map-by")
	}
	return nil
}

// setBootstrap passes over the ways of starting that tutti lacks, since its own reach the same hosts.
func setBootstrap(p *parser, name string) error {
	if matches("pdsh|ll|blaunch|jmi|persist", name) {
		p.warnOfNoEffect(p.flag, "use --launcher")
		return nil
	}
	return p.give("launcher", name)
}

// setPorts passes over Open MPI's lists of several ranges. A firewall can fail a launch, but not change its result.
func setPorts(p *parser, ports string) error {
	if matches(`[\d-]+(,[\d-]+)+`, ports) {
		p.warnOfNoEffect(p.flag, "give one range with --port-range")
		return nil
	}
	return p.give("port-range", ports)
}

// setIntelPorts also keeps the library's own connections within the range, as Intel's launcher does.
func setIntelPorts(p *parser, value string) error {
	err := setPorts(p, value)
	low, high, isRange := strings.Cut(value, ":")
	if isRange && !p.Env.Has("FI_TCP_PORT_LOW_RANGE") && !p.Env.Has("FI_TCP_PORT_HIGH_RANGE") {
		p.variables.setForAll("FI_TCP_PORT_LOW_RANGE", low)
		p.variables.setForAll("FI_TCP_PORT_HIGH_RANGE", high)
	}
	return err
}

// setInterface leaves MPICH's own interface alone, unlike -iface.
func setInterface(p *parser, list string) error {
	p.Command.Remote.Interface = list
	return nil
}

// setFirstAgent reads a list of alternatives.
func setFirstAgent(p *parser, list string) error {
	first, _, _ := strings.Cut(list, ":")
	return p.give("ssh", first)
}

func setFlat(p *parser, value string) error {
	flat, err := boolean(value)
	if flat {
		return p.give("fan-out", "1000000")
	}
	return err
}

func exportList(p *parser, list string) error { return p.variables.exportList(list) }

func setDelimiter(p *parser, delimiter string) error {
	p.variables.delimiter = delimiter
	return nil
}

// readTuningFiles is --tune by way of its parameter, which such a file could set again.
func readTuningFiles(p *parser, paths string) error {
	if p.inTuningFile {
		return nil
	}
	return p.give("tune", paths)
}

func allInheritAll(p *parser, value string) error {
	all, err := boolean(value)
	if all {
		return p.give("genvnone", "0")
	}
	return err
}

func inheritAll(p *parser, value string) (err error) {
	p.app.inheritsAll, err = boolean(value)
	if p.app.inheritsAll {
		p.app.Filtered, p.app.Inherit = false, nil
	}
	return err
}

func setInheritance(p *parser, value string) error {
	on, err := choose(value, map[string]string{"none": "1"})
	if err != nil {
		return err
	}
	return p.give("genvnone", on)
}

func setFolding(p *parser, value string) error {
	fold, err := boolean(value)
	p.Command.Output.KeepRepeats = err == nil && !fold
	return err
}

// readParameterFiles takes the launcher's keys from a list of Open MPI's files. As there, the first file wins, and one
// that is absent is passed over.
func readParameterFiles(p *parser, list string) error {
	namesFiles := job.Names("OMPI_MCA_mca_base_param_files", "OMPI_MCA_mca_param_files")
	for _, path := range slices.Backward(strings.Split(list, ",")) {
		text, err := textfile.Read(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}

		for _, entry := range mpilib.ParseParameters(text).With().Without(namesFiles) {
			name, value, _ := strings.Cut(entry, "=")
			if key, isParameter := strings.CutPrefix(name, "OMPI_MCA_"); isParameter {
				err = p.meetParameter(name, key, strings.Trim(value, `"`))
			} else {
				err = p.give("x", entry)
			}
			if err != nil {
				return within(wording.Show(path), err)
			}
		}
	}
	return nil
}

func readToolFile(p *parser, path string) error {
	text, err := readArguments(path)
	for line := range Lines(text) {
		if err == nil {
			err = p.give("gtool", line.Text)
		}
	}
	return err
}

func runtimeOptions(p *parser, list string) error {
	flags := map[string]string{
		"error-nonzero-status": "abort-on-failure", "donotlaunch": "dry-run", "recoverable": "keep-going",
		"notifyerrors": "", "autorestart": "", "default-exec-agent": "", "aggregate-help": "",
		"aggregate-help-messages": "",
	}
	const sameNames = "continuous exec-agent fwd-environment get-stack-traces max-restarts output-proctable " +
		"show-progress report-child-jobs-separately report-state-on-timeout spawn-timeout stop-in-app " +
		"stop-in-init stop-on-exec timeout"
	for name := range strings.FieldsSeq(sameNames) {
		flags[name] = name
	}

	for item := range strings.SplitSeq(list, ",") {
		name, value, hasValue := strings.Cut(item, "=")
		flag, err := choose(name, flags)
		if !hasValue {
			value = "1"
		}

		switch {
		case err != nil:
		case strings.HasPrefix(strings.ToLower(name), "aggregate-help"):
			err = setFolding(p, value)
		case strings.EqualFold(name, "default-exec-agent"):
			p.warnOfNoEffect("the runtime option "+name, "")
		case flag == "":
			err = within(name, recovery().meet(p, "the runtime option "+name, value))
		case !hasValue && findOption(flag).value != "":
			err = job.Errorf("%s needs a value", name)
		default:
			err = within(name, p.give(flag, value))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
