package cli

import (
	"fmt"
	"strings"
	"testing"

	"tutti/internal/job"
)

// eachApp describes the programs, with a bar between them.
func eachApp(describe func(job.App) string) func(job.Command) string {
	return func(c job.Command) string {
		var parts []string
		for _, app := range c.Spec.Apps {
			parts = append(parts, describe(app))
		}
		return strings.Join(parts, "|")
	}
}

func TestWhichProgramsGetAVariable(t *testing.T) {
	amongFiles(t, map[string]string{"tune": "pml = ob1\n-x A=1\n"})
	check(t, eachApp(func(app job.App) string { return strings.Join(app.Env, " ") }), map[string]string{
		"one : -x A=1 two :":                               "|A=1|A=1",
		"--dialect openmpi4 one : -x A=1 two :":            "|A=1|",
		"OMPI_MCA_mca_base_envar_file_prefix=tune":         "OMPI_MCA_pml=ob1 A=1",
		"HYDRA_IFACE=ib0":                                  "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE=ib0",
		"I_MPI_PORT_RANGE=5000:5009":                       "FI_TCP_PORT_LOW_RANGE=5000 FI_TCP_PORT_HIGH_RANGE=5009",
		"one : -env A 1 two :":                             "|A=1|",
		"one : -genv A=1 two :":                            "A=1|A=1|A=1",
		"-env A=own -x A=x -genv A all one :":              "A=own|A=x",
		"A=0 -x A=1 one : -x A":                            "A=1|A=0",
		"'TUTTI_GENV=A b c'":                               "A=b c",
		"--mca pml ob1 --pmixmca gds hash":                 "OMPI_MCA_pml=ob1 PMIX_MCA_gds=hash",
		"--tune tune":                                      "OMPI_MCA_pml=ob1 A=1",
		"B=2 'OMPI_MCA_mca_base_env_list=A=1;B'":           "A=1 B=2",
		"PATH=/bin --prefix mpi":                           "PATH=/work/mpi/bin:/bin LD_LIBRARY_PATH=/work/mpi/lib",
		"-iface ib0":                                       "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE=ib0",
		"MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE=a -iface ib0": "",
	})

	const login = "HOME LOGNAME SHELL TMPDIR USER]"
	check(t, eachApp(func(app job.App) string { return fmt.Sprint(app.Filtered, app.Inherit) }), map[string]string{
		"-envnone one :":                 "true [" + login + "|false []",
		"-genvnone one : -envall":        "true [" + login + "|false []",
		"HYDRA_ENV=none -genvall":        "false []",
		"-genvlist A,B one : -envlist C": "true [A B " + login + "|true [C " + login,
	})
}

func TestOpenMPIsFilesOverrideTheEnvironment(t *testing.T) {
	site := withFiles(t, "", "", "")
	writeFile(t, ".openmpi/mca-params.conf", "-x A=filed\nmca_base_env_list_delimiter = +\n")
	got := mustParse(t, site+"A=own 'OMPI_MCA_mca_base_env_list=B=1+C=2' app").Spec.Apps[0].Env
	if want := "A=filed B=1 C=2"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestConfigFile(t *testing.T) {
	amongFiles(t, map[string]string{
		"apps":   "# a comment \\\n-n 2 one \\\n 'a b'\n\n-wdir sub two : three\n",
		"nested": "--app apps",
		"empty":  "# nothing yet\n",
		"flags":  "-n 2\n",
		"wrong":  "one\n-n many two",
	})
	describe := func(app job.App) string { return fmt.Sprintf("%d %q %s", app.Count, app.Argv, app.Dir) }
	check(t, eachApp(describe), map[string]string{
		"-n 3 --app apps": `2 ["one" "a b"] |3 ["two"] /work/sub|3 ["three"] |0 ["app"] `,
		"-gwdir /d one :": `0 ["one"] /d|0 ["app"] /d`,
		"--no-mpmd one :": `0 ["one" ":" "app"] `,
	})
	refuses(t, map[string]string{
		"--app nested": "nested:1: --app: one such file cannot name another",
		"--app wrong":  "wrong:2: -n: ",
		"--app absent": "cannot read absent",
	})
	for _, file := range []string{"empty", "flags"} {
		_, err := parseWithEnv(t, "--app "+file)
		if want := file + " names no program"; fmt.Sprint(err) != want {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBadVariables(t *testing.T) {
	amongFiles(t, map[string]string{"tune": "rmaps_base_oversubscribe = maybe"})
	refuses(t, map[string]string{
		"-env =1":     "names no variable",
		"-genv":       "-genv: app needs a value",
		"--mca":       "--mca: app needs a value",
		"--mca a=b c": "is not the name of a parameter",
		"--tune tune": `--tune: tune: rmaps_base_oversubscribe: unknown value "maybe"`,
	})
}
