package test

import "testing"

func TestAdviceFitsTheMistake(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("bare.py", "print(1)\n")
	s.Run("cp bare.py plain.py; touch hello.c; chmod -x plain.py").Succeeds()
	for line, want := range map[string]string{
		"bare.py": "python3 bare.py", "plain.py": "python3 plain.py", "./hello.c": "mpicc ./hello.c -o ./hello",
	} {
		s.Run("tutti -n 1 "+line).Exits(126).Says("cannot run", want)
	}
	s.Run("tutti FOO=1 ./app").Exits(127).Says("cannot find FOO=1", "write -x FOO=1")
	s.Run("tutti -host localhost, n2 ./app").Exits(127).Says("cannot find n2", "-host localhost,n2")

	const plan = "tutti --dry-run --topology "
	s.Run(plan+"'core:2 pu:1' -n 3 --bind-to core app").Says("cannot bind", "^ask for less, or use --bind-to")
	s.Run(plan+"'core:2 pu:2' -n 3 --bind-to core app").Says("cannot bind", "--use-hwthread-cpus")
	s.Run(plan+"'core:2 pu:2' -n 5 --bind-to core --use-hwthread-cpus app").Says("cannot bind", "^ask for less, or use --bind-to")
	s.Run(plan+"'core:4 pu:1' -host a:4,b:4 -N 2 -n 8 app").Says("do not fit", "count the ranks on each node.* need -N 4$")

	s.Run("tutti status -h").Succeeds().Shows(`\Ausage: tutti status .*JOBID`)
	s.Run("tutti doctor --help | wc -l").Succeeds().Shows(`^[1-5]\d$`)
	s.Run("ulimit -s 1024 -c 0; tutti doctor true").Shows(`^ok +tutti +\d`).Shows(`^ok +debugger +eu-stack`).
		Shows(`^warning +stack +the limit is 1024 KiB`).Shows(`^ok +core files +they are off`)
}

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
