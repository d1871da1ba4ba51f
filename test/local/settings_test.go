package local

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// TestEveryFlagOfTheRealLaunchersIsKnown takes the flags from their own help.
func TestEveryFlagOfTheRealLaunchersIsKnown(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	known := map[string]bool{}
	for _, flag := range regexp.MustCompile(`(?:^|[ ,])--?([\w-]+)`).FindAllStringSubmatch(s.Run("tutti help all").Stdout, -1) {
		known[flag[1]] = true
	}

	const hydras = `(?m)^    (-[\w/-]+)`
	for help, pattern := range map[string]string{
		testenv.Tool(t, "mpirun.openmpi") + " --allow-run-as-root --help all":  `(?m)^ {0,3}(-[\w|-]+)`,
		"cat " + testenv.Conda(t, "openmpi5") + "/share/prte/help-prterun.txt": `(?m)^\| "(--?[\w-]+)`,
		testenv.Conda(t, "mpich5") + "/bin/mpiexec.hydra --help":               hydras,
		testenv.Conda(t, "intel") + "/bin/mpiexec.hydra --help":                hydras,
	} {
		lines := regexp.MustCompile(pattern).FindAllStringSubmatch(s.Run(help+" 2>&1").Stdout, -1)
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
	s := NewShell(t)
	listed := s.Run("%s --all --parsable", testenv.Tool(t, "orte-info")).Stdout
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
	s.Run("set +o pipefail\n" + script).Prints("")
}

func TestAMessageCutsAHugeKey(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_SITE_CONFIG=site.toml")
	key := strings.Repeat("k", 1<<20)
	s.Write("site.toml", key+" = 1\n")
	refused := s.Run("tutti --report r.json -n 1 true; cat r.json").Mentions(`^tutti: site.toml:1: unknown key kkk`)
	refused.Check(len(refused.Stdout+refused.Stderr) < 5000, "a short message and a short report")

	s.Write("site.toml", "mca = 'orte_"+key[:100000]+" 1'\n")
	warned := s.Run("tutti -n 1 true").Exits(0).Mentions("has no effect in tutti$")
	warned.Check(len(warned.Stderr) < 5000, "a short warning")
}

func TestFilesOfSettings(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s := NewShell(t, "TUTTI_SITE_CONFIG=site.toml")
	s.Write("site.toml", "\ufeffx = ['WHO=site']\r\n\r\nPrepend-Rank = true\r\n")
	s.Run("tutti -n 1 printenv WHO").Succeeds().Prints("[0] site\n")
	s.Write(".config/tutti/config.toml", `genv = "WHO user"`)
	s.Write(".openmpi/mca-params.conf", "orte_tag_output = 1\n")
	s.Run("tutti -n 1 printenv WHO").Succeeds().Prints("[1,0]<stdout>: user\n")
	s.Run("tutti --no-config -n 1 printenv WHO").Exits(1).Prints("")
	s.Run("echo '-n 1 printenv WHO' >jobs; tutti pool -q --jobs jobs").Exits(0).Prints("[1,0]<stdout>: user\n")

	s.Run("chown 4242 .config/tutti/config.toml; tutti --tag-output=false -n 1 printenv WHO").Exits(0).Prints("site\n").
		Says(`^warning: .*config.toml was not read, since .* belongs to uid 4242$`)
}

func TestASubcommandNeverRunsAProgramOfItsName(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_NP=1")
	for line, want := range map[string]string{
		"help hosts": "^Hosts:", "version": `^tutti \d`, "pool echo pooled": "^pooled$", "status -h": "^usage",
		"doctor -h": "^usage",
	} {
		word := strings.Fields(line)[0]
		s.Write(word, "#!/bin/sh\necho the program\n")

		s.Run("PATH=$PWD:$PATH tutti %s", line).Succeeds().Shows(want)
		s.Run("tutti ./%s; PATH=$PWD:$PATH tutti -n 1 %[1]s", word).Succeeds().Prints("the program\nthe program\n")
	}
	s.Run("tutti version input.dat").Exits(125).Says("does not take input.dat", `is \./version$`)
}
