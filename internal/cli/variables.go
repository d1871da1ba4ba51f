package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"tutti/internal/cli/config"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/mpilib"
)

// variables collects what the flags put in the environment of more than one program.
type variables struct {
	// own is tutti's environment.
	own job.Env
	// ownValues is the same by name, once it has been needed. isSet holds the names that any flag has set.
	ownValues map[string]string
	isSet     map[string]bool
	// everyone is the variables for all programs, and exported those of Open MPI's lists and tuning files, for this
	// program and the later ones.
	everyone, exported job.Env
	// flagged holds those of -x so far, which later programs get in most dialects.
	flagged job.Env
	// delimiter, if set, parts the items of mca_base_env_list.
	delimiter string
	// inherit, unless nil, lists all that any program gets of the environment.
	inherit []string
	warn    func(format string, args ...any)
}

func (v *variables) lookUp(name string) (value string, set bool) {
	if v.ownValues == nil {
		v.ownValues = v.own.Map()
	}
	value, set = v.ownValues[name]
	return value, set
}

// add puts an assignment into one of the lists for the ranks.
func (v *variables) add(list *job.Env, assignment string) {
	name, _, _ := strings.Cut(assignment, "=")
	v.isSet[name] = true
	*list = append(*list, assignment)
}

// demote makes what a source has set for some programs hold for all, where a later source can override it.
func (v *variables) demote(own job.Env) {
	v.everyone, v.exported, v.flagged = slices.Concat(v.everyone, v.exported, v.flagged, own), nil, nil
}

// yieldToEnvironment drops what has been set for all from some index on, if tutti's environment sets it too. Longer
// search paths stay.
func (v *variables) yieldToEnvironment(from int) {
	kept := slices.DeleteFunc(v.everyone[from:], func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		own, set := v.lookUp(name)
		return set && value != own && !strings.HasSuffix(value, ":"+own)
	})
	v.everyone = v.everyone[:from+len(kept)]
}

func (v *variables) setForAll(name, value string) {
	v.add(&v.everyone, name+"="+value)
}

// prepend puts a directory first on a search path.
func (v *variables) prepend(name, dir string) {
	v.setForAll(name, strings.TrimSuffix(dir+":"+v.own.Get(name), ":"))
}

// complete adds what was said for all programs. A program's own flags win.
func (v *variables) complete(s section, d dialect) job.App {
	app := s.App
	if d == openMPI4 { // there, -x is for one program
		s.flagged = s.flaggedHere
	}
	app.Env = v.everyone.With(s.exported, s.flagged, app.Env)

	if v.inherit != nil && !app.Filtered && !s.inheritsAll {
		app.Filtered = true
		app.Inherit = v.inherit
	}
	if app.Filtered { // under Hydra, ranks still have what a login gives them
		app.Inherit = slices.Concat(app.Inherit, []string{"HOME", "LOGNAME", "SHELL", "TMPDIR", "USER"})
	}
	return app
}

func variableOptions() []*option {
	return []*option{
		{names: "-x/O", repeats: true, value: "NAME[=VALUE]",
			help: "set a variable for this program and the later ones", set: exportByFlag},
		{names: "-genv/HI", repeats: true, value: "NAME VALUE",
			help: "set a variable for all programs; NAME=VALUE works too",
			set:  func(p *parser, v string) error { return p.assign(&p.variables.everyone, v) }},
		{names: "-env/HIP", repeats: true, value: "NAME VALUE",
			help: "set a variable for this program only; NAME=VALUE works too",
			set:  func(p *parser, v string) error { return p.assign(&p.app.Env, v) }},
		{names: "-genvlist/HI", repeats: true, value: "NAMES", help: "pass on only these of tutti's variables",
			set: func(p *parser, v string) error {
				p.variables.inherit = append(p.variables.inherit, strings.Split(v, ",")...)
				return nil
			}},
		{names: "-envlist/HIP", repeats: true, value: "NAMES", help: "the same, for this program only",
			set: func(p *parser, v string) error {
				p.app.Filtered, p.app.Inherit = true, append(p.app.Inherit, strings.Split(v, ",")...)
				return nil
			}},
		{names: "-genvnone/HI", help: "pass on none of tutti's variables",
			set: func(p *parser, v string) error {
				none, err := boolean(v)
				p.variables.inherit = inheritance(p.variables.inherit, none)
				return err
			}},
		{names: "-envnone/HIP", help: "the same, for this program only",
			set: func(p *parser, v string) (err error) {
				p.app.Filtered, err = boolean(v)
				p.app.Inherit = inheritance(p.app.Inherit, p.app.Filtered)
				return err
			}},
		{names: "--mca/O --gmca/O --omca/O --gomca/O --prtemca/O --pmixmca/O --gpmixmca/O", repeats: true,
			value: "KEY VALUE", help: "set an Open MPI parameter; those meant for its launcher are obeyed",
			set: func(p *parser, key string) error {
				value, present := p.take()
				if !present && !strings.Contains(key, "=") {
					return job.Errorf("%s needs a value", wording.Show(key))
				}
				return p.parameter(key, value)
			}},
		{names: "--tune/O -am/O --amca/O", repeats: true, value: "FILE",
			help: "read Open MPI parameters and -x flags from FILE", set: (*parser).tuneFile},
		{names: "--prefix/O", repeats: true, value: "DIR",
			help: "put DIR/bin and DIR/lib first on the ranks' search paths",
			set: func(p *parser, v string) error {
				dir, err := absolute(p.Dir, v)
				p.variables.prepend("PATH", dir+"/bin")
				p.variables.prepend("LD_LIBRARY_PATH", dir+"/lib")
				return err
			}},
	}
}

// inheritance keeps any names that have been listed, unless all variables are to be passed on again.
func inheritance(listed []string, filtered bool) []string {
	if !filtered {
		return nil
	}
	return append([]string{}, listed...)
}

// questionExport lets search paths pass, which scripts name whether or not they are set.
func (v *variables) questionExport(name string) {
	if name == "" || strings.ContainsAny(name, "=*") || strings.HasSuffix(name, "PATH") || v.isSet[name] {
		return
	}
	if _, set := v.lookUp(name); !set {
		v.warn("-x %s passes nothing on, since that variable is not set", wording.Show(name))
	}
}

func exportByFlag(p *parser, assignment string) error {
	p.variables.questionExport(assignment)
	var entries job.Env
	err := p.variables.export(&entries, assignment)
	p.variables.flagged = append(p.variables.flagged, entries...)
	p.app.flaggedHere = append(p.app.flaggedHere, entries...)
	return err
}

// export reads a value of -x. A bare name matters for what ranks would not get anyway, and to undo an earlier -x.
func (v *variables) export(list *job.Env, assignment string) error {
	name, _, hasValue := strings.Cut(assignment, "=")
	if name == "" {
		return errNoName()
	}

	if hasValue {
		v.add(list, assignment)
	} else if strings.HasSuffix(name, "*") {
		*list = append(*list, v.own.Only(job.Names(name))...)
	} else if value, set := v.lookUp(name); set {
		v.add(list, name+"="+value)
	}
	return nil
}

// errNoName quotes nothing, since what stands there may be a secret.
func errNoName() error {
	return job.Errorf("the value names no variable").Advise("write NAME=VALUE")
}

const delimiterVariable = "OMPI_MCA_mca_base_env_list_delimiter"

// exportList handles Open MPI's mca_base_env_list.
func (v *variables) exportList(list string) error {
	var err error
	for item := range strings.SplitSeq(list, cmp.Or(v.delimiter, v.own.Get(delimiterVariable), ";")) {
		if item != "" {
			err = errors.Join(err, v.export(&v.exported, item))
		}
	}
	return err
}

// assign reads one word if it holds =, and otherwise two.
func (p *parser) assign(env *job.Env, word string) error {
	if word == "" || word[0] == '=' {
		return errNoName()
	}
	if !strings.Contains(word, "=") {
		value, present := p.take()
		if !present {
			return job.Errorf("%s needs a value", wording.Show(word))
		}
		word += "=" + value
	}
	p.variables.add(env, word)
	return nil
}

func (p *parser) tuneFile(paths string) error {
	p.inTuningFile = true
	defer func() { p.inTuningFile = false }()

	for name := range strings.SplitSeq(paths, ",") {
		path, err := config.FindTuningFile(name, p.Env)
		if err != nil {
			return err
		}
		text, err := readArguments(path)
		if err != nil {
			return err
		}
		if strings.ContainsRune(text, 0) {
			return job.Errorf("%s is not text", wording.Show(path)).
				Advise("for Intel MPI's tuning file, set I_MPI_TUNING_BIN")
		}
		for _, entry := range mpilib.ParseParameters(text) {
			if rest, isParameter := strings.CutPrefix(entry, "OMPI_MCA_"); isParameter {
				key, value, _ := strings.Cut(rest, "=")
				err = p.parameter(key, value)
			} else {
				err = p.variables.export(&p.variables.exported, entry)
			}
			if err != nil {
				return within(wording.Show(path), err)
			}
		}
	}
	return nil
}
