package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/textfile"
)

// variables collects what the flags put in the environment of more than one program.
type variables struct {
	// own is tutti's environment.
	own job.Env
	// everyone is the variables for all programs, and exported those of -x, for this program and the later ones.
	everyone, exported job.Env
	// inherit, unless nil, lists all that any program gets of the environment.
	inherit []string
}

func (v *variables) setForAll(name, value string) {
	v.everyone = append(v.everyone, name+"="+value)
}

// prepend puts a directory first on a search path.
func (v *variables) prepend(name, dir string) {
	v.setForAll(name, strings.TrimSuffix(dir+":"+v.own.Get(name), ":"))
}

// complete adds what was said for all programs. A program's own flags win.
func (v *variables) complete(app job.App) job.App {
	app.Env = v.everyone.With(app.Env)
	if v.inherit != nil && !app.Filtered {
		app.Filtered = true
		app.Inherit = v.inherit
	}
	return app
}

func variableOptions() []*option {
	return []*option{
		{names: "-x/O", value: "NAME[=VALUE]", help: "set a variable for this program and the later ones",
			set: func(p *parser, v string) error { return p.variables.export(v) }},
		{names: "-genv/HI", value: "NAME VALUE", help: "set a variable for all programs; NAME=VALUE works too",
			set: func(p *parser, v string) error { return p.assign(&p.variables.everyone, v) }},
		{names: "-env/HIP", value: "NAME VALUE", help: "set a variable for this program only; NAME=VALUE works too",
			set: func(p *parser, v string) error { return p.assign(&p.app.Env, v) }},
		{names: "-genvlist/HI", value: "NAMES", help: "pass on only these of tutti's variables",
			set: func(p *parser, v string) error {
				p.variables.inherit = append(p.variables.inherit, strings.Split(v, ",")...)
				return nil
			}},
		{names: "-envlist/HIP", value: "NAMES", help: "the same, for this program only",
			set: func(p *parser, v string) error {
				p.app.Filtered, p.app.Inherit = true, slices.Concat(p.app.Inherit, strings.Split(v, ","))
				return nil
			}},
		{names: "-genvnone/HI", help: "pass on none of tutti's variables", set: sameAs("genvlist", "")},
		{names: "-envnone/HIP", help: "the same, for this program only", set: sameAs("envlist", "")},
		{names: "--mca/O --gmca/O --omca/O --prtemca/O --pmixmca/O", value: "KEY VALUE", help: "set an Open MPI parameter; those meant for its launcher are obeyed",
			set: func(p *parser, key string) error {
				value, present := p.take()
				if !present {
					return job.Errorf("%s needs a value", job.Show(key))
				}
				return p.parameter(key, value)
			}},
		{names: "--tune/O -am/O", value: "FILE", help: "read Open MPI parameters and -x flags from FILE", set: (*parser).tuneFile},
		{names: "--prefix/O", value: "DIR", help: "put DIR/bin and DIR/lib first on the ranks' search paths",
			set: func(p *parser, v string) error {
				dir, err := absolute(p.Dir, v)
				p.variables.prepend("PATH", dir+"/bin")
				p.variables.prepend("LD_LIBRARY_PATH", dir+"/lib")
				return err
			}},
	}
}

// export handles -x. A bare name matters for what ranks would not get anyway, and to undo an earlier -x.
func (v *variables) export(assignment string) error {
	name, _, hasValue := strings.Cut(assignment, "=")
	if name == "" {
		return job.Errorf("%q names no variable", assignment)
	}

	if hasValue {
		v.exported = append(v.exported, assignment)
	} else {
		v.exported = append(v.exported, v.own.Only(job.Names(name))...)
	}
	return nil
}

// exportList handles Open MPI's mca_base_env_list.
func (v *variables) exportList(list string) error {
	delimiter := cmp.Or(v.own.With(v.everyone).Get("OMPI_MCA_mca_base_env_list_delimiter"), ";")

	var err error
	for item := range strings.SplitSeq(list, delimiter) {
		if item != "" {
			err = errors.Join(err, v.export(item))
		}
	}
	return err
}

// assign reads one word if it holds =, and otherwise two.
func (p *parser) assign(env *job.Env, word string) error {
	if word == "" || word[0] == '=' {
		return job.Errorf("%q names no variable", word)
	}
	if !strings.Contains(word, "=") {
		value, present := p.take()
		if !present {
			return job.Errorf("%s needs a value", job.Show(word))
		}
		word += "=" + value
	}
	*env = append(slices.Clip(*env), word)
	return nil
}

// launcherKeys lists the Open MPI parameters that are meant for the launcher, in their old and new spellings.
func launcherKeys() []foreignSetting {
	flag := func(name string) func(*parser, string) error { return findOption(name).set }
	return []foreignSetting{
		{"plm_rsh_agent plm_ssh_agent orte_rsh_agent", func(p *parser, v string) error {
			first, _, _ := strings.Cut(v, ":") // it is a list of alternatives
			return flag("ssh")(p, first)
		}},
		{"plm_rsh_args plm_ssh_args", flag("ssh-args")},
		{"plm_rsh_no_tree_spawn plm_ssh_no_tree_spawn", sameAs("fan-out", "1000000")},
		{"orte_default_hostfile prte_default_hostfile", defaultHostFile(ownFile)},
		{"orte_set_default_slots prte_set_default_slots", func(p *parser, v string) (err error) {
			if !strings.EqualFold(v, "cores") {
				p.hosts.defaultSlots, err = count(v, 1)
			}
			return err
		}},
		{"orte_keep_fqdn_hostnames prte_keep_fqdn_hostnames", func(*parser, string) error { return nil }}, // names are never cut
		{"rmaps_base_oversubscribe", flag("oversubscribe")},
		{"rmaps_default_mapping_policy rmaps_base_mapping_policy", flag("map-by")},
		{"rmaps_default_ranking_policy rmaps_base_ranking_policy", flag("rank-by")},
		{"hwloc_base_binding_policy hwloc_default_binding_policy", flag("bind-to")},
		{"hwloc_base_use_hwthreads_as_cpus", flag("use-hwthread-cpus")},
		{"orte_abort_on_non_zero_status prte_abort_on_non_zero_status state_base_error_nonzero_exit", func(p *parser, v string) error {
			abort, err := boolean(v)
			p.Command.KeepGoing = !abort
			return err
		}},
		{"mca_base_env_list", func(p *parser, list string) error { return p.variables.exportList(list) }},
		{"oob_tcp_if_include prte_if_include", flag("iface")},
		{"orte_tmpdir_base prte_tmpdir_base", flag("tmpdir")},
	}
}

// foreignSetting is a setting of another launcher's, under any of its names.
type foreignSetting struct {
	names string
	set   func(*parser, string) error
}

func (p *parser) parameter(key, value string) error {
	if key == "" || strings.Contains(key, "=") {
		return job.Errorf("%q is not the name of a parameter", key)
	}
	for _, setting := range launcherKeys() {
		if slices.Contains(strings.Fields(setting.names), key) {
			p.variables.setForAll("OMPI_MCA_"+key, value)
			return within(key, setting.set(p, value))
		}
	}
	if p.flag == "prtemca" || job.Names("plm", "plm_*", "ras", "ras_*", "rmaps_*", "odls_*", "routed*", "oob_*", "prte_*")(key) {
		p.warn("the parameter %s has no effect in tutti", job.Show(key))
	}
	prefix := cmp.Or(map[string]string{"prtemca": "PRTE_MCA_", "pmixmca": "PMIX_MCA_"}[p.flag], "OMPI_MCA_")
	p.variables.setForAll(prefix+key, value)
	return nil
}

func (p *parser) tuneFile(paths string) error {
	for path := range strings.SplitSeq(paths, ",") {
		text, err := textfile.Read(path)
		if err != nil {
			return err
		}
		for _, entry := range mpilib.ParseParameters(text) {
			if rest, isParameter := strings.CutPrefix(entry, "OMPI_MCA_"); isParameter {
				key, value, _ := strings.Cut(rest, "=")
				err = p.parameter(key, value)
			} else {
				err = p.variables.export(entry)
			}
			if err != nil {
				return within(job.Show(path), err)
			}
		}
	}
	return nil
}

// readForeignVariables obeys the variables through which sites and tools such as Kubeflow configure other launchers.
func (p *parser) readForeignVariables() error {
	flag := func(name string) func(*parser, string) error { return findOption(name).set }
	settings := []foreignSetting{
		{"MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT", flag("timeout")},
		{"MPIEXEC_UNIVERSE_SIZE", flag("usize")},
		{"HYDRA_HOST_FILE", defaultHostFile(hydraFile)},
		{"I_MPI_HYDRA_HOST_FILE", defaultHostFile(intelFile)},
		{"HYDRA_IFACE I_MPI_HYDRA_IFACE", flag("iface")},
		{"I_MPI_PERHOST", flag("ppn")},
	}
	if !p.Env.Has("SLURM_JOB_ID") { // in its jobs, Slurm puts srun's options in these
		settings = append(settings,
			foreignSetting{"HYDRA_LAUNCH_EXTRA_ARGS HYDRA_LAUNCHER_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", flag("ssh-args")},
			foreignSetting{"HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC", flag("ssh")})
	}
	for _, key := range launcherKeys() {
		var names []string
		for name := range strings.FieldsSeq(key.names) {
			names = append(names, "OMPI_MCA_"+name, "PRTE_MCA_"+name)
		}
		settings = append(settings, foreignSetting{strings.Join(names, " "), key.set})
	}
	env := p.Env.Only(job.Names("OMPI_MCA_*", "PRTE_MCA_*", "HYDRA_*", "I_MPI_*", "MPIEXEC_*"))
	for _, setting := range settings {
		for name := range strings.FieldsSeq(setting.names) {
			if value := env.Get(name); value != "" {
				if err := setting.set(p, value); err != nil {
					return within(name, err)
				}
			}
		}
	}
	return nil
}
