package harness

import "fmt"

// Pool is a running pool, and a shell whose launches submit to it.
type Pool struct {
	*Shell
	Process *Running
}

// OpenPool takes a script that ends in `tutti pool` and its flags. The command ends well at the end of its stdin, and
// fails if it reads a word.
func (s *Shell) OpenPool(script string) *Pool {
	s.T.Helper()
	s.Write("stay", "#!/bin/sh\necho $PPID $TUTTI_POOL $TUTTI_POOL_BIN; read word; test -z $word\n")
	process := s.Start(script + " ./stay")
	found := process.AwaitOutput(`(\d+) (@\S+) (\S+)\n`, 1)[0]
	env := []string{
		"POOL_PID=" + found[1], "TUTTI_POOL=" + found[2], "TUTTI_POOL_BIN=" + found[3],
		"PATH=" + found[3] + ":" + s.Env.Get("PATH"), "TUTTI_OVERSUBSCRIBE=",
	}
	return &Pool{s.With(env...), process}
}

// Pool returns a script that opens one on two cores of each of the first nodes.
func (via Transport) Pool(nodes int) string {
	if via == OverSSH {
		return fmt.Sprintf("exec tutti pool -host 'n[1-%d]:2'", nodes)
	}
	return via.Tutti(nodes, "pool")
}

// Close ends the pool's command, and waits for the pool.
func (p *Pool) Close() Result {
	p.T.Helper()
	Must(p.T, p.Process.Stdin.Close())
	return p.Process.Wait()
}

// AwaitStatus waits until the pool's line in tutti status matches a pattern of grep's.
func (p *Pool) AwaitStatus(pattern string) {
	p.T.Helper()
	Await(p.T, pattern, func() bool {
		return p.Run("tutti status | grep -q \"^pool $POOL_PID: %s\"", pattern).Status == 0
	})
}

// Holder is a job that shows its ranks' places, and runs until its stdin ends.
func (p *Pool) Holder(flags string) *Running {
	return p.Start(`exec tutti --stdin all %s sh -c 'echo $(hostname) $(grep Cpus_allowed_list /proc/$$/status) $$; cat'`, flags)
}

// HeldSeat matches a line of a Holder's, and captures the rank's host, CPUs and pid.
const HeldSeat = `(\S+) Cpus_allowed_list: (\S+) (\d+)\n`
