package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/launcher/verdict"
)

// reportOf returns the report that a line would have, whether or not it is refused.
func reportOf(t *testing.T, line string) (job.Command, string) {
	t.Helper()
	command, err := parseWithEnv(t, line)
	return command, string(verdict.Outcome{Failure: job.AsFailure(err)}.Report(command))
}

// The report knows by name which flags set variables. This tries the whole table, so that it cannot fall behind.
func TestWhateverSetsAVariableIsHiddenInReports(t *testing.T) {
	const secret = "s3c" // too short to be found by its text alone
	isSet := func(app job.App) bool {
		return slices.ContainsFunc(app.Env, func(entry string) bool { return strings.HasSuffix(entry, "="+secret) })
	}
	site := withFiles(t, "", "", "")
	found := 0

	for _, value := range []string{"A=" + secret, "A " + secret, "mca_base_env_list A=" + secret} {
		var lines []string
		for _, o := range options() {
			if o == findOption("iface") { // it hands Hydra's ranks a copy of tutti's own setting
				continue
			}
			for _, flag := range o.spellings() {
				lines = append(lines, flag+" "+value, "--"+bare(flag)+"="+value, "-"+bare(flag)+" "+value)
				if variable := o.variable(flag); variable != "" {
					lines = append(lines, variable+"='"+value+"'")
				}
			}
		}
		for line := range spelt(*findForeign("OMPI_MCA_mca_base_env_list").row, value) {
			lines = append(lines, line)
		}

		for _, line := range lines {
			command, report := reportOf(t, line+" app")
			if !slices.ContainsFunc(command.Spec.Apps, isSet) {
				continue
			}
			found++
			_, refusal := reportOf(t, line+" -n many app")
			if strings.Contains(report+refusal, secret) {
				t.Errorf("%s: got the reports\n%s%swant no value in them", line, report, refusal)
			}
		}
	}
	if found < 50 {
		t.Errorf("only %d lines set a variable, want 50 or more", found)
	}

	for name, text := range map[string]string{
		"site": "x = ['A=s3c']\ngenv = 'B s3c'\nmca = 'key s3c'", ".openmpi/mca-params.conf": "mca_base_env_list = A=s3c",
		"tune": "-x A=s3c\nkey = s3c\nmca_base_env_list = B=s3c", "apps": "-x A=s3c -env B s3c one",
	} {
		writeFile(t, name, text)
	}
	command, report := reportOf(t, site+"--tune tune --app apps")
	if !slices.ContainsFunc(command.Spec.Apps, isSet) || strings.Contains(report, secret) {
		t.Errorf("got %s, want no value from any file", report)
	}
}

func TestSlipsAndWrappersLeaveNoValueInAReport(t *testing.T) {
	amongFiles(t, map[string]string{"variables": "TOKEN=s3c\n", "nameless": "-x =s3c"})
	for _, line := range []string{
		"-x =s3c app", "-genv '' s3c app", "--mca key=s3c app", "--mca key=s3c x app", "-xA=s3c app", "-X A=s3c app",
		"--genvv A s3c app", "-n many --genvv A s3c app", "--prepend-env A s3c app", "TUTTI_X==s3c app",
		"OMPI_MCA_mca_base_env_list==s3c app", "--tune nameless app", "-hostfile variables app", "-rf variables app",
		"-genv I_MPI_PIN_DOMAIN omp:S3C app", "-x I_MPI_PERHOST=s3c app", "-x I_MPI_HYDRA_IFACE=s3c app",
		"-x I_MPI_HYDRA_HOST_FILE=s3c app", "--mca rmaps_base_mapping_policy core:s3c app", "PALS_NRANKS=s3c app",
		"-n 1 A=s3c app", "one : A=s3c B=s3c two", "--ssh-args -x -x A=s3c app", "-x 'A=b s3c' app", "-x 'A=\ns3c' app",
		"env -u B a=s3c c=s3c app", "/usr/bin/env 'A=b s3c' app", "docker run -e A=s3c --env=B=s3c --env C=s3c image",
		"sh -c 'A=s3c app; export B=\"b s3c\" C='\\''c s3c'\\'", "--wrap all 'env A=s3c' app",
		"--ssh-args '-o SetEnv=A=s3c' app", "--ssh-args=-oSetEnv=A=s3c app", "one mpirun -genv A s3c two",
		"-genvlist A=s3c app", "-envlist B,A=s3c app", "docker run -eA=s3c image", "bwrap --setenv A s3c app",
		"sudo A=s3c app", "sh -c 'A+=s3c app'",
	} {
		if _, report := reportOf(t, line); strings.Contains(strings.ToLower(report), "s3c") {
			t.Errorf("%s: got %swant no value in it", line, report)
		}
	}
}

func TestAReportKeepsAllThatIsNoVariablesValue(t *testing.T) {
	_, text := reportOf(t, "TUTTI_GRACE=3 -x A=1 -x B -genv C 1 --mca btl self --map-by core:PE=2 -n 1 app steps=1 -x 1")
	var report struct {
		Command  []string
		Settings []job.Setting
	}
	err := json.Unmarshal([]byte(text), &report)
	if err != nil {
		t.Fatal(err)
	}

	got := fmt.Sprint(report.Command[1:], "\n", given(job.Command{Given: report.Settings}))
	const want = "[-x A=... -x B -genv C ... --mca btl ... --map-by core:PE=2 -n 1 app steps=1 -x 1]\n" +
		"grace=3 from TUTTI_GRACE; x=A=... from command line; x=B from command line; genv=C ... from command line; " +
		"mca=btl ... from command line; map-by=core:PE=2 from command line; np=1 from command line"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
