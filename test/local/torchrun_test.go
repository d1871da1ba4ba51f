package local

import (
	"net"
	"syscall"
	"testing"

	. "tutti/test/harness"
)

// Trainings import mpi4py without being MPI jobs, and Python hides that from tutti as the shell does here.
func TestARankOfTorchrunThatUsesAnMPIIsAJobByItself(t *testing.T) {
	t.Parallel()
	s, program := NewShell(t, QuickInit...), OpenMPI5.Program(t)
	for _, command := range []string{program + " hello", "sh -c '" + program + " hello; exit'"} {
		s.Run("tutti --nproc-per-node 2 --no-python %s", command).Succeeds().PrintsLines(Hellos(1)[0], Hellos(1)[0])
	}
	s.Run("rm -rf $TMPDIR/ompi.*").Succeeds() // Open MPI leaves that when it runs alone.
}

func TestTorchrunStartsNoRankOnAnotherJobsPort(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	const launch = "exec tutti --master-port %d --no-python sh -c '%s'"

	server, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer server.Close()
	port := server.Addr().(*net.TCPAddr).Port
	s.Run(launch, port, "echo ran").Exits(125).Prints("").Mentions("port .* is in use")

	// This job's rank 0 has yet to listen.
	port = unusedPort(t)
	first := s.Start(launch, port, "echo ready; exec sleep 9999")
	first.AwaitOutput("ready", 1)
	s.Run(launch, port, "echo ran").Exits(125).Prints("").Mentions("port .* is in use")
	first.Signal(syscall.SIGTERM)
	first.Wait()
	s.Run(launch, port, "echo ran").Succeeds().Prints("ran\n")
}

// unusedPort stays bound, so that the kernel gives it to nobody else. A server that names it can still have it.
func unusedPort(t *testing.T) int {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	Must(t, err)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	Must(t, syscall.Bind(socket, &syscall.SockaddrInet4{}))
	Must(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))

	address, err := syscall.Getsockname(socket)
	Must(t, err)
	return address.(*syscall.SockaddrInet4).Port
}
