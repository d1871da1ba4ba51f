package cli

import (
	"strings"
	"testing"

	"tutti/internal/job"
)

func parseTyped(line string) (job.Command, *job.Failure) {
	j, err := ParseLine(Input{Name: "tutti", Dir: "/work"}, "tutti "+line)
	return j.Command, job.AsFailure(err)
}

func TestToolsGoToTheirRanks(t *testing.T) {
	command, failure := parseTyped(`--wrap 0,5-7 "a 'b %r' %h %%r %p" -gtool 'c x:y:7; d:all;' app`)
	if failure != nil {
		t.Fatal(failure)
	}
	for rank, want := range map[int]string{0: "a|b 0|n1|%r|%p|d", 4: "d", 7: "a|b 7|n1|%r|%p|c|x:y|d"} {
		got := command.Settings.Debug.ToolsOf(job.Proc{Job: job.First, Rank: rank}, "n1")
		if strings.Join(got, "|") != want {
			t.Errorf("rank %d: got %q", rank, got)
		}
	}
}

func TestMistakesGetAdviceThatFits(t *testing.T) {
	for line, want := range map[string]string{
		"--wrap 3-1 gdb app":             "not a list of ranks",
		"--wrap gdb app":                 "not a list of ranks",
		"--wrap 0 '' app":                "the command is empty",
		"-gtool gdb app":                 "names no ranks",
		"-gtool gdb:0=attach app":        "--stop-in-init",
		"--watch log app":                "needs --idle-timeout",
		"--backtrace --stop-in-init app": "keep a debugger from attaching",
		"--ntasks 2 app":                 "here it is -n",
		"--ntasks-per-node=2 app":        "here it is -ppn",
		"--mpi=pmix app":                 "leave it out",
		"-trace app":                     "no tool of Intel's",
		"-aps app":                       "no tool of Intel's",
		"--mca btl ./app":                "--mca took ./app as its value",
		"-genv FOO app":                  "-genv took app as its value",
		"-n 2":                           "usage: tutti [flags]",
	} {
		_, failure := parseTyped(line)
		if failure == nil || !strings.Contains(strings.Join(failure.Lines(), " "), want) {
			t.Errorf("%s: got %+v", line, failure)
		}
	}
}

func TestASlipIsKeptForAProgramThatIsNotFound(t *testing.T) {
	for line, want := range map[string]string{
		"–np 2 app":           "typographic",
		"FOO=1 ./app":         "write -x FOO=1",
		"-x FOO 1 ./app":      "write -x FOO=1",
		"-host n1, n2 ./app":  "-host n1,n2",
		"'./app -s'":          "leave out the quotes",
		"-x FOO ./app":        "",
		"-x FOO=1 -n 2 solve": "",
	} {
		command, failure := parseTyped(line)
		if failure != nil {
			t.Fatalf("%s: %v", line, failure)
		}
		if got := command.Spec.Apps[0].Slip; !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestPeersFlagsMeanWhatTheySay(t *testing.T) {
	command, failure := parseTyped("-n2 -gpus-per-proc 1 app")
	if failure != nil || command.Spec.Apps[0].Count != 2 || command.Spec.Policy.GPUsPerRank != 1 {
		t.Errorf("got %+v, %v", command, failure)
	}
	command, failure = parseTyped("--keep-going --disable-recovery app")
	if failure != nil || command.KeepGoing {
		t.Errorf("got %+v, %v", command, failure)
	}

	for line, want := range map[string]string{
		"--no-vni app": "", "-n 4 -c 2 app": "--cpus-per-rank", "-n 2 -c 2 app": "", "-n 4 a : -c 2 b": "",
	} {
		command, _ = parseTyped(line)
		if got := strings.Join(command.Warnings, ""); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q", line, got)
		}
	}
}
