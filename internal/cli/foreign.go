package cli

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// foreign is one setting of other launchers, under all its names. A name that ends in * stands for all that begin so
// and have no row of their own.
type foreign struct {
	// flags, value and flagOnly are as an option's names, value and flagOnly.
	flags, value string
	flagOnly     bool
	// parameters are Open MPI's, as version 4 spells them where version 5 has only another prefix.
	parameters string
	variables  string
	// unless is a variable that shows these to have been set by a scheduler or an outer launcher, for its own use.
	unless string
	fate   fate
}

// Foreign is a row of the table of other launchers' settings, for the tests that compare tutti with those launchers.
type Foreign struct {
	// Names has its flags with their dashes, its variables and its parameters.
	Names []string
	// Followed means that tutti claims to do what it asks: it is obeyed or harmless.
	Followed bool
}

// ForeignSettings lists the table's rows.
func ForeignSettings() []Foreign { return describeRows(foreignTable()) }

func describeRows(table []foreign) (rows []Foreign) {
	for _, row := range table {
		names := slices.Concat(row.option().spellings(), strings.Fields(row.variables), strings.Fields(row.parameters))
		rows = append(rows, Foreign{names, row.fate.kind == isObeyed || row.fate.kind == isHarmless})
	}
	return rows
}

// option makes an option of a row that has flags.
func (row *foreign) option() *option {
	f := row.fate
	o := &option{names: row.flags, value: row.value, flagOnly: row.flagOnly || f.kind == isIgnored ||
		f.kind == isRefused}
	o.help = strings.TrimSuffix(map[fateKind]string{
		isHarmless: "what tutti does anyway", isIgnored: "ignored, with a warning; ", isRefused: "refused; ",
	}[f.kind]+f.note, "; ")
	if f.matters != nil {
		o.help = "refused where it could change the result; " + f.note
	}

	o.set = func(p *parser, value string) error {
		if f.kind != isObeyed && row.value == "" && isOff(value) {
			return nil
		}
		return f.meet(p, "-"+p.flag, value)
	}
	return o
}

func foreignOptions() (all []*option) {
	for _, row := range foreignTable() {
		if row.flags != "" {
			all = append(all, row.option())
		}
	}
	return all
}

// foreignName is a parameter, with OMPI_MCA_ before it, or a variable. Of two that are set, the later in the table
// wins.
type foreignName struct {
	name     string
	position int
	row      *foreign
}

var (
	foreignIndex     map[string]foreignName
	foreignIndexOnce sync.Once
)

func indexForeignNames() {
	foreignIndex = map[string]foreignName{}
	for _, row := range foreignTable() {
		for _, name := range row.names() {
			foreignIndex[name] = foreignName{name, len(foreignIndex), &row}
		}
	}
}

func (row *foreign) names() []string {
	names := strings.Fields(row.variables)
	for key := range strings.FieldsSeq(row.parameters) {
		names = append(names, "OMPI_MCA_"+key)
	}
	return names
}

// plainName gives a parameter's variable as the table has it, in the spelling of Open MPI 4.
func plainName(name string) string {
	for _, prefix := range [][2]string{
		{"PRTE_MCA_", "OMPI_MCA_"}, {"OMPI_MCA_prte_", "OMPI_MCA_orte_"}, {"OMPI_MCA_plm_ssh_", "OMPI_MCA_plm_rsh_"},
	} {
		if rest, has := strings.CutPrefix(name, prefix[0]); has {
			name = prefix[1] + rest
		}
	}
	return name
}

// findForeign gives no row for a name that is not meant for a launcher. All of PRRTE's are.
func findForeign(name string) foreignName {
	foreignIndexOnce.Do(indexForeignNames)
	plain := plainName(name)

	found := foreignIndex[plain]
	for end := min(len(plain), 64); found.row == nil && end > 0; end-- {
		found = foreignIndex[plain[:end]+"*"]
	}
	if found.row == nil && strings.HasPrefix(name, "PRTE_MCA_") {
		found = foreignIndex["PRTE_MCA_*"]
	}
	found.name = name
	return found
}

// foreignVariables lists those through which sites and tools such as Kubeflow configure other launchers, in the
// order in which they apply.
func foreignVariables(env job.Env) (set []foreignVariable) {
	isCandidate := job.Names("OMPI_MCA_*", "PRTE_MCA_*", "HYDRA_*", "I_MPI_*", "MPIEXEC_*", "MPICH_*", "MPIR_*",
		"PALS_*")
	for _, entry := range env.Only(isCandidate).With() {
		name, value, _ := strings.Cut(entry, "=")
		if found := findForeign(name); found.row != nil && value != "" {
			set = append(set, foreignVariable{found, value})
		}
	}
	slices.SortFunc(set, func(a, b foreignVariable) int {
		return cmp.Or(a.position-b.position, strings.Compare(a.name, b.name))
	})
	return set
}

type foreignVariable struct {
	foreignName
	value string
}

func (p *parser) readVariable(v foreignVariable) error {
	p.origin = v.name
	err := p.meetRow(v.row, wording.Show(v.name), v.name, v.value)
	return within(wording.Show(v.name), err)
}

// readRankVariables is for Intel's variables, which its launcher also takes from -genv and -env. Flags win over them.
func (p *parser) readRankVariables(apps []job.App) error {
	defer func() { p.origin = commandLine }()
	isIntels := job.Names("I_MPI_*")
	met := p.Env.Only(isIntels)

	for i, app := range apps {
		for _, v := range foreignVariables(app.Env.Only(isIntels)) {
			f := v.row.fate
			if met.Get(v.name) == v.value || p.record.isStated(f.flag) {
				continue
			}
			if i > 0 && f.kind == isObeyed {
				v.row = &foreign{fate: obeyed("", onlyForTheFirstProgram(f))}
			}

			err := p.readVariable(v)
			if err != nil {
				return err
			}
			met = append(met, v.name+"="+v.value)
		}
	}
	return nil
}

// onlyForTheFirstProgram is for a later program's own value of a variable, of which a launch has one. A binding
// changes only speed.
func onlyForTheFirstProgram(f fate) func(*parser, string) error {
	return func(p *parser, value string) error {
		if !f.pins {
			return unsupported("set it for all programs, with -genv")
		}
		p.warnOfNoEffect(p.flag, "the first program's variables bind all ranks")
		return f.obey(p, value)
	}
}

// parameterVariable returns the variable that a spelling of --mca sets.
func parameterVariable(flag, key string) string {
	prefixes := map[string]string{"prtemca": "PRTE_MCA_", "pmixmca": "PMIX_MCA_", "gpmixmca": "PMIX_MCA_"}
	return cmp.Or(prefixes[flag], "OMPI_MCA_") + key
}

// parameter takes one from --mca or --tune, which the ranks get too.
func (p *parser) parameter(key, value string) error {
	if before, _, assigns := strings.Cut(key, "="); key == "" || assigns {
		return job.Errorf("%q is not the name of a parameter", key[:min(len(before)+1, len(key))]).
			Advise("put a space between the name and the value")
	}
	name := parameterVariable(p.flag, key)
	p.variables.setForAll(name, value)
	return p.meetParameter(name, key, value)
}

func (p *parser) meetParameter(variable, key, value string) error {
	row := findForeign(variable).row
	if row == nil || value == "" {
		return nil
	}
	err := p.meetRow(row, "the parameter "+wording.Show(key), key, value)
	return within(wording.Show(key), err)
}

// meetRow gives a parameter or a variable its fate, and records one that is obeyed.
func (p *parser) meetRow(row *foreign, called, name, value string) error {
	f := row.fate
	if f.isFine(value) || row.unless != "" && p.Env.Has(row.unless) {
		return nil
	}

	meet := func(p *parser, value string) error { return f.meet(p, called, value) }
	if f.kind != isObeyed {
		return meet(p, value)
	}
	return p.apply(setting{&option{value: "VALUE", set: meet, repeats: true}, name, []string{value}})
}
