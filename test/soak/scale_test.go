package soak

import (
	"testing"

	. "tutti/test/harness"
)

func TestSixtyFourNodes(t *testing.T) {
	s := NewCluster(t, 64).With(QuickInit...)
	s.Run("tutti -host 'n[1-64]' %s hello", OpenMPI416.Program(t)).Succeeds().PrintsLines(Hellos(64)...)
	s.Run("salloc -Q -N 64 --ntasks-per-node=1 tutti hostname").Succeeds().PrintsLines(s.Cluster.Nodes[1:]...)
}
