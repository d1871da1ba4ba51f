package pairs

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"syscall"

	"tutti/internal/job"
	. "tutti/test/harness"
)

// feature is one thing that a launch can be asked for, with the proof that it has had its effect.
type feature struct {
	name string
	// flags go to tutti, wrapper before the program, and step to the program.
	flags, wrapper, step string
	signal               syscall.Signal
	// poolFlags go to tutti pool. only, if set, picks the ways of starting that have the feature.
	poolFlags string
	only      func(startWay) bool
	// placement means that the ranks must be where a dry run with only such flags puts them.
	placement bool
	// act is the user's part while the job runs, and check follows its end.
	act   func(*pairRun)
	check func(*pairRun)
}

const pairInputLines = 30_000

// pairWrappers are the scripts that features name. Each ends as its command or leaves that as its heir, so that
// signals and crashes reach it.
var pairWrappers = map[string]string{
	"filtered": `name=filters/$TUTTI_RANK.${TUTTI_RESTART_COUNT:-0}
mkdir -p filters
exec "$@" > >(tee >(gzip >$name.part && sleep .3 && mv $name.part $name.gz))`,

	"alone-first": `env -i "$ALONE" hello </dev/null | sed "s/^/${TUTTI_RESTART_COUNT:-0}: rank $TUTTI_RANK alone: /"
exec "$@"`,

	"closing": `echo "${TUTTI_RESTART_COUNT:-0}: rank $TUTTI_RANK has the port $PMI_PORT"
for path in /proc/$$/fd/*; do
	fd=${path##*/}
	((fd < 3 || fd == 255)) || exec {fd}>&-
done
exec "$@"`,

	"detaching": `echo "${TUTTI_RESTART_COUNT:-0}: rank $TUTTI_RANK detaches"
exec setsid "$@"`,

	"leaving": `echo "${TUTTI_RESTART_COUNT:-0}: rank $TUTTI_RANK leaves"
"$@" <&0 &`,

	"contained": `exec apptainer exec --cleanenv image "$@"`,
}

// features are in the order of the wrappers, and of the program's steps.
func features() []feature {
	all := []feature{
		{name: "stop-in-init", flags: "--stop-in-init", act: releaseHeldRanks, check: func(r *pairRun) {
			r.result.Mentions("holding 2 ranks at the start")
		}},
		{name: "filter", wrapper: "./filtered", check: checkFilter},
		{name: "singletons", flags: "--allow-singletons", wrapper: "./alone-first", check: checkSingletons},
		// Over UCX, MPICH cannot connect.
		{name: "pmi-port", flags: "-x MPIR_CVAR_CH4_NETMOD=ofi", wrapper: "./closing", check: checkPort},
		{name: "setsid", wrapper: "./detaching", check: func(r *pairRun) { r.eachRankSays("rank %d detaches") }},
		{name: "outliving", wrapper: "./leaving", check: func(r *pairRun) { r.eachRankSays("rank %d leaves") }},
		{name: "container", wrapper: "apptainer exec image", check: checkContainer},
		{name: "wrapped-container", wrapper: "./contained", check: checkContainer},
		{name: "framework", flags: "--framework torch", check: func(r *pairRun) {
			r.eachRankSays(`rank %d has RANK %[1]d `)
		}},
		{name: "pals", flags: "--pals"}, // Its program has the stand-in for Cray MPICH, which cannot meet without it.
		{name: "stdin", step: "input", check: checkInput},
		{name: "stdin-all", flags: "--stdin all", step: "input", check: checkInput},
	}
	all = append(all, steeringFeatures()...)
	all = append(all, []feature{
		{name: "spawn", step: "spawn", check: func(r *pairRun) { r.eachRankSays("rank %d has 1 child") }},
		{name: "add-host", step: "add-host", check: checkAddedHost},
		{name: "connect", step: "connect", check: func(r *pairRun) { r.eachRankSays("rank %d has met 1") }},
		{name: "restart", flags: "--max-restarts 1", step: "fail-once", check: func(r *pairRun) {
			deed := "called MPI_Abort with code 7"
			if r.has("pals") {
				deed = "exited with status 7"
			}
			r.result.Mentions("rank 1 .* " + deed + " .*; restart 1 of 1$")
		}},
	}...)
	for _, signal := range []syscall.Signal{
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU,
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT,
	} {
		all = append(all, signalFeature(signal))
	}

	all = append(all,
		cancelFeature(),
		feature{name: "ulfm", flags: "--with-ft ulfm", step: "survive", check: checkSurvival},
		feature{name: "backtrace", flags: "--backtrace", step: "crash", check: checkBacktrace},
		feature{name: "output", flags: "--output dir=out", check: checkOutputFiles},
		feature{name: "summary", flags: "--summary", check: checkSummary},
		feature{name: "report", flags: "--report r.json", check: checkReport},
		resultsFeature,
	)
	for _, flags := range []string{
		"-N 1", "-ppn 1", "-pernode", "-npersocket 2", "--cpus-per-rank 1", "--gpus-per-rank 1", "--map-by node",
		"--map-by core", "--rank-by node", "--bind-to core", "--bind-to none", "--cpu-set 1", "--rankfile rankfile",
		"--membind local", "--use-hwthread-cpus", "--depth 1", "--cpu-bind none", "--gpu-bind none", "--nolocal",
	} {
		name := strings.ReplaceAll(strings.TrimLeft(flags, "-"), " ", "=")
		all = append(all, feature{name: name, flags: flags, placement: true})
	}
	return append(all, resourceFeatures()...)
}

func signalFeature(signal syscall.Signal) feature {
	return feature{
		name: job.SignalName(signal), step: fmt.Sprint(int(signal)), signal: signal,
		act: func(r *pairRun) {
			if r.awaitText("stdout", fmt.Sprintf(`(?m)awaits signal %d$`, signal), 2) != nil {
				r.send(signal)
			}
		},
		check: func(r *pairRun) {
			// A rank that crashes later never gets to count its signals, but it has got past this one.
			if r.crashes() {
				return
			}

			// Apptainer is in the rank's process group, and passes its own copy on.
			times := "1"
			if r.isContained() {
				times = "[12]"
			}
			r.result.Shows(fmt.Sprintf("^rank 0 got signal %d %s times$", signal, times))
			if !r.dies() {
				r.result.Shows(fmt.Sprintf("^rank 1 got signal %d %s times$", signal, times))
			}
		},
	}
}

func releaseHeldRanks(r *pairRun) {
	for attempt := range r.attempts() {
		advice := r.awaitText("stderr", `kill -CONT (\d+)`, attempt+1)
		if advice == nil {
			return
		}
		Must(r.T, syscall.Kill(Number(r.T, advice[attempt][1]), syscall.SIGCONT))
	}
}

func checkFilter(r *pairRun) {
	for attempt := range r.attempts() {
		for rank := range 2 {
			r.Run("zcat filters/%d.%d.gz", rank, attempt).Succeeds().
				Shows(fmt.Sprintf("^%d: rank %d of 2 on ", attempt, rank))
		}
	}
}

func checkSingletons(r *pairRun) { r.eachRankSays("rank %d alone: rank 0 of 1 ") }

func checkPort(r *pairRun) { r.eachRankSays(`rank %d has the port \S+:\d+$`) }

func checkContainer(r *pairRun) { r.eachRankSays(`rank %d has RANK \S+ and container image`) }

func checkAddedHost(r *pairRun) {
	attempt, host := r.attempts()-1, r.way.otherHost()
	switch {
	case !r.way.addsHosts:
		r.result.Shows(fmt.Sprintf("^%d: added no child$", attempt)).
			Mentions(`^tutti: (\w+:1: )?MPI_Comm_spawn was refused: .*` + host)
	case r.has("nolocal"): // The added host is the launcher's own, which children keep off too.
		r.result.Shows(fmt.Sprintf("^%d: added a child on n2$", attempt))
	default:
		r.result.Shows(fmt.Sprintf("^%d: added a child on %s$", attempt, host))
	}
}

func checkInput(r *pairRun) {
	lines := pairInputLines
	if r.way == fileOfJobs {
		lines = 0
	}
	for attempt := range r.attempts() {
		r.result.Shows(fmt.Sprintf("^%d: read %d lines$", attempt, lines))
	}
}

func checkSurvival(r *pairRun) {
	if r.dies() {
		r.result.Shows("^survived$").Mentions("rank 1 .* was killed by SIGSEGV")
	}
}

func checkBacktrace(r *pairRun) {
	if r.crashes() || r.dies() {
		r.result.Mentions(`crash_here`)
	}
}

func checkOutputFiles(r *pairRun) {
	for rank := range 2 {
		want := regexp.MustCompile(fmt.Sprintf(`(?m)^\d: rank %d of 2 on .*$`, rank)).FindAllString(r.result.Stdout, -1)
		for _, line := range want {
			text := r.read(fmt.Sprintf("out/1/rank.%d/stdout", rank))
			r.result.Check(strings.Contains(text, line+"\n"), "%q in rank %d's file, which has %q", line, rank, text)
		}
	}
}

func checkSummary(r *pairRun) {
	r.result.Mentions(`^tutti: (\S+ )?[2-4] ranks ran for `)
	r.result.Check(!strings.Contains(r.result.Stderr, "not known for"), "the stacks of all ranks to be sampled")
}

func checkReport(r *pairRun) {
	var report struct {
		Status   int
		Attempts []struct{}
		Ranks    []struct{ Job int }
	}
	err := json.Unmarshal([]byte(r.read("r.json")), &report)

	ranks := 2
	if r.has("spawn") {
		ranks++
	}
	if r.has("add-host") && r.way.addsHosts {
		ranks++
	}
	got := fmt.Sprint(err, report.Status, len(report.Attempts), len(report.Ranks))
	want := fmt.Sprint(nil, r.jobStatus(), r.attempts(), ranks)
	r.result.Check(got == want, "a report whose error, status, attempts and ranks are %s, not %s", want, got)
}
