package pool

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	. "tutti/test/harness"
)

// A bare id makes tutti ask Slurm, so the tests that have no cluster write pid: before each.

// writeGate makes a job that says its argument, and runs until a file of that name exists.
func writeGate(s *Shell) {
	s.Write("gate", "#!/bin/sh\necho up $1; until [ -e $1 ]; do sleep .02; done\n")
}

func TestSteeringAFileOfJobs(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	writeGate(s)
	s.Write("jobs", "# a study\n-n 1 true\n-n 1 false\n-n 1 sleep 1000\n"+strings.Repeat("-n 1 ./gate a\n", 97))
	pool := s.Start("exec tutti pool -host localhost:1 --jobs jobs --log log")
	pid := pool.Cmd.Process.Pid
	s = s.With(fmt.Sprint("ID=pid:", pid))

	s.AwaitAnswer("--stacks $ID", "nanosleep").
		Shows(`^  job \d+.3 \(line 4\).*\n    rank 0: .*\n    stacks:\n      rank 0: .*nanosleep`)
	s.Run("tutti status $ID").Succeeds().Shows(fmt.Sprintf(`\Apool %d: 1 running, 97 waiting, .*\n  1 done, 1 failed\n`+
		`  job %[1]d.3 \(line 4\) has run on \S+ for \w+ in \S+: -n 1 sleep 1000\n`+
		`  job %[1]d.4 \(line 5\) has waited`, pid)).
		Shows(`^  and 87 more waiting\n\z`)
	s.Run("tutti status $ID.100").Succeeds().Shows(`\Ajob \d+.100 \(line 101\) has waited .*\n  directory: /`)
	for _, command := range []string{"status $ID.1", "cancel $ID.1", "cancel $ID.101"} {
		s.Run("tutti "+command).Exits(125).Says("has ended, or does not exist", "tutti status")
	}

	s.Run("tutti cancel $ID.100 && tutti cancel $ID.4 && tutti cancel $ID.3").Succeeds().Prints("")
	pool.AwaitOutput("up a", 1)
	var report struct {
		Jobs []struct {
			Pool struct {
				Done, Failed, Cancelled, Running, Waiting int
				Jobs                                      []struct {
					ID, State string
					Line      int
					Ranks     []struct{ PID int }
				}
			}
		}
	}
	answer := s.Run("tutti status --json $ID").Succeeds()
	Must(t, json.Unmarshal([]byte(answer.Stdout), &report))
	got := report.Jobs[0].Pool
	counts := fmt.Sprint(got.Done, got.Failed, got.Cancelled, got.Running, got.Waiting)
	answer.Check(counts == "1 1 3 1 94", "the counts")
	first := got.Jobs[0]
	answer.Check(first.ID == fmt.Sprint(pid, ".5") && first.Line == 6 && len(first.Ranks) == 1, "the job that runs")

	s.Run("tutti drain $ID").Succeeds()
	s.Run("tutti status $ID").Shows(`^  1 done, 1 failed, 3 cancelled, 94 left to run; drained`)
	s.Run("tutti --pool $ID true").Exits(125).Says("drained", "another pool")
	s.Run("touch a")
	pool.Wait().Exits(1).Mentions("94 left to run")
	s.Run(`grep -c '"kind":"cancelled"' log`).Prints("3\n")
}

func TestAnAddedJobIsALaunchInThePoolAndKeepsItOpen(t *testing.T) {
	t.Parallel()
	for work, status := range map[string]int{
		"--jobs jobs": 0, "tutti -n 1 ./gate own": 0, "sh -c 'tutti -n 1 ./gate own; exit 4'": 4,
	} {
		s := NewShell(t)
		writeGate(s)
		s.Write("jobs", "-n 1 ./gate own\n")
		s.Write("sub/input", "from stdin\n")
		pool := s.Start("exec tutti pool -host localhost:1 -x FROM=pool " + work)
		pool.AwaitOutput("up own", 1)
		id := fmt.Sprint(pool.Cmd.Process.Pid)

		const script = "cat; echo $FROM $MINE; ../gate go; exit 3"
		added := s.Start("cd sub; MINE=mine tutti --pool %s sh -c '%s' <input", id, script)
		s.AwaitAnswer(id, "job "+id+".2 (added) has waited")
		s.Run("touch own")
		added.AwaitOutput("up go", 1)
		s.AwaitAnswer(id, "1 running, 0 waiting")
		second := s.Start("TUTTI_POOL=%s tutti echo second", id)
		s.AwaitAnswer(id, "job "+id+".3 (added) has waited")

		s.Run("touch sub/go")
		added.Wait().Exits(3).Prints("from stdin\npool mine\nup go\n")
		second.Wait().Succeeds().Prints("second\n")
		pool.Wait().Exits(status)
	}
}

func TestSteeringAPoolWithACommand(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	writeGate(s)
	p := s.OpenPool("exec tutti pool -host localhost:1")
	p.Run("tutti true; tutti false")
	var launches []*Running
	for i, name := range []string{"a", "b", "c", "d"} {
		launches = append(launches, p.Start("exec tutti ./gate "+name))
		p.AwaitStatus(fmt.Sprintf("1 running, %d waiting", i))
	}
	launches[0].AwaitOutput("up a", 1)
	launcher := launches[0].Cmd.Process.Pid
	listed := p.Run("tutti status --stacks").Shows(`^  1 done, 1 failed\n  job \d+.3 has run on .*: ./gate a\n`)
	listed.Check(!strings.Contains(listed.Stdout, fmt.Sprintf("(pid %d ", launcher)), "one entry for it")
	p.Run("tutti status --json").Shows(fmt.Sprintf(`"pid":%d,"pool_pid":\d+,"number":3,`, launcher))

	p.Run("tutti cancel pid:$POOL_PID.4 && tutti cancel pid:$POOL_PID.3").Succeeds()
	launches[0].Wait().Exits(143).Mentions("^tutti: .*cancelled")
	launches[1].Wait().Exits(143).Prints("").Mentions("^tutti: .*cancelled")

	launches[2].AwaitOutput("up c", 1)
	p.Run("tutti drain pid:$POOL_PID").Succeeds()
	launches[3].Wait().Exits(125).Prints("").Says("drained", "another pool")
	p.Run("touch c")
	launches[2].Wait().Succeeds()
	p.Close().Exits(125).Mentions("the pool was drained, and did not run 1 job")
}

func TestCancelEndsAPoolOrALaunchAndNothingElse(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	writeGate(s)
	s.Write("jobs", "-n 1 ./gate a\n-n 1 ./gate a\n")
	for command, status := range map[string]int{
		"tutti -n 1 ./gate a": 143, "tutti pool --jobs jobs": 143, "tutti pool tutti -n 1 ./gate a": 143,
		"env SHELL=./shell tutti pool": 129,
	} {
		s.Write("shell", "#!/bin/sh\ntrap '' TERM; echo up a; read line\n")
		running := s.Start("exec " + command)
		running.AwaitOutput("up a", 1)
		s.Run("tutti cancel pid:%d && ! grep -qs '^State:.[^Z]' /proc/%[1]d/status", running.Cmd.Process.Pid).Succeeds()
		running.Wait().Exits(status)
	}

	bystander, launch := s.Start("exec ./gate b"), s.Start("exec tutti -n 1 ./gate b")
	launch.AwaitOutput("up b", 1)
	for _, command := range []string{"cancel pid:%d", "cancel pid:%d.1", "drain pid:%d", "--pool %d true"} {
		s.Run("tutti "+command, bystander.Cmd.Process.Pid).Exits(125).Mentions("of yours on this machine")
	}
	for _, command := range []string{"status pid:%d.1", "cancel pid:%d.1", "drain pid:%d", "--pool %d true"} {
		s.Run("tutti "+command, launch.Cmd.Process.Pid).Exits(125).Mentions("is a launch, and not a pool")
	}
	s.Run("tutti top -b").Exits(125).Says("does not take -b", "./top")
	s.Run("touch b")
	bystander.Wait().Succeeds()
	launch.Wait().Succeeds()
}

func TestAJobCanBeAddedToAPoolThatIsStillStarting(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	writeGate(s)
	s.Run("mkfifo hosts")
	pool := s.Start("exec tutti pool -hostfile hosts ./gate a")
	writer := s.Start("exec >hosts; echo opened >&2; read line; echo localhost")
	Await(t, "the pool to open its host file", func() bool { return writer.Stderr.String() != "" })

	// The pause only gives the launch time to look too early.
	added := s.Start("exec tutti --pool %d -n 1 true", pool.Cmd.Process.Pid)
	s.Run("sleep .2")
	writer.Finish()
	added.Wait().Succeeds()
	s.Run("touch a")
	pool.Wait().Succeeds()
}

func TestAnInterruptEndsTheAddedJobsToo(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	writeGate(s)
	for _, ownWorkIsOver := range []bool{false, true} {
		pool := s.Start("exec tutti pool ./gate own")
		pool.AwaitOutput("up own", 1)
		added := s.Start("exec tutti --pool %d -n 1 ./gate never", pool.Cmd.Process.Pid)
		added.AwaitOutput("up never", 1)
		if ownWorkIsOver {
			s.Run("touch own")
			Await(t, "the wait", func() bool { return strings.Contains(pool.Stderr.String(), "1 added job") })
		}

		pool.Signal(syscall.SIGINT)
		pool.Wait().Exits(130)
		added.Wait().Exits(143)
	}
}

func TestAPidIsNeverMistakenForASlurmJob(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1)
	writeGate(s)
	s.Write("job", "#!/bin/sh\ntutti -n 1 ./gate far; echo far $?\n")
	s.Run("sbatch -H --wrap true && scancel 1 && sbatch --parsable -o out job").Shows("^2$")
	Await(t, "the job", func() bool { return s.Run("grep up out").Status == 0 })

	// In a namespace of its own, the launch is pid 2.
	s.Write("both", `#!/bin/sh
tutti -n 1 ./gate near >up 2>/dev/null &
until [ -s up ]; do sleep .02; done
tutti cancel $!; echo bare $?
tutti cancel job:2 && tutti status pid:2 | grep -c near
tutti cancel pid:2; wait $!; echo near $?
`)
	s.Run("unshare --pid --fork --mount-proc ./both").Prints("bare 125\n1\nnear 143\n").
		Says("2 is both the pid", "write pid:2 or job:2")
	s.AwaitIdleNodes()
	s.Run("cat out").Shows("cancelled").Shows("^far 143$")
}

func TestSteeringABatchJobFromTheLoginNode(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	writeGate(s)
	s.Write("jobs", "-n 1 ./gate a\n./gate b && tutti -n 1 ./gate c && tutti -n 1 echo last\n"+
		"-n 4 ./gate d\n-n 4 ./gate e\n")
	s.Write("job", "#!/bin/sh\ntutti pool --jobs jobs --log log; echo status $?\n")
	id := strings.TrimSpace(s.Run("touch b; sbatch --parsable -N 2 --exclusive -o out job").Stdout)
	Await(t, "both jobs", func() bool { return s.Run("grep -c 'up [ac]' out").Stdout == "2\n" })

	s.Run("tutti status --stacks " + id).Succeeds().Shows(`\Apool \d+: 2 running, 2 waiting`).
		Shows(`^  job \d+.2 \(line 2\) has run .*\n    a launch has run on n\d .*: ./gate c\n.*\n      stacks:\n`)
	const stranger = "setpriv --reuid 4242 --regid 4242 --clear-groups "
	pid := strings.TrimSpace(s.On("n1").Run(`tutti status | sed -n 's/^pool \([0-9]*\):.*/\1/p'`).Stdout)
	for _, command := range []string{"cancel pid:%s", "drain pid:%s", "--pool %s true"} {
		s.On("n1").Run(stranger+"tutti "+command, pid).Exits(125).Mentions("of yours on this machine")
	}

	s.Run("tutti cancel %s.9", id).Exits(125).Says("has ended, or does not exist", "tutti status")
	s.Run("tutti cancel 99999999").Exits(125).Mentions("nor a job that Slurm knows")
	s.On("n1").Run("tutti cancel %s.3", pid).Succeeds()
	s.Run("tutti drain %s && tutti cancel %[1]s.1 && touch c", id).Succeeds()
	s.AwaitIdleNodes()
	s.Run("cat out").Shows("^last$").Shows("1 left to run").Shows(`^status [1-9]`)
}
