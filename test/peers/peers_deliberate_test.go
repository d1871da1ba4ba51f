package peers

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// deliberate is a difference that tutti keeps. Its reason starts a row of the table in docs/migrating.md.
type deliberate struct {
	reason string
	peers  peer
	// aspects and scripts are patterns for where it applies.
	aspects, scripts string
	// holds, if set, narrows it further.
	holds func(m mismatch, runs bothRuns) bool
}

type bothRuns struct {
	peer         peer
	script       string
	theirs, ours observation
}

func (runs bothRuns) unexplained() []mismatch {
	return slices.DeleteFunc(mismatches(runs.theirs, runs.ours), func(m mismatch) bool {
		return slices.ContainsFunc(deliberateDifferences, func(d deliberate) bool { return d.explains(m, runs) })
	})
}

func (d deliberate) explains(m mismatch, runs bothRuns) bool {
	applies := d.peers&runs.peer != 0 && matches(`^(`+d.aspects+`)$`, m.aspect) && matches(d.scripts, runs.script)
	return applies && (d.holds == nil || d.holds(m, runs))
}

func matches(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }

const (
	namesOtherHosts = `n[12]\b|slots|names|repeats|colons|uneven`
	// placeOfARank is all that follows from which rank is on which host.
	placeOfARank = `hosts|cpus|\$MPI_LOCAL.*|\$OMPI_COMM_WORLD_(LOCAL|NODE)_.*`
	// numberOfRanks is all that follows from that too.
	numberOfRanks = placeOfARank + `|stdout|stderr|files`
)

var deliberateDifferences = []deliberate{
	{"no binding is asked for", anyPeer, "cpus", "", asksForNoBinding},
	{"more ranks than cores", ompi | intel, "cpus", "", isCrowded},
	{"`--oversubscribe`", ompi, "cpus", `(?i)oversubscribe`, leavesUnbound},
	{"`--oversubscribe`", ompi5, placeOfARank, `(?i)oversubscribe`, isCrowded},
	{"a line that the launcher refuses", anyPeer, ".*", "", onlyTheyRefuse},
	{"a launch that cannot start", anyPeer, "status|stdout|stderr|hosts|files", "", bothRefuse},
	{"a launch that cannot start", intel, "status|stdout|stderr|hosts", "-wdir absent", weExitWith(125)},
	{"the time limit", anyPeer, "status|stdout", `(?i)timeout`, weExitWith(124)},
	{"a rank is killed", hydras, "status", `kill -9`, weExitWith(137)},
	{"a rank is killed", intel, "files", `enable-auto-cleanup`, weExitWith(137)},
	{"the others go on after a failure", ompi, "status", `nonzero|non_zero|recovery|continuous`, weExitWith(3)},
	{"variables on other nodes", ompi, `\$OUTER`, namesOtherHosts, wasNotForwarded},
	{"variables on other nodes", ompi, `\$HOME`, namesOtherHosts, nil},
	{"variables on other nodes", ompi5, `\$A`, `tuning.* : `, onlyWeSetIt},
	{"a limit on inherited variables", hydras, `\$(..+|L)`, `envnone|envlist|_ENV=.none`, isWithheld},
	{"a limit on inherited variables", intel, `\$[AB]`, `-envnone|-envlist`, onlyWeSetIt},
	{"a job's description", ompi, `\$OMPI_UNIVERSE_SIZE`, namesOtherHosts + `|(?i)oversubscribe`, nil},
	{"a job's description", ompi, `\$OMPI_FIRST_RANKS|\$OMPI_MCA_initial_wdir`, ` : |--app`, nil},
	{"a job's description", ompi5, `\$OMPI_MCA_initial_wdir`, `sub/`, nil},
	{"a job's description", hydra, `cpus|\$MPI_LOCAL.*`, `repeats|n1,n2,n1`, nil},
	{"`-host` within a host file", ompi, numberOfRanks, `-hostfile slots -host n2`, nil},
	{"counts and repeats in Intel's lists", intel, numberOfRanks, `-(f|hostfile) (uneven|repeats)|n1,n2,n1`, hasNoPPN},
	{"`--bind-to` within `--cpu-list`", ompi, "cpus", `--cpu-list 0,1 .*-bind-to`, leavesUnbound},
	{"a bare line beside repeats", ompi, numberOfRanks, `file repeats`, nil},
	{"`--cpu-list` without `-n`", ompi5, numberOfRanks, `--cpu-(set|list)`, hasNoCount},
	{"`-hostlist` with several programs", intel, numberOfRanks, `-hostlist .* : `, hasNoPPN},
	{"two mappings", ompi, numberOfRanks, `(pernode|persocket|-N) .*(map-by|-by[a-z]+)`, nil},
	{"Open MPI 5's output files", ompi5, "files|stdout|stderr", `output(-directory| dir|-filename| file)`, nil},
	{"times in labels", anyPeer, "stdout|stderr", `timestamp`, differInLabelsOnly},
}

// asksForNoBinding is false also for a mapping by object, with which Open MPI 5 binds.
func asksForNoBinding(_ mismatch, runs bothRuns) bool {
	const binds = `(?i)bind[-_]?to|binding(_policy|=| )|_pin[= ]|_pin_(dom|proc)|pe=|pe-list|` +
		`cpus?[-_](set|list|per|bind)|slot_list|\branks\b`
	const mapsByObject = `(?i)socket|package|numa|cache|core|hwthread[^-]`
	return !matches(binds, runs.script) && (runs.peer != ompi5 || !matches(mapsByObject, runs.script))
}

func isCrowded(_ mismatch, runs bothRuns) bool {
	ranks := map[string]int{}
	for _, r := range runs.theirs.ranks {
		ranks[r.host]++
		if ranks[r.host] > runtime.NumCPU() {
			return true
		}
	}
	return false
}

func hasNoCount(_ mismatch, runs bothRuns) bool { return !matches(`-(n|np|c) \d`, runs.script) }

func hasNoPPN(_ mismatch, runs bothRuns) bool { return !strings.Contains(runs.script, "-ppn") }

func leavesUnbound(m mismatch, _ bothRuns) bool {
	return len(slices.Compact(strings.Fields(m.theirs))) == 1
}

func onlyTheyRefuse(_ mismatch, runs bothRuns) bool {
	return runs.theirs.refusedToStart() && runs.ours.status == 0
}

func bothRefuse(_ mismatch, runs bothRuns) bool {
	return runs.theirs.refusedToStart() && runs.ours.refusedToStart()
}

func weExitWith(status int) func(mismatch, bothRuns) bool {
	return func(_ mismatch, runs bothRuns) bool { return runs.ours.status == status }
}

func onlyWeSetIt(m mismatch, _ bothRuns) bool { return m.theirs == unsetValue }

// wasNotForwarded is false if the script asks for the variable. A tuning file is for one program in Open MPI 5.
func wasNotForwarded(m mismatch, runs bothRuns) bool {
	return onlyWeSetIt(m, runs) && (!strings.Contains(runs.script, "OUT") || strings.Contains(runs.script, " : "))
}

// isWithheld also takes a remote login's HOME, for which tutti has the caller's.
func isWithheld(m mismatch, runs bothRuns) bool {
	isListed := matches(`envlist \S*`+m.aspect[1:], runs.script) && !strings.Contains(runs.script, "envnone")
	return m.aspect == "$HOME" || m.aspect != "$TMPDIR" && m.ours == unsetValue && !isListed
}

func differInLabelsOnly(m mismatch, _ bothRuns) bool {
	label := regexp.MustCompile(`(?m)^.*\d:\d\d:\d\d.*?(out \d|err \d)`)
	return label.MatchString(m.ours) &&
		sortedLines(label.ReplaceAllString(m.theirs, "$1")) == sortedLines(label.ReplaceAllString(m.ours, "$1"))
}
