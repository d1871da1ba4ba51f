package nodes

import (
	"testing"

	. "tutti/test/harness"
)

func TestAdviceOnACluster(t *testing.T) {
	t.Parallel()
	const strict = "--ssh-args '-o StrictHostKeyChecking=yes -o UserKnownHostsFile=none -o GlobalKnownHostsFile=none'"
	s := NewCluster(t, 2).With("TUTTI_OVERSUBSCRIBE=0")
	s.Write("hosts", "n1\n")
	for flags, want := range map[string]string{
		"-host nobody@n1":                   "check that `ssh nobody@n1 true` works",
		"--ssh-args '-p 2222' -host n1":     "check that `ssh -p 2222 n1 true` works",
		"--ssh-args '-o Nonsense' -host n1": "ssh does not take its options",
		"--ssh-args -Z -host n1":            "ssh does not take its options",
		"-host hosts":                       "^hosts is a file; use -hostfile hosts$",
		strict + " -host n1":                "its host key is unknown or has changed",
	} {
		s.Run("tutti "+flags+" true").Exits(125).Says("cannot reach", want)
	}
	s.Run("tutti -host spook,n1,phantom true").Exits(125).Says("(spook.*phantom|phantom.*spook)", "spelling")
	s.Run("tutti doctor -host ghost,n1").Exits(1).Shows(`^ok +Slurm +\d`).Shows(`^skipped +MPI +init, split`)

	s.Run("salloc -Q -n 1 -c 2 tutti -n 2 true").Exits(125).Says("do not fit in 1 slot", "--ntasks, and each task was granted 2 CPUs")
	s.Run("tutti -v -host n1 true").Exits(0).Mentions("^tutti: running ssh .* n1 ").Mentions("^tutti: it took .* s to run")
	s.Run(Salloc.Tutti(1, "-v true")).Exits(0).Mentions("^tutti: running srun --jobid")
	s.Run("srun -Q tutti --idle-timeout 5 true").Exits(125).Mentions("--watch")
}
