package kubernetes

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	. "tutti/test/harness"
)

// ranks is how many the example has, on a machine with at least two cores.
const ranks = 4

// example is the documented Indexed Job.
type example struct {
	k        Kubernetes
	manifest string
}

// exampleWith changes only the image, whose /app a script makes.
func exampleWith(k Kubernetes, script string, args ...any) example {
	TwoCores(k.T)
	text, err := os.ReadFile("../../examples/kubernetes/job.yaml")
	Must(k.T, err)
	return example{k, string(text)}.replacing("localhost/locality:1", k.Image(script, args...))
}

// exampleRunning has a command line as its /app.
func exampleRunning(k Kubernetes, line string) example {
	const script = `printf '#!/bin/sh\ncd /dev/shm && exec env %s %s\n' >app && chmod 755 app`
	return exampleWith(k, script, strings.Join(QuickInit, " "), line)
}

func (e example) replacing(old, replacement string) example {
	e.k.T.Helper()
	if strings.Count(e.manifest, old) != 1 {
		e.k.T.Fatalf("want %q once in the example", old)
	}
	e.manifest = strings.Replace(e.manifest, old, replacement, 1)
	return e
}

// start makes the secret as the file says, and returns the pods by index.
func (e example) start() [2]Pod {
	e.k.T.Helper()
	e.k.Run(regexp.MustCompile(`(?m)^# +(.* create secret .*)$`).FindStringSubmatch(e.manifest)[1]).Succeeds()
	e.k.Apply(e.manifest)
	return [2]Pod{e.k.Pod(labelOf(0)), e.k.Pod(labelOf(1))}
}

func labelOf(index int) string { return fmt.Sprint("batch.kubernetes.io/job-completion-index=", index) }

// awaitJob returns the condition in which the job has ended, after which Kubernetes deletes no pod of it.
func awaitJob(k Kubernetes) string {
	const conditions = `kubectl get job locality -o 'jsonpath={.status.conditions[*].type}' | grep -owE 'Complete|Failed'`
	return strings.TrimSpace(k.Run("until %s; do sleep 0.5; done", conditions).Stdout)
}

func expectJob(k Kubernetes, want string) {
	k.T.Helper()
	if got := awaitJob(k); got != want {
		k.T.Errorf("got the job's condition %s, want %s", got, want)
	}
}

func theExampleRuns(library Library) func(Kubernetes) {
	return func(k Kubernetes) {
		pods := exampleWith(k, "cp %s/%s app", BinDir, library.Build(k.T, "locality")).start()

		first := withoutNotices(pods[0].Wait()).Succeeds().Says()
		for rank := range ranks {
			first.Shows(fmt.Sprintf(`^rank %d of %d on locality-%d: CPUs`, rank, ranks, rank/2))
		}
		first.Check(strings.Count(first.Stdout, "\n") == ranks, "no other line")
		withoutNotices(pods[1].Wait()).Succeeds().Prints("")
		expectJob(k, "Complete")
	}
}

// torchrunsLineInEachPod has the pods numbered by tutti, as those of a Job without indexes would be.
func torchrunsLineInEachPod(k Kubernetes) {
	const indent = "\n            - "
	flags := strings.ReplaceAll("--rdzv-backend=c10d --nproc-per-node=2 --no-python --rdzv-endpoint=", " ", indent)
	pods := exampleRunning(k, `sh -c "echo \$RANK \$LOCAL_RANK \$(hostname) \$GLOO_SOCKET_IFNAME"`).
		replacing("- tutti", "- env"+indent+"--unset=JOB_COMPLETION_INDEX"+indent+"tutti").
		replacing("--rendezvous=", flags).start()

	withoutNotices(pods[0].Wait()).Succeeds().
		PrintsLines("0 0 locality-0 eth0", "1 1 locality-0 eth0", "2 0 locality-1 eth0", "3 1 locality-1 eth0")
	withoutNotices(pods[1].Wait()).Succeeds().Prints("")
}

// mpich40Finalizes needs tutti to look at a rank's sockets, which the seccomp profile does not let it copy.
func mpich40Finalizes(k Kubernetes) {
	// Pods share no directory, so each gets the file that the program looks for.
	pods := exampleRunning(k, `sh -c "touch written; exec `+MPICH4.Build(k.T, "latecomer")+`"`).start()
	withoutNotices(pods[0].Wait()).Succeeds().Prints("all have finished\n")
}

func aCrashOnIndex1IsExplainedByIndex0(k Kubernetes) {
	pods := exampleRunning(k, OpenMPI4.Program(k.T)+" fail segv").start()
	expectJob(k, "Failed")

	const cause = `rank 3 on locality-1 was killed by SIGSEGV`
	pods[0].Wait().Exits(139).Shows("^tutti: "+cause).Says("^"+cause, "^stopped the other 3 ranks")
	withoutNotices(pods[1].Wait()).Succeeds().Prints("")
}

// loseIndex1 kills that pod's container, as running out of memory would, and returns index 0.
func loseIndex1(e example) Pod {
	pods := e.start()
	pods[0].AwaitLog("running", ranks)
	if !pods[1].Signal("SIGKILL") {
		e.k.T.Error("index 1 ended before it could be killed")
	}
	expectJob(e.k, "Failed")
	return pods[0]
}

const idle = `sh -c "echo running; exec sleep infinity"`

func theVerdictOutlastsALostPod(k Kubernetes) {
	const cause = "^tutti: lost locality-1"
	loseIndex1(exampleRunning(k, idle)).Wait().Exits(125).Shows(cause).Mentions(cause)
}

// aPlainBackoffLimitDeletesIndex0 is the control for the example's limit. Index 0 lingers as for a slow clean-up.
func aPlainBackoffLimitDeletesIndex0(k Kubernetes) {
	loseIndex1(exampleRunning(k, `sh -c "trap : TERM; echo running; while :; do sleep 1; done"`).
		replacing("backoffLimitPerIndex: 0", "backoffLimit: 0").
		replacing("- --nnodes=2", "- --nnodes=2\n            - --grace=1h").
		replacing("restartPolicy: Never", "restartPolicy: Never\n      terminationGracePeriodSeconds: 1"))
	k.Run("while kubectl get pods -o name -l %s | grep -q .; do sleep 0.5; done", labelOf(0)).Succeeds()
}
