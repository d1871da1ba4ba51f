package pairs

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
)

// resultsFolder is that of the first attempt at a file's only line.
const resultsFolder = "results/line-1.1/"

var resultsFeature = feature{name: "results", poolFlags: "--results results", only: startWay.isALine, check: checkResults}

func checkResults(r *pairRun) {
	r.result.Check(r.read("stdout") == "", "nothing on the pool's own stdout")
	verdict := r.read(resultsFolder + "verdict")
	r.result.Check((verdict != "") == (r.jobStatus() != 0), "a verdict just after a failure, and not %q", verdict)
}

// resourceFeatures ask for more than cores.
func resourceFeatures() []feature {
	var machine syscall.Sysinfo_t
	_ = syscall.Sysinfo(&machine)
	mostOfANode := fmt.Sprintf("--mem-per-rank %dM", machine.Totalram*uint64(machine.Unit)>>20*6/10)

	return []feature{
		{name: "mem-per-rank=little", flags: "--mem-per-rank 1M", placement: true},
		{name: "mem-per-rank=most", flags: mostOfANode, placement: true, check: checkRanksApart},
		{name: "exclusive", flags: "--exclusive", placement: true},
	}
}

func checkRanksApart(r *pairRun) {
	pattern := regexp.MustCompile(fmt.Sprintf(`(?m)^%d: rank \d of 2 on (\S+)`, r.attempts()-1))
	seats := pattern.FindAllStringSubmatch(r.result.Stdout, -1)
	r.result.Check(len(seats) == 2 && seats[0][1] != seats[1][1], "a node for each rank")
}

// steeringFeatures let the job go on.
func steeringFeatures() []feature {
	added := whileHeld("added", startWay.isInAPool, addAJob)
	added.check = checkAddedJob

	return []feature{
		whileHeld("status", nil, func(r *pairRun) {
			r.Run("tutti status --stacks %s", r.steeredID()).Succeeds().Shows(`\bmain\b`)
		}),
		whileHeld("top", nil, func(r *pairRun) {
			measured := regexp.MustCompile(`(?m)^\d+ ranks on \d+ nodes?: \d+% CPU each`)
			r.awaitOrExplain("the ranks' figures", func() bool {
				return measured.MatchString(r.Run("tutti top --once %s", r.steeredID()).Succeeds().Stdout)
			})
		}),
		whileHeld("drain", startWay.isInAPool, func(r *pairRun) {
			r.Run("tutti drain %s", r.steeredID()).Succeeds()
			r.Run("tutti status %s", r.steeredID()).Succeeds().Shows("drained")
		}),
		added,
	}
}

// whileHeld makes a feature of what the user does while the ranks wait for a file of its name.
func whileHeld(name string, only func(startWay) bool, steer func(*pairRun)) feature {
	act := func(r *pairRun) {
		if r.awaitText("stdout", "(?m)awaits gates/"+name+"$", 2) != nil {
			steer(r)
			r.Write("gates/"+name, "")
		}
	}
	check := func(r *pairRun) { r.eachRankSays("rank %d has passed gates/" + name) }
	return feature{name: name, step: "gates/" + name, only: only, act: act, check: check}
}

func addAJob(r *pairRun) {
	r.added = r.Start("tutti --pool %s -n 1 echo ran; echo $? >added", r.steeredID())

	mayHoldAllNodes := len(r.placementFlags()) > 0
	r.awaitOrExplain("the added job", func() bool {
		if r.read("added") != "" {
			return true
		}
		return mayHoldAllNodes && strings.Contains(r.Run("tutti status %s", r.steeredID()).Stdout, "(added)")
	})
}

func checkAddedJob(r *pairRun) {
	if r.has("drain") { // The drain comes first, so the pool must refuse the job by name.
		r.added.Wait().Prints("").Mentions("the pool has been drained").Check(r.read("added") == "125\n", "status 125")
		return
	}

	r.added.Wait().Prints("ran\n").Check(r.read("added") == "0\n", "status 0")
}

// cancelFeature is SIGTERM by another way.
func cancelFeature() feature {
	f := signalFeature(syscall.SIGTERM)
	checkSignal := f.check

	f.name = "cancel"
	f.act = func(r *pairRun) {
		if r.awaitText("stdout", `(?m)awaits signal 15$`, 2) == nil {
			return
		}
		id := r.steeredID()
		if r.way.isInAPool() {
			id += ".1"
		}
		r.Run("tutti cancel %s", id).Succeeds()
	}
	f.check = func(r *pairRun) {
		checkSignal(r)
		r.result.Mentions("^tutti: .*cancelled")
	}
	return f
}

// steeredID names the pool, or else the launch.
func (r *pairRun) steeredID() string {
	if r.way == inABatchJob || r.way == asSrunsTasks || r.way == byPlainSrun {
		return "job:$(squeue -h -t running -o %i)"
	}
	outermost, _, _ := strings.Cut(r.read("pids"), "\n")
	return "pid:" + outermost
}
