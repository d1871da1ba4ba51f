package pairs

import (
	"os"
	"strings"
	"testing"

	. "tutti/test/harness"
)

// byPlainSrun has tutti's flags in plugstack.conf, which is the only place for them.
var byPlainSrun = startWay{name: "plugged", launch: "srun -Q -w n1,n2 -n 2 %s"}

// newPlugInSite starts a cluster of its own, since the plug-in needs the current Slurm.
func newPlugInSite(t *testing.T) (shellOf func(startWay) *Shell, pbsBin string) {
	s := withPairWrappers(NewPlugInCluster(t, 2).ForTester())
	NewShell(t).Run("make -s -C %s spank SLURM_PREFIX=%s", s.Dir, s.Env.Get("SLURM_PREFIX")).Succeeds()
	return func(startWay) *Shell { return s }, ""
}

// plugIn gives the site a cell's flags, and returns the words for srun.
func (r *pairRun) plugIn(program string) string {
	flags, command := r.split(program)
	line := strings.Join([]string{"required", r.Dir + "/build/tutti.so", BinDir + "/tutti", "on", flags}, " ")
	Must(r.T, os.WriteFile(r.Cluster.PlugStack(), []byte(line+"\n"), 0o644))

	if r.has("pals") || !strings.HasPrefix(command, program) { // Unasked, it passes over wrappers and Cray MPICH.
		return "--tutti " + command
	}
	return command
}

// tryPlugged expects a site's flag that tasks cannot have to fail no step.
func (r *pairRun) tryPlugged(program string) {
	words := r.plugIn(program)
	if len(r.refusedFlags()) > 0 {
		r.launch("--tutti sh -c 'echo ${TUTTI_RANK-plain}'", nil).Exits(0).Prints("plain\nplain\n").
			Says("^this step runs without tutti: its line in plugstack.conf")
		return
	}

	r.result = r.launch(words, r.features)
	r.judge(Result{})
}
