package cli

import (
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
)

func TestOnlyTorchrunsOwnFlagsChooseItsDialect(t *testing.T) {
	check(t, func(c job.Command) string { return c.Dialect }, map[string]string{
		"--nproc_per_node=2":          "torchrun, from the flag --nproc_per_node",
		"-x A=1 --nnode 1 -t3 -m":     "torchrun, from the flag -m",
		"--max_restarts 1":            "torchrun, from the flag --max_restarts",
		"--max-restarts 1":            "Open MPI 5, the default",
		"PET_NPROC_PER_NODE=2":        "Open MPI 5, the default",
		"--report --standalone":       "Open MPI 5, the default",
		"-n 1 other --nproc-per-node": "Open MPI 5, the default",
	})
}

func TestNoFlagMakesAnMPIsLauncherATorchrun(t *testing.T) {
	for _, name := range []string{"mpirun", "/usr/bin/mpiexec", "mpiexec.hydra", "orterun"} {
		_, err := Parse(Input{Name: name, Args: strings.Fields("-n 2 --tee 3 app.py")})
		if err == nil || !strings.Contains(job.AsFailure(err).Advice, "it is torchrun's") {
			t.Errorf("%s: got %v, want --tee refused as torchrun's", name, err)
		}
	}
}

func TestADefaultCountDoesNotCutTorchrunsShort(t *testing.T) {
	check(t, func(c job.Command) int { return c.Spec.Apps[0].Count }, map[string]int{
		"TUTTI_NP=1 --nproc-per-node 2":      0,
		"TUTTI_NP=1 --nproc-per-node gpu":    0,
		"TUTTI_NP=4 -n 4 --nproc-per-node 2": 4,
		"--nproc-per-node 2 -n 4":            4,
	})
}

func TestOneNodeMeetsWhereTheLineSays(t *testing.T) {
	place := func(c job.Command) string {
		env := c.Spec.Env.With(c.Spec.Apps[0].Env)
		return fmt.Sprintf("%s:%s %d", env.Get("MASTER_ADDR"), env.Get("MASTER_PORT"), c.Settings.Torchrun.Port)
	}
	check(t, place, map[string]string{
		"--master-addr a --master-port 7":            "a:7 7",
		"--master-port 7 -host a,b":                  ":7 0",
		"--master-port 7 --standalone":               ": 0",
		"--master-port 7 --rdzv-endpoint [::1]:8":    "::1:8 8",
		"--rdzv-endpoint [::1]":                      "::1: 0",
		"--rdzv-endpoint localhost:0":                "localhost: 0",
		"--rdzv-endpoint a:8 --rdzv-backend c10d":    ": 0",
		"MASTER_ADDR=a MASTER_PORT=7 --local-addr b": "b: 0",
	})
}

func TestPythonMayBeThatOfTorchrunsFirstLine(t *testing.T) {
	for script, want := range map[string]string{
		"#!/opt/bin/python3.10\nimport sys\n": "/opt/bin/python3.10",
		"#!/usr/bin/env bash\n":               "python3",
		"\x7fELF":                             "python3",
	} {
		folder := t.TempDir()
		writeFile(t, folder+"/torchrun", script)
		got := pythonOf(Input{Name: "tutti", Env: job.Env{"PATH=" + folder}})
		if got != want {
			t.Errorf("%q: got %s, want %s", script, got, want)
		}
	}
}

func TestTorchrunsProgramRunsInPython(t *testing.T) {
	check(t, func(c job.Command) string { return strings.Join(c.Spec.Apps[0].Argv, " ") }, map[string]string{
		"--standalone a.py : -m":                  "python3 -u a.py : -m app",
		"PYTHON_EXEC=py -m":                       "py -u -m app",
		"PET_MODULE=1 --standalone":               "python3 -u -m app",
		"PET_NO_PYTHON=0 --standalone":            "python3 -u app",
		"PYTHON_EXEC=py --no_python":              "app",
		"PYTHON_EXEC=py --run-path --no-python":   "python3 -u app",
		"--standalone -- --odd.py --no-python -t": "python3 -u --odd.py --no-python -t app",
	})
}

func TestPythonIsThatOfTorchrunsEnvironment(t *testing.T) {
	root := t.TempDir()
	for _, path := range strings.Fields(`links/bin/torchrun links/bin/python bare/bin/python bare/pyvenv.cfg
		venv/bin/torchrun venv/bin/python venv/pyvenv.cfg conda/bin/torchrun conda/bin/python conda/conda-meta`) {
		folder, _, _ := strings.Cut(path, "/")
		err := os.MkdirAll(root+"/"+folder+"/bin", 0o700)
		if err != nil {
			t.Fatal(err)
		}
		writeFile(t, root+"/"+path, "")
	}

	env := job.Env{"PATH=" + strings.ReplaceAll("@/links/bin:@/bare/bin:@/conda/bin", "@", root)}
	for name, want := range map[string]string{
		"torchrun": "conda", "tutti": "conda", root + "/links/bin/torchrun": "conda", "venv/bin/torchrun": "venv",
	} {
		got := pythonOf(Input{Name: name, Env: env, Dir: root})
		if got != root+"/"+want+"/bin/python" {
			t.Errorf("%s: got %s, want that of %s", name, got, want)
		}
	}
}

func TestTorchrunBindsOnlyWhenAsked(t *testing.T) {
	unbound := job.Binding{Kind: job.BindNone}
	check(t, func(c job.Command) job.Policy { return c.Spec.Policy }, map[string]job.Policy{
		"--standalone":                            {PerNode: 1, Bind: unbound, Oversubscribe: true},
		"PET_NPROC_PER_NODE=3 --standalone":       {PerNode: 3, Bind: unbound, Oversubscribe: true},
		"PET_NPROC_PER_NODE=x --nproc-per-node 2": {PerNode: 2, Bind: unbound, Oversubscribe: true},
		"--standalone -n 2":                       {Bind: unbound, Oversubscribe: true},
		"--standalone --gpus-per-rank 1":          {GPUsPerRank: 1},
		"--numa-binding exclusive":                {PerNode: 1, GPUsPerRank: 1},
		"I_MPI_PIN_DOMAIN=2 --nproc-per-node gpu": {PerNode: 1, PerDevice: job.EachGPU, Bind: unbound, Oversubscribe: true},
	})
}

func TestPyTorchsRanksHaveThirtySecondsToEnd(t *testing.T) {
	const long = 30 * time.Second
	type grace struct {
		time         time.Duration
		afterFailure bool
	}
	of := func(c job.Command) grace {
		return grace{c.Grace, c.Strictness.GraceAfterFailure || c.Signals.GraceStated}
	}
	check(t, of, map[string]grace{
		"--standalone":                        {long, true},
		"--framework torch":                   {long, true},
		"--framework jax":                     {10 * time.Second, false},
		"--shutdown_timeout 5":                {5 * time.Second, true},
		"TORCH_ELASTIC_SHUTDOWN_TIMEOUT=4 -m": {4 * time.Second, true},
	})
	check(t, func(c job.Command) []syscall.Signal { return c.Signals.Ending }, map[string][]syscall.Signal{
		"--signals-to-handle SIGTERM,SIGUSR1": {syscall.SIGUSR1},
	})
}

func TestLogsHaveAFolderWhereOutputWouldBeLost(t *testing.T) {
	folder := func(c job.Command) string {
		dir, _, _ := strings.Cut(c.Settings.Torchrun.Logs.Dir, "_")
		return dir
	}
	check(t, folder, map[string]string{
		"--tee 3":                           "",
		"--log-dir a":                       "/work/a",
		"--log-dir /dev/null -r 3":          "",
		"TMPDIR=/t --redirects 0:1":         "/t/torchelastic",
		"--tee 3 --local-ranks-filter '0 '": "/tmp/torchelastic",
	})
}

func TestTorchrunsRefusalsGiveTheNextStep(t *testing.T) {
	refuses(t, map[string]string{
		"--standalone --nnodes 1:4":           "--nnodes: tutti does not grow or shrink a job, as 1:4 asks; give one number",
		"PET_NNODES=2:3 -m":                   "PET_NNODES: tutti does not grow",
		"--nproc-per-node many":               "give a number, gpu, cpu or auto",
		"--nproc-per-node 2 -N 3":             "both give each node's ranks",
		"--nproc-per-node 2 -n 1":             "-n 1 is less than --nproc-per-node 2",
		"--nproc-per-node 2 python3 a.py":     "add --no-python",
		"--rdzv-endpoint a:b":                 `--rdzv-endpoint: "b" is not a port`,
		"--nproc 2":                           "did you mean --nproc-per-node?",
		"-m --master 1":                       "--master is short for several flags; choose from --master-addr, --master-port",
		"-t 3":                                "unknown flag -t",
		"--tee 4":                             "is not a choice of streams",
		"--local-ranks-filter 0,a":            `"a" is not a whole number`,
		"--no-python -m":                      "exclude each other",
		"--virtual-local-rank":                "--virtual-local-rank: tutti does not support this; LOCAL_RANK",
		"--logs-specs mine":                   "use --log-dir",
		"--signals-to-handle SIGWINCH":        "SIGWINCH cannot end a job",
		"-m --framework jax":                  "drop --framework",
		"TORCHELASTIC_ENABLE_FILE_TIMER=1 -m": "use --idle-timeout",
		"TUTTI_POOL=1 --nproc-per-node auto":  "a pool must know",
	})
}

func TestEverySpellingOfTorchrunsFlagsMeansTheSame(t *testing.T) {
	flags := [][]string{
		{"--nproc-per-node 3", "--nproc_per_node=3", "--nproc 3", "PET_NPROC_PER_NODE=3"},
		{"--tee 0:1,2:3", "-t 0:1,2:3", "-t0:1,2:3", "--te=0:1,2:3", "PET_TEE=0:1,2:3"},
		{"--max-restarts 2", "--max_restarts 2", "--max-re 2", "PET_MAX_RESTARTS=2"},
		{"--module", "-m", "--mod", "PET_MODULE=1"},
		{"--role a=b", "--role=a=b", "PET_ROLE=a=b"},
	}
	meaning := func(line string) []any {
		c := mustParse(t, line+" --standalone app")
		return []any{c.Spec.Policy, c.Spec.Apps[0].Argv, c.Settings.MaxRestarts, c.Settings.Torchrun.Role,
			c.Settings.Torchrun.Logs.Tee}
	}

	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var plain, mixed string
		for _, i := range random.Perm(len(flags))[:1+random.IntN(len(flags))] {
			plain += " " + flags[i][0]
			spelling := flags[i][random.IntN(len(flags[i]))]
			if strings.HasPrefix(spelling, "PET_") {
				mixed = spelling + " " + mixed
			} else {
				mixed += " " + spelling
			}
		}
		if got, want := meaning(mixed), meaning(plain); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %v\nwant %v", mixed, got, want)
		}
	}
}

func FuzzTorchrun(f *testing.F) {
	f.Add("--nnode=1:1 --nproc_per_node 2 -r0:1,1:2 --local-ranks-filter 0 -x A -m a : b")
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "/") {
			t.Skip("it could name a device that never answers")
		}
		got, err := Parse(Input{Name: TorchrunName, Args: strings.Split(line, " ")})
		if err == nil && got.Mode == Run && (len(got.Command.Spec.Apps) != 1 || got.Command.Settings.Torchrun == nil) {
			t.Fatalf("%q is no job of torchrun's: %+v", line, got.Command)
		}
	})
}
