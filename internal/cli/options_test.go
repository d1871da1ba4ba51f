package cli

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"tutti/internal/cli/config"
	"tutti/internal/command/schedulers"
	"tutti/internal/job"
)

// mustParse reads a line as a shell would: leading NAME=value words are the environment.
func mustParse(t *testing.T, line string) job.Command {
	t.Helper()
	command, err := parseWithEnv(t, line)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return command
}

func parseWithEnv(t *testing.T, line string) (job.Command, error) {
	t.Helper()
	words, err := splitWords(line)
	if err != nil {
		t.Fatal(err)
	}

	var env job.Env
	for len(words) > 0 && !strings.HasPrefix(words[0], "-") && strings.Contains(words[0], "=") {
		env = append(env, words[0])
		words = words[1:]
	}
	input := Input{Args: words, Env: env, Dir: "/work", Schedulers: schedulers.All()}
	if env.Has(config.SiteVariable) {
		input.Files = func() (config.Found, error) { return config.Load(env) }
	}
	invocation, err := Parse(input)
	return invocation.Command, err
}

// check parses each line, with a program after it, and compares one part of the result.
func check[T any](t *testing.T, part func(job.Command) T, cases map[string]T) {
	t.Helper()
	for line, want := range cases {
		got := part(mustParse(t, line+" app"))
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", line, got, want)
		}
	}
}

// refuses looks for a text in each line's error and advice.
func refuses(t *testing.T, cases map[string]string) {
	t.Helper()
	for line, want := range cases {
		_, err := parseWithEnv(t, line+" app")
		if err == nil {
			t.Errorf("%s was accepted", line)
			continue
		}

		got := strings.Join(job.AsFailure(err).Lines(), "; ")
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

// amongFiles runs the rest of a test in a directory that holds these files.
func amongFiles(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		writeFile(t, name, text)
	}
}

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	err := os.WriteFile(name, []byte(text), 0o600)
	if err != nil {
		t.Fatal(err)
	}
}

func TestSettings(t *testing.T) {
	amongFiles(t, map[string]string{"node": " <topology/> "})
	check(t, func(c job.Command) job.Settings { return c.Settings }, map[string]job.Settings{
		"":                               {},
		"--allow-singletons":             {AllowSingletons: true},
		"--no-spawn --no-sessions":       {Disabled: job.CanSpawn | job.CanSessions},
		"--no-connect --no-name-service": {Disabled: job.CanConnect | job.CanName},
		"TUTTI_NO_SPAWN=1 --no-spawn=no": {},
		"--libpmix none":                 {PMI: job.PMISettings{LibPMIx: job.NoLibrary}},
		"--libpmix lib/p.so":             {PMI: job.PMISettings{LibPMIx: "/work/lib/p.so"}},
		"--tmpdir link/../t":             {TempDir: "/work/link/../t"},
		"--keep-daemons":                 {KeepDaemons: true},
		"--no-trim":                      {NoTrim: true},
		"--slingshot manual --job-vni":   {Slingshot: job.SlingshotSettings{Mode: job.SlingshotByHand, JobVNI: true}},
		"--nearest-nic":                  {Slingshot: job.SlingshotSettings{NearestNIC: true}},
		"--share-topology ENV":           {Topology: job.TopologySettings{Sharing: job.ShareEnv}},
		"--stream-buffering 2":           {Buffering: job.BufferFully},
		"--stream-buffering none":        {Buffering: job.BufferNone},
		"--line-buffer":                  {Buffering: job.BufferLines, Dialect: job.DialectSettings{PALSNames: true}},
		"--line-buffer --line-buffer=no": {Dialect: job.DialectSettings{PALSNames: true}},
		"--ppn 2":                        {Dialect: job.DialectSettings{HydraNames: true, PALSNames: true}},
		"--ppn 2 --dialect intel":        {Dialect: job.DialectSettings{HydraNames: true}},
		"--topology 'core:2 pu:2'":       {Topology: job.TopologySettings{Machine: job.Machine{Synthetic: "core:2 pu:2"}}},
		"--topology node":                {Topology: job.TopologySettings{Machine: job.Machine{XML: []byte("<topology/>\n")}}},
		"--pmi-fd":                       {PMI: job.PMISettings{FD: true}},
		"--dialect openmpi4":             {Dialect: job.DialectSettings{OpenMPIName: true}},
		"--dialect hydra":                {Dialect: job.DialectSettings{HydraNames: true}},
	})
}

func TestLimitsOfTheJob(t *testing.T) {
	check(t, func(c job.Command) time.Duration { return c.Timeout }, map[string]time.Duration{
		"--timeout 2m":                      2 * time.Minute,
		"--timeout 1:30":                    90 * time.Second,
		"--timeout 1:02:00:00":              26 * time.Hour,
		"MPIEXEC_TIMEOUT=5":                 5 * time.Second,
		"TUTTI_TIMEOUT=6 MPIEXEC_TIMEOUT=5": 6 * time.Second,
	})
	check(t, func(c job.Command) int { return c.Universe }, map[string]int{
		"-usize 9":                9,
		"MPIEXEC_UNIVERSE_SIZE=4": 4,
		"MPIEXEC_UNIVERSE_SIZE=4 -usize INFINITE": 0,
	})
	check(t, func(c job.Command) bool { return c.KeepGoing }, map[string]bool{
		"-disable-auto-cleanup":                 true,
		"--mca orte_abort_on_non_zero_status 0": true,
		"--mca orte_abort_on_non_zero_status 1": false,
	})
}

func TestOutput(t *testing.T) {
	inDir := [job.Streams]string{"", "5%%/%j/rank.%r/stdout", "5%%/%j/rank.%r/stderr"}
	check(t, func(c job.Command) job.Output { return c.Output }, map[string]job.Output{
		"--tag-output":                  {Label: "[%j,%r]<%s>: "},
		"--label":                       {Label: "%h %r: "},
		"--timestamp-output -l":         {Label: "%t [%r] "},
		"-l -prepend-pattern %h:":       {Label: "%h:"},
		"--output rank,TIMESTAMP,merge": {Label: "%t [%r]<%s>: ", Merge: true},
		"--output tag":                  {Label: "[%j,%r]<%s>: "},
		"--merge-stderr-to-stdout":      {Merge: true},
		"--output-filename 5%":          {Files: inDir, Copy: true},
		"--output dir=5%:NOCOPY":        {Files: inDir, Folder: "5%"},
		"--output file=f":               {Files: [job.Streams]string{"", "f.%j.%r.out", "f.%j.%r.err"}, Copy: true},
		"-errfile-pattern e.%r":         {Files: [job.Streams]string{job.Stderr: "e.%r"}},

		"--output-directory d --output-filename 5%": {Files: inDir, Copy: true},
	})
	check(t, func(c job.Command) int { return c.Stdin }, map[string]int{
		"--stdin 3":    3,
		"--stdin none": job.NoRank,
		"-s all":       job.AllRanks,
		"-s":           0,
	})
}

func TestDialectIsJudgedFromTheFlags(t *testing.T) {
	check(t, func(c job.Command) string { return c.Dialect }, map[string]string{
		"-n 2":                "Open MPI 5, the default",
		"--bynode":            "Open MPI 4, from the flag --bynode",
		"-ppn 2":              "Hydra, from the flag -ppn",
		"-ppn 2 -rr":          "Intel MPI, from the flag -rr",
		"-ppn 2 --depth 2":    "PALS, from the flag --depth",
		"-ppn 2 -x A":         "Open MPI 5, the default, as the flags are of several",
		"--dialect pals -x A": "PALS, as asked",
	})

	got, err := Parse(Input{Name: "/usr/bin/mpiexec.hydra", Args: []string{"-x", "A", "app"}})
	if err != nil || got.Command.Dialect != "Hydra, from the name mpiexec.hydra" {
		t.Errorf("got %q, %v", got.Command.Dialect, err)
	}
}

func TestWhatHasNoEffectIsSaid(t *testing.T) {
	check(t, func(c job.Command) string { return strings.Join(c.Warnings, "; ") }, map[string]string{
		"--allow-run-as-root --mca pml ob1":  "",
		"-d -demux poll":                     "-d has no effect in tutti; -demux has no effect in tutti",
		"--map-by core:noinherit":            ":noinherit has no effect in tutti",
		"--display map,topo":                 "--display topo has no effect in tutti",
		"-binding 'pin=1;order=range'":       "-binding order=range has no effect in tutti",
		"--mca plm slurm":                    "the parameter plm has no effect in tutti",
		"-x UNSET -x A=1 -x A -x PYTHONPATH": "-x UNSET passes nothing on, since that variable is not set",
		"-genv I_MPI_PIN_ORDER scatter":      "I_MPI_PIN_ORDER has no effect in tutti; use --map-by and --rank-by",
		"I_MPI_PIN_DOMAIN=2:scatter":         "the layout scatter of I_MPI_PIN_DOMAIN has no effect in tutti",
	})
}

func TestRefusalsGiveTheNextStep(t *testing.T) {
	amongFiles(t, map[string]string{"empty.xml": "\n"})
	refuses(t, map[string]string{
		"--tag-otuput":          "unknown flag --tag-otuput; did you mean --tag-output?",
		"--oversub":             "did you mean --oversubscribe?",
		"--zzzzzz":              "see tutti --help",
		"--slingshot z":         "choose from checked, manual, unchecked",
		"--output tga":          "did you mean tag?",
		"--output dir=:nocopy":  "--output: the path is empty",
		"-wdir ''":              "-wdir: the path is empty",
		"-gdb":                  "tutti does not support this; use --stop-in-init",
		"--json":                "--json needs --dry-run",
		"--timeout -1":          "is not a time",
		"--topology empty.xml":  "empty.xml is empty",
		"--topology absent.xml": "cannot read absent.xml",
		"--topology ' '":        "the description is empty",
		"MPIEXEC_TIMEOUT=soon":  `MPIEXEC_TIMEOUT: "soon" is not a time`,
	})
}

func TestSplitWords(t *testing.T) {
	for text, want := range map[string][]string{
		" a\tb  # c":      {"a", "b"},
		`a#b '' "c d"e`:   {"a#b", "", "c de"},
		`a\ b '\' "\"\n"`: {"a b", `\`, `"\n`},
		"voilà $HOME *":   {"voilà", "$HOME", "*"},
	} {
		got, err := splitWords(text)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
}
