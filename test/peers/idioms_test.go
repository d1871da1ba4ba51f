package peers

import (
	"flag"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

var idiomCount = flag.Int("idioms", 10, "how many job scripts to compare under each launcher, or 0 for all")

// idiom is a job script as users write them.
type idiom struct {
	script string
	// shows matches its sorted stdout, so that two launchers cannot agree by failing alike.
	shows string
	// peers are the launchers that can run it, or 0 for all.
	peers peer
}

// idiomPrelude defines what the scripts share. wrapper makes a bash script of its stdin, in which $r is the rank.
const idiomPrelude = `
wrapper() { { echo '#!/bin/bash'; echo 'r=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}'; cat; } >"$1"; chmod +x "$1"; }
await() { for file; do until [ -e "$file" ]; do sleep .02; done; done; }
export -f await
`

func TestJobScriptsDoWhatTheyDoUnderTheirOwnLauncher(t *testing.T) {
	all := map[string]idiom{}
	for _, kind := range []map[string]idiom{
		wrapperIdioms, containerIdioms, backgroundIdioms, filterIdioms, signalIdioms, loopIdioms, redirectionIdioms,
	} {
		maps.Copy(all, kind)
	}

	for _, p := range allPeers {
		t.Run(p.String(), func(t *testing.T) {
			t.Parallel()
			c := newIdiomComparer(t, p)
			for _, name := range drawIdioms(all, p) {
				_, ours := c.compare(idiomPrelude + all[name].script)
				if !regexp.MustCompile(`\A` + all[name].shows + `\z`).MatchString(ours.stdout) {
					t.Errorf("%s: got %q and %.300q, want %q", name, ours.stdout, ours.complaints, all[name].shows)
				}
			}
		})
	}
}

func drawIdioms(all map[string]idiom, p peer) []string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool {
		return all[name].peers != 0 && all[name].peers&p == 0
	})
	if *idiomCount == 0 {
		return names
	}

	rand.New(rand.NewPCG(*Seed, uint64(p))).Shuffle(len(names), func(i, j int) {
		names[i], names[j] = names[j], names[i]
	})
	return names[:min(*idiomCount, len(names))]
}

// newIdiomComparer adds $MPI, a program of the launcher's own library; $PYTHON; and Apptainer with an $IMAGE.
func newIdiomComparer(t *testing.T, p peer) *comparer {
	own := map[peer]Library{ompi4: OpenMPI4, ompi5: OpenMPI5, hydra: MPICH5, intel: IntelMPI}[p]
	inImage := MPICH5
	if p == ompi5 {
		inImage = OpenMPI5
	}

	c := newComparer(t, p)
	runtime := ":" + testenv.Conda(t, "apptainer") + "/bin"
	c.theirPath, c.ourPath = c.theirPath+runtime, c.ourPath+runtime
	c.Shell = c.WithOwnImage(inImage, "mpitest").With(QuickInit...).With(
		"MPI="+BinDir+"/"+own.Program(t), "IMAGE="+c.Dir+"/own", "APPTAINER_USERNS=1", "APPTAINER_SILENT=1",
		"PYTHON="+testenv.Conda(t, string(MPICH5))+"/bin/python",
	)
	return c
}

func lines(patterns ...string) string { return strings.Join(patterns, `\n`) + `\n` }

var (
	twoHellos = lines(Hellos(2)...)
	twoOuts   = lines("out 0", "out 1")
)
