package peers

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tutti/internal/cli"
	. "tutti/test/harness"
	"tutti/test/testenv"
)

var torchSample = flag.Int("torchrun-cases", 2, "how many of torchrun's cases to draw; 0 runs them all")

// chosenByTheLauncher are the variables whose values each picks for itself. They need only be set.
const chosenByTheLauncher = "MASTER_ADDR MASTER_PORT TORCHELASTIC_RUN_ID TORCHELASTIC_USE_AGENT_STORE " +
	"TORCHELASTIC_ERROR_FILE"

var runFolder = regexp.MustCompile(`^logs/[^/]+_\w{8}/`)

func newTorchComparer(t *testing.T) *comparer {
	t.Helper()
	c := newComparer(t, torchrun)
	c.Shell = c.With("PYTHONDONTWRITEBYTECODE=1")
	for name, text := range torchFiles {
		c.Write("template/"+name, text)
	}
	return c
}

// observeTorch leaves out what docs/torchrun.md lists as different.
func (c *comparer) observeTorch(path string, one torchCase) observation {
	o := c.observe(path, one.script)
	if !o.hung() {
		o.status = min(o.status, 1)
	}

	files := map[string]string{}
	for name, text := range o.files {
		if _, given := torchFiles[name]; !given {
			files[runFolder.ReplaceAllString(name, "logs/RUN/")] = text
		}
	}
	o.files = files

	for _, rank := range o.ranks {
		for name := range strings.FieldsSeq(chosenByTheLauncher) {
			if rank.env[name] != "" && !slices.Contains(strings.Fields(one.fixed), name) {
				rank.env[name] = "set"
			}
		}
		// The comparison would pass over these, by which a program learns of an MPI job or of Slurm's tasks.
		env := rank.env
		env["mpi"] = env["OMPI_COMM_WORLD_SIZE"] + env["OMPI_UNIVERSE_SIZE"] + env["PMI_SIZE"] + env["PMIX_RANK"]
		env["slurm"] = env["SLURM_PROCID"] + " " + env["SLURM_NTASKS"]
	}
	slices.SortStableFunc(o.ranks, func(a, b rankRecord) int {
		return strings.Compare(a.env["TORCHELASTIC_RESTART_COUNT"], b.env["TORCHELASTIC_RESTART_COUNT"])
	})
	return o
}

func drawTorchCases(seed uint64) []torchCase {
	cases := slices.Clone(torchCases)
	if *torchSample > 0 {
		// These take long, or let time pass, and so could fail on a busy machine.
		isSlow := regexp.MustCompile(`gloo|survives \d|records|while`).MatchString
		cases = slices.DeleteFunc(cases, func(c torchCase) bool { return isSlow(c.script) })
		random := rand.New(rand.NewPCG(seed, uint64(torchrun)))
		random.Shuffle(len(cases), func(i, k int) { cases[i], cases[k] = cases[k], cases[i] })
		cases = cases[:min(*torchSample, len(cases))]
	}

	wanted := regexp.MustCompile(*peerPattern)
	return slices.DeleteFunc(append(cases, glooCase), func(c torchCase) bool { return !wanted.MatchString(c.script) })
}

func TestRanksGetWhatTorchrunGives(t *testing.T) {
	t.Parallel()
	c := newTorchComparer(t)
	for _, one := range drawTorchCases(*Seed) {
		theirs, ours := c.observeTorch(c.theirPath, one), c.observeTorch(c.ourPath, one)

		var report []string
		if failed := theirs.status != 0; failed != one.fails || !failed && theirs.stdout == "" && len(theirs.ranks) == 0 {
			report = append(report, fmt.Sprintf("torchrun printed %q with status %d", theirs.stdout, theirs.status))
		}
		for _, d := range mismatches(theirs, ours) {
			report = append(report, fmt.Sprintf("%s: got %.400q, want %.400q", d.aspect, d.ours, d.theirs))
		}
		if len(report) > 0 {
			const form = "$ %s\n%s\ntutti's stderr: %.600q\ntorchrun's stderr: %.600q"
			t.Errorf(form, one.script, strings.Join(report, "\n"), ours.complaints, theirs.complaints)
		}
	}
}

// TestTheComparisonWithTorchrunNoticesPlantedDifferences is the control. Each plant makes tutti differ from its own
// plain run, so that neither a cluster nor PyTorch has to start.
func TestTheComparisonWithTorchrunNoticesPlantedDifferences(t *testing.T) {
	t.Parallel()
	c := comparerIn(NewShell(t), torchrun)
	one := torchCase{script: "$L --nproc-per-node 2 --log-dir logs --tee 1 --no-python $APP"}
	theirs := c.observeTorch(c.ourPath, one)
	isSteady := regexp.MustCompile(`RANK$|SIZE$|^ROLE_|^OMP_|^mpi$|^OUTER$`).MatchString
	for _, rank := range theirs.ranks { // Some of tutti's own variables differ from run to run.
		maps.DeleteFunc(rank.env, func(name, _ string) bool { return !isSteady(name) })
	}

	for aspect, plant := range map[string]string{
		"":                 `exec $tutti "$@"`,
		"hosts":            `shift 2; exec $tutti "$@"`,
		"cpus":             `exec $tutti --bind-to core "$@"`,
		"$ROLE_NAME":       `PET_ROLE=other exec $tutti "$@"`,
		"$OMP_NUM_THREADS": `OMP_NUM_THREADS=2 exec $tutti "$@"`,
		"$mpi":             `exec $BIN/tutti --framework torch -n 2 $APP`,
		"files":            `exec $tutti -r 2 "$@"`,
		"stdout":           `exec $tutti --local-ranks-filter 0 "$@"`,
		"status":           `$tutti "$@"; exit 1`,
	} {
		c.Write("planted/torchrun", "#!/bin/sh\ntutti="+c.Dir+"/linked/torchrun\n"+plant)
		found := mismatches(theirs, c.observeTorch(c.Dir+"/planted:"+c.theirPath, one))

		noticed := slices.ContainsFunc(found, func(m mismatch) bool { return m.aspect == aspect })
		if aspect == "" && len(found) > 0 || aspect != "" && !noticed {
			t.Errorf("%s: got the differences %q, want %q", plant, found, aspect)
		}
	}
}

func TestEveryFlagOfTorchrunHasAFateAndARowInTheManual(t *testing.T) {
	sources, _ := filepath.Glob(testenv.Conda(t, "torch") + "/lib/python3*/site-packages/torch/distributed/run.py")
	testenv.Need(t, len(sources) > 0, "torchrun's source")
	source, err := os.ReadFile(sources[0])
	Must(t, err)
	page, err := os.ReadFile("../../docs/torchrun.md")
	Must(t, err)

	var tried, known []string
	for _, one := range torchCases {
		tried = append(tried, strings.Fields(one.names)...)
	}
	for _, row := range cli.TorchrunSettings() {
		known = append(known, row.Names...)
		for _, name := range row.Names {
			if row.Followed && !slices.Contains(tried, name) {
				t.Errorf("%s has no case, want one in torchCases", name)
			}
			if !strings.Contains(string(page), "`"+name) {
				t.Errorf("docs/torchrun.md does not name %s", name)
			}
		}
	}

	flags := regexp.MustCompile(`(?m)^ +"(--?[a-z_-]+)",$`).FindAllSubmatch(source, -1)
	if len(flags) < len(known) {
		t.Errorf("found only %d spellings in %s", len(flags), sources[0])
	}
	for _, match := range flags {
		if name := strings.ReplaceAll(string(match[1]), "_", "-"); !slices.Contains(known, name) {
			t.Errorf("tutti does not know torchrun's %s", match[1])
		}
	}
}
