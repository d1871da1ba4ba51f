package schedulers

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"tutti/internal/sched/schedtest"
)

// TestMain also plays the process below the daemons of a test.
func TestMain(m *testing.M) {
	if os.Getenv("BELOW_DAEMONS") == "" {
		os.Exit(m.Run())
	}

	name := "none"
	if starter := All().TaskStarter(os.Environ()); starter != nil {
		name = starter.Profile().Name
	}
	fmt.Print(name)
}

func TestTheNearestDaemonSaysWhoseTaskAProcessIs(t *testing.T) {
	const ofFlux, ofSlurm = "FLUX_JOB_ID=f1 FLUX_TASK_RANK=0 FLUX_JOB_SIZE=2 ", "SLURM_JOB_ID=7 SLURM_STEP_ID=0 "
	for _, c := range []struct{ what, daemons, env, want string }{
		{"flux run", "flux-shell wrapper", ofFlux, "Flux"},
		{"flux batch", "flux-shell flux-broker-0", "FLUX_URI=local:///run", "none"},
		{"flux run from a task of srun", "slurmstepd flux-shell", ofFlux + ofSlurm, "Flux"},
		{"srun from a task of flux run", "flux-shell slurmstepd", ofFlux + ofSlurm, "Slurm"},
		{"sbatch from a task of flux run", "flux-shell slurmstepd", ofFlux + "SLURM_JOB_ID=7", "none"},
	} {
		var argv []string
		for name := range strings.FieldsSeq(c.daemons) {
			argv = append(argv, schedtest.FileOf(t, name, "#!/bin/sh\n\"$@\"\nexit\n"))
		}
		cmd := exec.Command(argv[0], append(argv[1:], os.Args[0])...)
		cmd.Env = strings.Fields(c.env + " BELOW_DAEMONS=1")

		out, err := cmd.Output()
		if err != nil || string(out) != c.want {
			t.Errorf("%s: got %q, %v; want %s", c.what, out, err, c.want)
		}
	}
}
