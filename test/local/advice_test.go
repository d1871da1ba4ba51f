package local

import (
	"testing"

	. "tutti/test/harness"
)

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
	s.Run("ulimit -s 1024 -c 0; tutti doctor true").Shows(`^ok +tutti +\d`).
		Shows(`^warning +stack +the limit is 1024 KiB`).Shows(`^ok +core files +they are off`)
}
