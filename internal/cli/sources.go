package cli

import (
	"slices"
	"strings"

	"tutti/internal/cli/config"
	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// environment is the origin that all variables share, where only the order of the sources counts.
const environment = "environment"

// readDefaults applies all that the command line overrides: the files, other launchers' variables, tutti's own, and the
// flags of a pool.
func (p *parser) readDefaults() error {
	defer func() { p.origin = commandLine }()
	p.preview = previewOf(*p)
	if p.preview.decided {
		return nil
	}

	found, err := p.findFiles()
	if err != nil {
		return err
	}
	variables := foreignVariables(p.Env)
	if p.isTorchrun() { // What is meant for an MPI's launcher means nothing to torchrun.
		isForeign := func(file config.File) bool { return file.Kind != config.Own }
		found.Files, variables = slices.DeleteFunc(slices.Clone(found.Files), isForeign), nil
	}
	last := lastOrigins(found.Files, variables, p.preview.parameters)
	err = p.readFiles(found, last)
	if err != nil {
		return err
	}

	for _, variable := range variables {
		if last[plainName(variable.name)] != environment {
			continue
		}
		err = p.readVariable(variable)
		if err != nil {
			return err
		}
	}
	p.Command.MethodInherited = p.Command.Method != job.Automatic

	if p.isTorchrun() {
		err = readTorchrunVariables(p)
	}
	if err == nil {
		err = p.readOwnVariables()
	}
	p.endSource()
	if err != nil {
		return err
	}

	err = p.readPoolFlags()
	p.endSource()
	return err
}

func (p *parser) findFiles() (config.Found, error) {
	if p.preview.skipsFiles || p.Files == nil {
		return config.Found{}, nil
	}
	return p.Files()
}

// lastOrigins gives the origin of each parameter's last value, by its plain name. Open MPI reads no other value, so
// users can override a site's that tutti would refuse.
func lastOrigins(files []config.File, variables []foreignVariable, flagged []string) map[string]string {
	last := map[string]string{}
	for _, file := range files {
		for _, entry := range file.Entries {
			if file.Kind != config.Own && !entry.Export {
				last[plainName(filedVariable(file.Kind, entry))] = entry.Origin
			}
		}
	}
	for _, variable := range variables {
		last[plainName(variable.name)] = environment
	}
	for _, name := range flagged {
		last[plainName(name)] = commandLine
	}
	return last
}

// filedVariable returns the variable that does what a line of one of Open MPI's files does.
func filedVariable(kind config.Kind, entry config.Entry) string {
	if kind == config.PRRTE {
		return "PRTE_MCA_" + entry.Key
	}
	return "OMPI_MCA_" + entry.Key
}

func (p *parser) readFiles(found config.Found, last map[string]string) error {
	p.Command.Warnings = slices.Clone(found.Warnings)
	for _, file := range found.Files {
		earlier := len(p.variables.everyone)
		for _, entry := range file.Entries {
			p.origin = entry.Origin
			var err error
			switch variable := filedVariable(file.Kind, entry); {
			case file.Kind == config.Own:
				err = p.applyEntry(entry)
			case entry.Export:
				err = p.give("x", entry.Key)
			case last[plainName(variable)] == entry.Origin:
				err = p.applyFiledParameter(variable, entry)
			}
			if err != nil {
				return within(entry.Origin, err)
			}
		}
		p.endSource()
		if file.Kind == config.Own { // Open MPI's files override the environment
			p.variables.yieldToEnvironment(earlier)
		}
	}

	p.placement.fromFiles = len(found.Files) > 0
	return nil
}

// applyFiledParameter sets no variable, since the ranks read Open MPI's files by themselves. Such a file may be a
// site's, so a refusal says how to override it.
func (p *parser) applyFiledParameter(variable string, entry config.Entry) error {
	failure := job.AsFailure(p.meetParameter(variable, entry.Key, entry.Values[0]))
	if failure == nil {
		return nil
	}
	remedy := "correct that line, override it with " + wording.Show(variable) + ", or skip all files with --no-config"
	return failure.Advise("%s", strings.TrimPrefix(failure.Advice+"; "+remedy, "; "))
}

func (p *parser) applyEntry(entry config.Entry) error {
	key := entry.Key
	if len(key) > 1 {
		key = strings.ToLower(key)
	}

	o := findOption(key)
	switch {
	case o == nil:
		return unknownKey(entry.Key)
	case o.notInFiles:
		return job.Errorf("%s cannot be set in a file", key).Advise("give it on the command line")
	case entry.List && !o.repeats:
		return job.Errorf("%s takes one value, and not a list", key).
			Advise("write it as on the command line, in one string")
	case entry.Boolean && o.value != "":
		return job.Errorf("%s is not a switch", key).Advise("write %s = \"%s\"", key, o.value)
	}

	for _, value := range entry.Values {
		err := p.apply(settingOf(o, key, value))
		if err != nil {
			return within(key, err)
		}
	}
	return nil
}

func (p *parser) readOwnVariables() error {
	own := p.Env.Only(job.Names("TUTTI_*"))
	if len(own) == 0 {
		return nil
	}

	known := []string{config.SiteVariable}
	for _, o := range options() {
		for _, spelling := range o.spellings() {
			variable := o.variable(spelling)
			known = append(known, variable)
			if variable == "" || own.Get(variable) == "" {
				continue
			}

			p.origin = variable
			err := p.apply(settingOf(o, bare(spelling), own.Get(variable)))
			if err != nil {
				return within(variable, err)
			}
		}
	}
	p.Command.Warnings = append(p.Command.Warnings, misspelt(own, known)...)
	return nil
}

// endSource makes the hosts and the variables of one source give way to those of any later one.
func (p *parser) endSource() {
	p.hosts.demote(p.app.hosts)
	p.variables.demote(p.app.Env)
	p.app.hosts, p.app.Env, p.app.flaggedHere = nil, nil, nil
}
