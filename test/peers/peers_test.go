package peers

import (
	"flag"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tutti/internal/cli"
	. "tutti/test/harness"
)

var (
	peerCases   = flag.Int("peer-cases", 8, "how many fixed cases to draw for each other launcher; 0 runs them all")
	peerLines   = flag.Int("peer-lines", 6, "how many command lines to make up for each other launcher")
	peerPattern = flag.String("peer-scripts", "", "a pattern for the scripts of those cases and lines to run")
)

func fixedCasesFor(p peer) (cases []peerCase) {
	for _, setting := range settingCases {
		cases = append(cases, setting.casesFor(p)...)
	}
	for _, line := range fixedLines {
		if line.peers&p != 0 {
			cases = append(cases, peerCase{script: line.text})
		}
	}
	return cases
}

func drawCases(seed uint64, p peer) []peerCase {
	cases := fixedCasesFor(p)
	if *peerCases > 0 {
		// A case that lets time pass could fail on a busy machine.
		cases = slices.DeleteFunc(cases, func(c peerCase) bool { return strings.Contains(c.script, "sleep") })
		random := rand.New(rand.NewPCG(seed, uint64(p)))
		random.Shuffle(len(cases), func(i, k int) { cases[i], cases[k] = cases[k], cases[i] })
		cases = cases[:min(*peerCases, len(cases))]
	}
	for index := range *peerLines {
		cases = append(cases, peerCase{script: drawLine(seed, p, index)})
	}

	wanted := regexp.MustCompile(*peerPattern)
	return slices.DeleteFunc(cases, func(c peerCase) bool { return !wanted.MatchString(c.script) })
}

func TestRanksGetWhatTheirOwnLauncherGives(t *testing.T) {
	t.Parallel()
	for _, p := range allPeers {
		t.Run(p.String(), func(t *testing.T) {
			t.Parallel()
			c := newComparer(t, p)
			cases := drawCases(*Seed, p)
			ran := 0
			for _, one := range cases {
				if c.try(one) {
					ran++
				}
			}

			t.Logf("%v ran %d of %d cases, and refused the rest", p, ran, len(cases))
			if ran < len(cases)/2 {
				t.Errorf("%v ran only %d of %d cases, want at least half", p, ran, len(cases))
			}
		})
	}
}

// try checks one case, and reports whether the other launcher started it.
func (c *comparer) try(one peerCase) (ran bool) {
	c.T.Helper()
	if one.effect == noEffect {
		c.checkPassedOver(one)
		return true
	}

	theirs, ours := c.compare(one.script)
	if theirs.hung() {
		return false
	}
	if one.effect != 0 && theirs.refusedToStart() && !ours.refusedToStart() {
		c.T.Errorf("$ %s\n%v refuses this, want a case that it runs: %.400q", one.script, c.peer, theirs.complaints)
	}
	if one.effect == seenEffect && !showsAnEffect(c.observe(c.theirPath, one.without), theirs) {
		c.T.Errorf("$ %s\n%v does the same without the setting, want a case that shows it", one.script, c.peer)
	}
	return !theirs.refusedToStart()
}

func (c *comparer) checkPassedOver(one peerCase) {
	c.T.Helper()
	if showsAnEffect(c.observe(c.theirPath, one.without), c.observe(c.theirPath, one.script)) {
		c.T.Errorf("$ %s\n%v obeys the setting, want it to pass over it", one.script, c.peer)
	}
	if !showsAnEffect(c.observe(c.ourPath, one.without), c.observe(c.ourPath, one.script)) {
		c.T.Errorf("$ %s\ntutti does the same without the setting, want it obeyed", one.script)
	}
}

// showsAnEffect leaves out the variables that differ from one run to the next, or only repeat the setting.
func showsAnEffect(without, with observation) bool {
	return slices.ContainsFunc(mismatches(without, with), func(m mismatch) bool {
		return m.aspect[0] != '$' || ofTheCase(m.aspect[1:])
	})
}

// TestTheComparisonNoticesPlantedDifferences is the control. Each plant is a wrapper that makes tutti differ.
func TestTheComparisonNoticesPlantedDifferences(t *testing.T) {
	t.Parallel()
	c := newComparer(t, hydra)
	const script = "$L -hosts n1,n2 -n 2 -bind-to core $APP"
	theirs := c.observe(c.theirPath, script)

	for aspect, plant := range map[string]string{
		"":          `exec $tutti "$@"`,
		"hosts":     `shift 2; exec $tutti -hosts n2,n1 "$@"`,
		"cpus":      `I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0 exec $tutti "$@"`,
		"directory": `exec $tutti -wdir sub "$@"`,
		"$OUTER":    `OUTER=other exec $tutti "$@"`,
		"files":     `exec $tutti --output-filename logs "$@"`,
		"stdout":    `exec $tutti -l "$@"`,
		"status":    `$tutti "$@"; exit 1`,
	} {
		c.Write("planted/mpiexec", "#!/bin/sh\ntutti="+c.Dir+"/linked/mpiexec\n"+plant)
		ours := c.observe(c.Dir+"/planted:"+c.theirPath, script)
		found := bothRuns{hydra, script, theirs, ours}.unexplained()

		noticed := slices.ContainsFunc(found, func(m mismatch) bool { return m.aspect == aspect })
		if aspect == "" && len(found) > 0 || aspect != "" && !noticed {
			t.Errorf("%s: got the differences %q, want %q", plant, found, aspect)
		}
	}
}

func TestEverySettingThatTuttiFollowsHasACase(t *testing.T) {
	tried, listed := map[string]bool{}, map[string]bool{}
	for _, c := range settingCases {
		for name := range strings.FieldsSeq(c.names) {
			tried[name] = true
		}
	}
	for _, names := range untried {
		for name := range strings.FieldsSeq(names) {
			listed[name] = true
		}
	}

	for _, row := range cli.ForeignSettings() {
		for _, name := range row.Names {
			if row.Followed && !tried[name] && !listed[name] && !isLeftByALauncher(row) {
				t.Errorf("%s has no case, want one in settingCases, or its launcher in untried", name)
			}
			delete(listed, name)
		}
	}
	for name := range listed {
		t.Errorf("%s is in untried, want only names of the table there", name)
	}
}

// isLeftByALauncher tells the row of what a launcher sets for its own ranks. The nested launches of fixedLines try it.
func isLeftByALauncher(row cli.Foreign) bool { return slices.Contains(row.Names, "orte_hnp_uri") }

func TestEveryDeliberateDifferenceIsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/migrating.md")
	Must(t, err)
	for _, d := range deliberateDifferences {
		if !strings.Contains(string(page), "\n| "+d.reason+" |") {
			t.Errorf("docs/migrating.md has no row for %q", d.reason)
		}
	}

	for _, c := range settingCases {
		for name := range strings.FieldsSeq(c.names) {
			if c.effect == noEffect && !strings.Contains(string(page), "`"+name+"`") {
				t.Errorf("docs/migrating.md does not name %s, which its own launcher passes over", name)
			}
		}
	}
}
