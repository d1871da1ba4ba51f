package mpilib

import "tutti/internal/sys/proc"

// IgnoresPeersInLastBarrier tells MPICH 4.0 over UCX. In MPI_Finalize it closes its connections, each of which over TCP
// needs the peer's answer, and then waits in a barrier of PMI, where it answers nobody. A peer that comes later waits
// for ever, unless the first rank goes on and closes its sockets. That is an error to a peer that has yet to
// begin closing.
func IgnoresPeersInLastBarrier(maps proc.Maps) bool {
	return Loaded(maps).Library == MPICH40 && maps.Mentions("/libucp.so")
}
