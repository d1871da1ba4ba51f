package cli

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"tutti/internal/job"
)

// spelt gives each way to write a row's setting with a value, as a line for the parser and the name in it.
func spelt(row foreign, value string) map[string]string {
	lines := map[string]string{}
	if row.flags != "" {
		for _, flag := range row.option().spellings() {
			lines[flag+"='"+value+"'"] = bare(flag)
		}
	}
	for name := range strings.FieldsSeq(strings.ReplaceAll(row.variables, "*", "NOVEL")) {
		lines[name+"='"+value+"'"] = name
	}
	for key := range strings.FieldsSeq(strings.ReplaceAll(row.parameters, "*", "novel")) {
		newer := strings.NewReplacer("orte_", "prte_", "plm_rsh_", "plm_ssh_").Replace(key)
		if !strings.HasPrefix(key, "orte_") && !strings.HasPrefix(key, "plm_rsh_") {
			newer = key
		}
		lines["--mca "+key+" '"+value+"'"], lines["OMPI_MCA_"+key+"='"+value+"'"] = key, key
		lines["--prtemca "+newer+" '"+value+"'"], lines["PRTE_MCA_"+newer+"='"+value+"'"] = newer, newer
	}
	return lines
}

// launchersPart also leaves out the parameters that --mca passes on to the ranks.
func launchersPart(c job.Command) job.Command {
	c = effect(c)
	c.Spec.Apps[0].Env = c.Spec.Apps[0].Env.Without(job.Names("OMPI_MCA_*", "PRTE_MCA_*"))
	return c
}

func TestEveryForeignSettingMeetsItsFate(t *testing.T) {
	amongFiles(t, map[string]string{"hosts": "a:2\n", "ranks": "rank 0=a slot=0\n", "tools": "strace:0\n",
		"tuned": "orte_tag_output = 1\n"})
	// Some rows undo a default, and so show only after a setting that they override.
	bases := []string{"", "--keep-going --label --line-buffer --hostfile hosts -genvnone "}
	values := []string{
		"1", "0", "2", "core", "node", "2:core", "local", "hosts", "ranks", "tools", "strace:0", "ssh", "none", "A=1", "TERM",
		"timeout=1", "map", "seq", "user", "unit", "scatter", "lib", "hbw_bind", "hwloc",
		"tuned",
	}
	const rest = " --dialect openmpi5 app"
	plain := launchersPart(mustParse(t, rest))

	for _, row := range foreignTable() {
		shown := map[string]bool{}
		for _, value := range values {
			for line, name := range spelt(row, value) {
				command, err := parseWithEnv(t, line+rest)
				key := strings.ReplaceAll(line, "'"+value+"'", "")

				switch kind := row.fate.kind; {
				case kind == isHarmless:
					shown[key] = shown[key] || err == nil && reflect.DeepEqual(launchersPart(command), plain)
				case kind == isObeyed:
					shown[key] = shown[key] || changes(t, bases, line, rest)
				case kind == isRefused && (err != nil || row.fate.matters == nil):
					shown[key] = shown[key] || strings.Contains(fmt.Sprint(err), name+": tutti does not support")
				default:
					shown[key] = shown[key] || err == nil && len(command.Warnings) == 1 && strings.Contains(command.Warnings[0], name)
				}
			}
		}
		for spelling, met := range shown {
			if !met && !isSettledLater(spelling) {
				t.Errorf("%s does not meet its fate, %d", spelling, row.fate.kind)
			}
		}
	}
}

// isSettledLater is for those that show only on a bare line of a host file or as a refusal, or in an allocation,
// or beside another setting. Other tests have them.
func isSettledLater(spelling string) bool {
	const names = `_set_default_slots\b|_allocation_required|[ _]ras[ =]|(?i:rmk)|_delimiter`
	return regexp.MustCompile(names).MatchString(spelling)
}

// changes reports whether a setting alters some command, and earns no warning.
func changes(t *testing.T, bases []string, line, rest string) bool {
	t.Helper()
	for _, base := range bases {
		changed := base + line
		if !strings.HasPrefix(line, "-") {
			changed = line + " " + base
		}
		command, err := parseWithEnv(t, changed+rest)
		if err == nil && len(command.Warnings) == 0 && !reflect.DeepEqual(launchersPart(command), launchersPart(mustParse(t, base+rest))) {
			return true
		}
	}
	return false
}

func TestNoForeignNameHasTwoRows(t *testing.T) {
	seen := map[string]bool{}
	for _, row := range foreignTable() {
		for _, name := range row.names() {
			if seen[name] {
				t.Errorf("%s is in the table twice", name)
			}
			seen[name] = true
		}
	}
}

func TestWhatOtherProgramsSetForThemselvesChangesNothing(t *testing.T) {
	plain := effect(mustParse(t, "app"))
	for _, variables := range []string{
		"SLURM_JOB_ID=1 HYDRA_BOOTSTRAP=slurm I_MPI_HYDRA_BOOTSTRAP=slurm HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher " +
			"OMPI_MCA_plm_slurm_args=--external-launcher PRTE_MCA_plm_slurm_args=--external-launcher",
		"PALS_RANKID=0 PALS_DEPTH=8 PALS_NRANKS=4 PALS_PMI=pmix PALS_APID=1",
		"HYDRA_FULL_ERROR=1 MPIEXEC_EXECUTABLE=mpirun I_MPI_ROOT=/opt I_MPI_DEBUG=5 OMPI_MCA_btl=self OMPI_MCA_ess=pmi",
		"OMPI_MCA_orte_xml_output=0 I_MPI_PIN_RESPECT_CPUSET=enable",
	} {
		if got := effect(mustParse(t, variables+" app")); !reflect.DeepEqual(got, plain) {
			t.Errorf("%s: got %+v", variables, got)
		}
	}
}

func TestForeignSettingsMeanWhatTheirFlagsDo(t *testing.T) {
	for foreign, own := range map[string]string{
		"--mca hwloc_base_cpu_list 1":             "--cpu-list 1",
		"--mca hwloc_base_report_bindings 1":      "--report-bindings",
		"PRTE_MCA_prte_tag_output=true":           "--tag-output",
		"HYDRA_BINDING=core HYDRA_MAPPING=socket": "--bind-to core --map-by socket",
		"I_MPI_HYDRA_BOOTSTRAP=ssh":               "--launcher ssh",
		"I_MPI_FAULT_CONTINUE=enable":             "--keep-going",
		"PALS_NRANKS=4 PALS_PPN=2 PALS_DEPTH=3":   "-n 4 -ppn 2 --depth 3",
		"--ppr 2:socket":                          "--map-by ppr:2:socket",
		"--mca rmaps seq -H a,b":                  "--map-by seq -H a,b",
		"MPIEXEC_PORT_RANGE=5000:5009":            "--port-range 5000-5009",
		"--runtime-options TIMEOUT=1:00,error-nonzero-status=false,get-stack-traces": "--timeout 60 --keep-going",
	} {
		const rest = " --dialect openmpi5 app"
		got, want := launchersPart(mustParse(t, foreign+rest)), launchersPart(mustParse(t, own+rest))
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", foreign, got, want)
		}
	}
}
