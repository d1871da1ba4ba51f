package harness

import (
	"fmt"
	"testing"
)

// Transport is a way to get two ranks on each of some nodes.
type Transport string

// Each works on any cluster.
const (
	OverSSH Transport = "ssh"
	Salloc  Transport = "salloc"
	Sbatch  Transport = "sbatch"
)

// Tutti returns a script that runs tutti with some arguments, on two slots of each of the first nodes.
// It names them, because Slurm would pass over one on which the last job is still ending.
func (via Transport) Tutti(nodes int, format string, args ...any) string {
	arguments := Fill(format, args)
	switch via {
	case OverSSH:
		return fmt.Sprintf("exec tutti -host 'n[1-%d]:2' %s", nodes, arguments)
	case Salloc:
		return fmt.Sprintf("exec salloc -Q -w 'n[1-%d]' --ntasks-per-node=2 tutti %s", nodes, arguments)
	}
	// sbatch --wait looks only every few seconds.
	return fmt.Sprintf(`d=$(mktemp -d -p .); mkfifo $d/status; sbatch -Q -w 'n[1-%d]' --ntasks-per-node=2 -o $d/out -e $d/err <<END
#!/bin/sh
tutti %s; echo \$? >$d/status
END
read status <$d/status; cat $d/out; cat $d/err >&2; exit $status`, nodes, arguments)
}

// ForTransports runs a test over ssh and under Slurm, each on its own cluster.
func ForTransports(t *testing.T, nodes int, test func(*testing.T, *Shell, Transport)) {
	t.Parallel()
	for _, via := range []Transport{OverSSH, Salloc} {
		t.Run(string(via), func(t *testing.T) {
			t.Parallel()
			test(t, NewCluster(t, nodes), via)
		})
	}
}
