package pool

import (
	"testing"

	. "tutti/test/harness"
)

func TestAPoolServesMoreClientsThanItHasDescriptors(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	// The first job holds the cores until all the others have connected, or wait in the socket's backlog.
	s.Write("script", `#!/bin/sh
mkfifo go
tutti -n 1 --cpus-per-rank 8 sh -c 'touch up; read word <go' &
until [ -e up ]; do sleep .01; done
for i in $(seq 70); do tutti --node-timeout 10 -n 1 echo ok & done
until [ $(grep -c "$TUTTI_POOL\$" /proc/net/unix) -gt 71 ]; do sleep .01; done
echo >go
wait
`)
	s.Run("ulimit -n 64; tutti pool --topology 'core:8 pu:1' ./script | uniq -c | xargs").Succeeds().Prints("70 ok\n")
}

func TestAPoolSaysThatSlurmDidNotAnswer(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1)
	s.Write("bin/squeue", "#!/bin/sh\necho the controller is busy >&2; exit 1\n")
	s.Run("salloc -Q -w n1 env PATH=$PWD/bin:$PATH tutti pool tutti -n 1 hostname").Exits(0).Prints("n1\n").
		Says("^warning: .*squeue")
}
