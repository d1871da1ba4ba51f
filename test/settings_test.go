package test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"tutti/test/testenv"
)

// TestEveryFlagOfTheRealLaunchersIsKnown takes the flags from their own help.
func TestEveryFlagOfTheRealLaunchersIsKnown(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	known := map[string]bool{}
	for _, flag := range regexp.MustCompile(`(?:^|[ ,])--?([\w-]+)`).FindAllStringSubmatch(s.run("tutti help all").stdout, -1) {
		known[flag[1]] = true
	}

	const hydras = `(?m)^    (-[\w/-]+)`
	for help, pattern := range map[string]string{
		testenv.Tool(t, "mpirun.openmpi") + " --allow-run-as-root --help all":  `(?m)^ {0,3}(-[\w|-]+)`,
		"cat " + testenv.Conda(t, "openmpi5") + "/share/prte/help-prterun.txt": `(?m)^\| "(--?[\w-]+)`,
		testenv.Conda(t, "mpich5") + "/bin/mpiexec.hydra --help":               hydras,
		testenv.Conda(t, "intel") + "/bin/mpiexec.hydra --help":                hydras,
	} {
		lines := regexp.MustCompile(pattern).FindAllStringSubmatch(s.run(help+" 2>&1").stdout, -1)
		if len(lines) < 30 {
			t.Errorf("%s shows only %d flags", help, len(lines))
		}
		for _, line := range lines {
			for _, flag := range strings.FieldsFunc(line[1], func(r rune) bool { return r == '|' || r == '/' }) {
				isCut := strings.HasSuffix(flag, "-") // at the edge of a table
				if !known[strings.TrimLeft(flag, "-")] && !isCut {
					t.Errorf("%s: %s is unknown", help, flag)
				}
			}
		}
	}
}

func TestOpenMPI4sLauncherParametersAreNeverSilent(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	listed := s.run("%s --all --parsable", testenv.Tool(t, "orte-info")).stdout
	forLauncher := regexp.MustCompile(`(?m)^ *mca:\w+:\w+:param:((?:rmaps|plm|ras|odls|hwloc_base)_\w+):value`)
	keys := forLauncher.FindAllStringSubmatch(listed, -1)
	if len(keys) < 50 {
		t.Fatalf("only %d parameters are listed", len(keys))
	}

	var script string
	for _, key := range keys {
		if key[1] != "hwloc_base_mem_bind_failure_action" { // the library reads it
			script += fmt.Sprintf("OMPI_MCA_%s=odd tutti --dry-run --topology pu:1 app 2>&1 | grep -c %[1]s | grep -qv ^0 || echo %[1]s\n", key[1])
		}
	}
	s.run("set +o pipefail\n" + script).prints("")
}

func TestABadSettingRunsNothing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for _, setting := range []string{
		"tutti --mca orte_rankfile /nonexistent", "OMPI_MCA_orte_rankfile=/nonexistent tutti", "PALS_NRANKS=1x tutti",
		"OMPI_MCA_orte_allocation_required=1 tutti",
	} {
		s.run("rm -f r.json; %s --report r.json -n 1 echo ran", setting).exits(125).prints("")
		s.run("cat r.json").shows(`"status":125`)
	}

	s.write(".openmpi/mca-params.conf", "rmaps_base_mapping_policy = nowhere\n")
	s.run("tutti -n 1 echo ran").exits(125).prints("").says(`mca-params.conf:1: .*"nowhere"$`, "--no-config$")

	s.write(".openmpi/mca-params.conf", "orte_allocation_required = 1\n")
	s.run("tutti pool echo ran").exits(125).prints("").says("asks for an allocation", "sbatch")
	s.run("hostname >nodes; PBS_NODEFILE=nodes tutti -n 1 echo ran").succeeds().prints("ran\n")
}

func TestAMessageCutsAHugeKey(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_SITE_CONFIG=site.toml")
	key := strings.Repeat("k", 1<<20)
	s.write("site.toml", key+" = 1\n")
	refused := s.run("tutti --report r.json -n 1 true; cat r.json").mentions(`^tutti: site.toml:1: unknown key kkk`)
	refused.check(len(refused.stdout+refused.stderr) < 5000, "a short message and a short report")

	s.write("site.toml", "mca = 'orte_"+key[:100000]+" 1'\n")
	warned := s.run("tutti -n 1 true").exits(0).mentions("has no effect in tutti$")
	warned.check(len(warned.stderr) < 5000, "a short warning")
}

func TestFilesOfSettings(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newShell(t, "TUTTI_SITE_CONFIG=site.toml")
	s.write("site.toml", "\ufeffx = ['WHO=site']\r\n\r\nPrepend-Rank = true\r\n")
	s.run("tutti -n 1 printenv WHO").succeeds().prints("[0] site\n")
	s.write(".config/tutti/config.toml", `genv = "WHO user"`)
	s.write(".openmpi/mca-params.conf", "orte_tag_output = 1\n")
	s.run("tutti -n 1 printenv WHO").succeeds().prints("[1,0]<stdout>: user\n")
	s.run("tutti --no-config -n 1 printenv WHO").exits(1).prints("")
	s.run("echo '-n 1 printenv WHO' >jobs; tutti pool -q --jobs jobs").exits(0).prints("[1,0]<stdout>: user\n")

	s.run("chown 4242 .config/tutti/config.toml; tutti --tag-output=false -n 1 printenv WHO").exits(0).prints("site\n").
		says(`^warning: .*config.toml was not read, since .* belongs to uid 4242$`)
}

func TestHelp(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("tutti --help | wc -l").succeeds().shows(`^[1-5]\d$`)
	for _, topic := range []string{"hosts", "map-by", "pool", "status", "doctor", "all"} {
		s.run("tutti help %s", topic).succeeds().prints(s.run("tutti --help %s", topic).succeeds().stdout)
	}
	s.run("tutti pool --help; tutti doctor -h; tutti status -h").succeeds().
		shows(`(?s)^usage: tutti pool.*--max-failures.*^usage: tutti doctor.*^usage: tutti status`)
	s.run("ln -s $(command -v tutti) mpirun; ./mpirun --help").succeeds().shows("--use-hwthread-cpus").shows("-gtoolfile")
	s.run("tutti help hots").exits(125).says("unknown value", "did you mean hosts")
	s.run("tutti version").succeeds().prints(s.run("tutti --version").stdout)
}

func TestASubcommandNeverRunsAProgramOfItsName(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_NP=1")
	for line, want := range map[string]string{
		"help hosts": "^Hosts:", "version": `^tutti \d`, "pool echo pooled": "^pooled$", "status -h": "^usage",
		"doctor -h": "^usage",
	} {
		word := strings.Fields(line)[0]
		s.write(word, "#!/bin/sh\necho the program\n")

		s.run("PATH=$PWD:$PATH tutti %s", line).succeeds().shows(want)
		s.run("tutti ./%s; PATH=$PWD:$PATH tutti -n 1 %[1]s", word).succeeds().prints("the program\nthe program\n")
	}
	s.run("tutti version input.dat").exits(125).says("does not take input.dat", `is \./version$`)
}

func TestAReportIsARecordOfTheRun(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	s.write("work", `#!/usr/bin/python3
import os, time
rank = int(os.environ["TUTTI_RANK"])
held = b"x" * (rank * 200 << 20)
while time.process_time() < rank * 0.5: pass
print(rank, os.getpid())
`)
	for _, launcher := range []string{"tutti -host n1,n2", "srun -Q --mpi=pmi2 -N 2 tutti"} {
		ran := s.run("TUTTI_GRACE=3 %s --report r.json ./work", launcher).succeeds()
		var report struct {
			Command  []string
			Versions struct{ Tutti, LibPMIx string }
			Settings []struct{ Name, Value, Origin string }
			Ranks    []struct {
				PID     int
				CPUs    string
				Seconds float64 `json:"cpu_seconds"`
				RSS     int     `json:"max_rss"`
			}
		}
		text, err := os.ReadFile(s.dir + "/r.json")
		must(t, err)
		must(t, json.Unmarshal(text, &report))

		idle, busy := report.Ranks[0], report.Ranks[1]
		ran.printsLines(fmt.Sprint("0 ", idle.PID), fmt.Sprint("1 ", busy.PID))
		ran.check(busy.Seconds >= 0.5 && idle.Seconds < busy.Seconds && idle.CPUs != "", "CPUs and their time in %s", text)
		ran.check(busy.RSS > 200<<20 && busy.RSS < 400<<20 && idle.RSS < 100<<20, "bytes in %s", text)
		ran.check(strings.HasSuffix(strings.Join(report.Command, " "), " --report r.json ./work"), "the command in %s", text)
		ran.check(report.Versions.Tutti != "" && report.Versions.LibPMIx != "", "versions in %s", text)
		ran.check(strings.Contains(fmt.Sprint(report.Settings), "{grace 3 TUTTI_GRACE}"), "the settings in %s", text)
	}
}

func TestPortsKeepToTheirRange(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	// This firewall refuses all of the kernel's own choices on n2, and none of Slurm's ports.
	s.on("n2").run(`nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; };
		add rule inet wall in iif != lo tcp dport 32768-60999 tcp flags syn / syn,ack reject with tcp reset'`).succeeds()
	s.run(salloc.tutti(2, "-ppn 1 hostname")).exits(125)
	s.run(salloc.tutti(2, "--port-range 20000-20009 -ppn 1 hostname")).succeeds().printsLines("n1", "n2")
	s.run("srun -Q --mpi=pmi2 -N 2 tutti --port-range 20000 hostname").succeeds().printsLines("n1", "n2")

	const port = "tutti --port-range 20020 --framework torch -n 1 "
	s.run(port + "printenv MASTER_PORT").succeeds().prints("20020\n")
	s.run(port + port + "true").exits(125).mentions("none of --port-range 20020-20020 can be had")
}

func TestSettingsThatNeedACluster(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	const where = ` sh -c 'echo $TUTTI_RANK $(hostname)'`
	s.write("hosts", "n1\nn1\nn2\nn1\n")
	for _, flags := range []string{"-f hosts", "--hostfile hosts --map-by seq"} {
		s.run("tutti "+flags+where).succeeds().printsLines("0 n1", "1 n1", "2 n2", "3 n1")
	}
	s.run("echo n1 port=22 >hosts; tutti -hostfile hosts -n 1 hostname").succeeds().prints("n1\n")
	s.run("echo n1 port=2299 >hosts; tutti -hostfile hosts -n 1 hostname").exits(125).mentions("port 2299")
	s.run("tutti -iface nosuch -host n1 true").exits(0).says("-iface nosuch names no interface")

	const parent = ` -n 1 sh -c 'echo ${SSH_CONNECTION:+over ssh}'`
	s.run("salloc -Q -w n1 env HYDRA_LAUNCHER=ssh tutti" + parent).succeeds().prints("over ssh\n")
	s.run("srun -Q --mpi=pmi2 -N 2 env HYDRA_LAUNCHER=ssh tutti printenv TUTTI_SIZE").succeeds().prints("2\n2\n")
	s.run("srun -Q --mpi=pmi2 -N 2 tutti --output-filename logs true").exits(125).says("^--output-filename: srun ", "")
	s.run("TUTTI_OUTPUT_FILENAME=logs srun -Q --mpi=pmi2 -N 2 tutti true; ls").exits(0).prints("hosts\n").says("under srun, its own --label")

	labelled := s.run("tutti --output tag-detailed -host n2 sh -c 'echo $$'").succeeds()
	pid := strings.Fields(labelled.stdout)[1]
	labelled.prints("[1,0][n2:" + pid + "]<stdout>: " + pid + "\n")
}
