package debugging

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tutti/internal/debug/profile"
	"tutti/internal/launcher/verdict"
	. "tutti/test/harness"
	"tutti/test/testenv"
)

var causeCount = flag.Int("causes", 3, "how many planted causes and controls to draw, or 0 for all")

// plant is a launch of programs/slow.c, with the only finding that it may get.
type plant struct {
	name string
	// command has %s for tutti with its flags, and for the program.
	command string
	kind    profile.Kind
	text    string
}

// hog keeps one of the launch's two CPUs busy until that has ended.
const hog = `taskset -c ${CPUS%%,*} sh -c 'while :; do :; done' & trap "kill $!; wait" EXIT; taskset -c $CPUS `

func plants() []plant {
	const yields = "OMPI_MCA_mpi_yield_when_idle=1 MPIR_CVAR_ENABLE_HEAVY_YIELD=1"
	const waitedFor = `^rank 1 on \w+ computed \d+% of the time, the others \d+%; most of it in `
	return []plant{
		{"imbalance", "%s -n 2 %s imbalance 4 70", profile.Imbalance, waitedFor + `update_halo at slow.c:\d+$`},
		{"sleep", "%s -n 2 %s sleep 4 70", profile.Imbalance, waitedFor + `step at slow.c:\d+$`},
		{"node", "%s -host n1:2,n2:2 --fan-out 1 %s node 6 70", profile.SlowNode, `^all 2 ranks on n2 computed `},
		{"threads", "%s -n 2 --bind-to core %s threads 5", profile.Crowding, `^6 busy threads shared 1 CPU .*2 such`},
		{"taken", hog + "%s -n 2 --bind-to core %s balanced 5", profile.CPUsTaken, `^other processes took the CPUs of`},
		{"idle", "%s -n 1 --cpus-per-rank 2 %s balanced 4", profile.IdleCores, `^the job left 1 of its 2 cores idle`},
		{"io", "%s -n 2 %s io 4 70", profile.InputOutput, `^rank 1 on \w+ spent \d+% of the time in I/O$`},
		{"leak", "%s -n 2 %s leak 5 70", profile.MemoryGrowth, `^the memory of rank 1 on \w+ grew steadily, from `},
		{name: "balanced", command: "%s -n 2 %s balanced 5"},
		{name: "chatter", command: "%s -n 2 %s chatter 5"},
		{name: "yielding", command: hog + "env " + yields + " %s -n 2 %s chatter 5"},
		{name: "arrays", command: "%s -n 2 %s arrays 5 70"},
	}
}

// summarised runs a command, whose first %s is tutti, and gives its report.
func summarised(s *Shell, command string, args ...any) (Result, verdict.Report) {
	s.T.Helper()
	folder := strings.ReplaceAll(s.T.Name(), "/", "-")
	line := fmt.Sprintf(command, append([]any{"tutti --summary --report r.json"}, args...)...)
	// With a TMPDIR of its own, a launch does not see those of the other tests, for whose sake its ranks would yield.
	result := s.Run("mkdir -p %s && cd %[1]s && export TMPDIR=$PWD || exit; %s", folder, line)

	var report verdict.Report
	text, _ := os.ReadFile(s.Dir + "/" + folder + "/r.json")
	if json.Unmarshal(text, &report) != nil || report.Summary == nil {
		s.T.Fatalf("want a report with a summary\n%v", result)
	}

	s.T.Logf("%s", strings.Join(report.Summary.Lines(), "\n"))
	for _, line := range report.Summary.Lines() {
		result.Mentions("^tutti: " + regexp.QuoteMeta(line) + "$")
	}
	return result, report
}

// findsOnly allows for the machine's other load, which is a true finding.
func findsOnly(result Result, report verdict.Report, kind profile.Kind, text string) {
	result.T.Helper()
	found := slices.DeleteFunc(slices.Clone(report.Summary.Findings), func(f profile.Finding) bool {
		return f.Kind == profile.CPUsTaken && kind != f.Kind
	})
	if kind == "" {
		result.Check(len(found) == 0, "no finding")
		return
	}
	isRight := len(found) == 1 && found[0].Kind == kind && regexp.MustCompile(text).MatchString(found[0].Text)
	result.Check(isRight, "only a finding of the kind %s that matches %q", kind, text)
}

func TestTheSummary(t *testing.T) {
	t.Parallel()
	first, second := TwoCores(t)
	user := AsUser(t, 2).With(QuickInit...).With(fmt.Sprintf("CPUS=%d,%d", first, second))
	tests := map[string]func(*Shell){}
	for _, l := range []Library{OpenMPI4, OpenMPI5, MPICH4, MPICH5} {
		for _, p := range plants() {
			tests[fmt.Sprint(p.name, "-", l)] = func(s *Shell) {
				result, report := summarised(s, p.command, l.Build(s.T, "slow"))
				findsOnly(result.Exits(0).Mentions(`^tutti: \d ranks? ran for \S+, and spent`), report, p.kind, p.text)
			}
		}
		tests[fmt.Sprint("share-", l)] = func(s *Shell) { agreesWithTimers(s, l, "turns 8") }
	}
	if *causeCount == 0 {
		tests["share-of-short-calls"] = func(s *Shell) { agreesWithTimers(s, OpenMPI5, "chatter 150") }
	}

	names := drawn(tests, *causeCount)
	for name, test := range map[string]func(*Shell){
		"time-limit": summarisesAtTheTimeLimit, "no-ptrace": saysWhatIsMissing, "company": livesBesideOtherReaders,
		"yama": getsLeaveUnderYama, "allocation": findsAnAllocationsIdleCore,
	} {
		tests[name], names = test, append(names, name)
	}

	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tests[name](user.In(t))
		})
	}
}

func drawn(tests map[string]func(*Shell), count int) (names []string) {
	for name := range tests {
		names = append(names, name)
	}
	slices.Sort(names)
	if count == 0 {
		return names
	}

	rand.New(rand.NewPCG(*Seed, 0)).Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[:min(count, len(names))]
}

func agreesWithTimers(s *Shell, l Library, arguments string) {
	result, report := summarised(s, "%s -n 2 %s "+arguments, l.Build(s.T, "slow"))
	result.Exits(0).Check(len(report.History.Rows) == 2, "a history of 2 rows")
	for rank, entry := range report.Ranks {
		var own float64
		_, line, _ := strings.Cut(result.Stdout, fmt.Sprintf("rank %d share", rank))
		_, err := fmt.Sscan(line, &own)
		Must(s.T, err)

		s.T.Logf("rank %d: %v by its timers, and %v by the samples", rank, own, *entry.MPIShare)
		result.Check(math.Abs(*entry.MPIShare-own) <= 0.05, "rank %d's own share, not %v", rank, *entry.MPIShare)
	}
}

func summarisesAtTheTimeLimit(s *Shell) {
	// On a busy machine, a short limit may be over before a rank has started.
	for limit := 1; ; limit *= 2 {
		result := s.Run("tutti --summary --timeout %d -n 1 sh -c 'echo ready; exec sleep 9999'", limit).Exits(124)
		if result.Stdout != "" || s.T.Failed() {
			result.Mentions(`^tutti: the job reached its time limit(.*\n)+tutti: 1 rank ran for \S+$`)
			return
		}
	}
}

func saysWhatIsMissing(s *Shell) {
	filter := Compile(s.T, testenv.Tool(s.T, "gcc"), "noptrace", "noptrace")
	result, report := summarised(s, filter+" %s -n 1 --bind-to core %s threads 3", OpenMPI5.Build(s.T, "slow"))
	result.Exits(0).Mentions(`^tutti: 1 rank ran for \S+$`).Mentions(`^tutti: 6 busy threads shared 1 CPU`).
		Mentions(`^tutti: time in MPI and imbalance are not known for rank 0 on \w+, since tracing is forbidden`).
		Check(report.Ranks[0].MPIShare == nil, "no share")
}

// livesBesideOtherReaders has the program behind a wrapper too.
func livesBesideOtherReaders(s *Shell) {
	// The file is emptied first, or the loop could read the last launch's lines before the new one has opened it.
	const script = `: >out; %s %s -n 2 sh -c '%s balanced 9999; exit' >out & job=$!
		until [ "$(grep -c ready out)" = 2 ]; do sleep .1; done
		for i in 1 2 3 4 5; do tutti status --stacks $job; done
		until tutti status --json $job | grep -q '"samples": *[1-9][0-9]'; do sleep .1; done
		kill $job; wait $job`
	for _, flags := range []string{"", "--backtrace"} {
		result, report := summarised(s, script, flags, MPICH5.Build(s.T, "slow"))
		stack := regexp.MustCompile(`(?m)^  rank(s)? .*(?:\n {4}.*)?main at slow.c:\d+$`)
		read := 0
		for _, line := range stack.FindAllStringSubmatch(result.Stdout, -1) {
			read += 1 + len(line[1])
		}
		result.Exits(143).Check(read == 10, "both stacks 5 times").Check(report.Ranks[1].MPIShare != nil, "a share")
	}
}

// getsLeaveUnderYama only shows tutti the setting, which a test cannot change. It checks what Yama's rule needs: that a
// plain rank names its agent as its tracer, and that a wrapper's child has a tracer from its start.
func getsLeaveUnderYama(s *Shell) {
	root := NewShell(s.T, "TUTTI_OVERSUBSCRIBE=1").With(QuickInit...)
	root.Write("yama", `mount -t tmpfs none /proc/sys/kernel && mkdir /proc/sys/kernel/yama &&
		echo 1 >/proc/sys/kernel/yama/ptrace_scope && exec "$@"`)
	const yama = "unshare --mount sh yama"

	root.Run(yama+" %s -f -qq -e trace=prctl -o calls tutti --summary -n 1 %s hello; cat calls",
		testenv.Tool(s.T, "strace"), MPICH5.Program(s.T)).Shows(`PR_SET_PTRACER, \d\d`)
	const tracerOfChild = ` -n 1 sh -c 'grep TracerPid /proc/self/status; exit'`
	root.Run(yama + " tutti --summary" + tracerOfChild).Shows(`^TracerPid:\s+[1-9]`)
	root.Run(yama + " tutti" + tracerOfChild).Succeeds().Shows(`^TracerPid:\s+0$`)
}

func findsAnAllocationsIdleCore(s *Shell) {
	result, report := summarised(s, "salloc -Q -N 1 -n 1 -c 2 %s sleep 4")
	findsOnly(result.Exits(0), report, profile.IdleCores, `^the job left 1 of its 2 cores idle`)
}

func TestNothingIsSampledWithoutTheFlag(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	const siblings = `sh -c 'for i in $(seq %s); do
		sleep .1; ps -o args= --ppid $PPID | grep "internal-sample[r]" && break
	done; true'`
	s.Run("tutti --summary -n 1 "+siblings, "9999").Exits(0).Shows("--internal-sampler")
	s.Run("tutti -n 1 "+siblings, "5").Succeeds().Prints("")
}
