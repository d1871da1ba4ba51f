package standin

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/runtimes/pmi"
	"tutti/internal/sys/proc"
)

const (
	flag = "-pmi_args"
	// greetingLimit is long, since the program may be stopped in a debugger.
	greetingLimit = 5 * time.Minute
	// ownExitWait lets a program that has called MPI_Abort exit with its own code.
	ownExitWait = time.Second
)

// IsCall reports whether mpiexec's arguments are those of such a program. MPICH puts -v first under PMI_DEBUG.
func IsCall(args []string) bool {
	return len(args) > 0 && args[0] == flag || len(args) > 1 && args[0] == "-v" && args[1] == flag
}

// CutFlags parts the arguments of a possible call from the flags that a script called mpiexec has put before them.
func CutFlags(args []string) (flags, call []string) {
	const words = 5
	start := len(args) - words
	if IsCall(args) || start < 1 || args[start] != flag {
		return nil, args
	}

	if args[start-1] == "-v" {
		start--
	}
	return args[:start], args[start:]
}

// portIn reads arguments for which IsCall holds. The port is followed by an interface, a key and a pid.
func portIn(args []string) (uint16, error) {
	if args[0] != flag {
		args = args[1:]
	}
	if len(args) == 5 {
		port, err := strconv.ParseUint(args[1], 10, 16)
		if err == nil && port != 0 {
			return uint16(port), nil
		}
	}
	return 0, job.Errorf("%s takes a port, an interface, a key and a pid", flag).
		Advise("only an MPICH program passes it, when it was started without mpiexec")
}

// Caller is the program that has run this process as its mpiexec.
type Caller struct {
	// Requests is the stdin of the stand-in. It ends when the program does.
	Requests *os.File

	program program
	conn    *net.TCPConn
	// served means that it has had a reply, and finalized that it has left MPI.
	served, finalized atomic.Bool
	stop              context.CancelFunc
	workers           sync.WaitGroup
}

// Answer connects to the program. Finish must follow.
func Answer(args []string) (*Caller, error) {
	port, err := portIn(args)
	if err != nil {
		return nil, err
	}
	program, found := findProgram()
	if !found {
		return nil, job.Errorf("%s: cannot find the program that has called mpiexec", flag)
	}

	conn, requests, err := greet(port)
	if err != nil {
		return nil, job.Errorf("%s: no MPI program of yours answers on port %d: %v", flag, port, err).
			Advise("start the program with `tutti -n 1`")
	}
	pipe, err := proc.PipeTo()
	if err != nil {
		_ = conn.Close()
		return nil, err
	}

	c := &Caller{Requests: os.NewFile(pipe.Theirs, "stdin"), program: program, conn: conn}
	c.forward(pipe.Ours, requests)
	return c, nil
}

// greet tells the port's owner nothing that matters before it is known to be this user.
func greet(port uint16) (*net.TCPConn, io.Reader, error) {
	there := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
	conn, err := net.DialTCP("tcp4", nil, net.TCPAddrFromAddrPort(there))
	if err != nil {
		return nil, nil, err
	}

	_ = conn.SetDeadline(time.Now().Add(greetingLimit))
	requests := bufio.NewReader(conn)
	err = shakeHands(conn, requests, func() bool {
		owner, known := proc.SocketOwner(there, conn.LocalAddr().(*net.TCPAddr).AddrPort())
		return known && int(owner) == os.Geteuid()
	})
	if err != nil {
		_ = conn.Close()
		return nil, nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	return conn, requests, nil
}

// shakeHands asks isOwn only after the first reply, since a socket has no owner until it is accepted.
func shakeHands(to io.Writer, from io.Reader, isOwn func() bool) error {
	_, err := io.WriteString(to, "cmd=singinit authtype=none\n")
	if err != nil {
		return err
	}

	// The program sends nothing more until it has the next line, so this reader takes no later request.
	reply, err := pmi.NewReader(from).Next()
	switch {
	case err != nil:
		return err
	case !isOwn():
		return errors.New("another user has it")
	case reply.Name != "singinit" || reply.Int("pmi_version") != 1:
		return errors.New("it does not speak PMI-1")
	}

	_, err = fmt.Fprintf(to, "cmd=singinit_info versionok=yes stdio=no kvsname=singleton_%d\n", os.Getpid())
	return err
}

// forward also watches the process, since a child that it has forked may keep the connection open.
func (c *Caller) forward(to *os.File, requests io.Reader) {
	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())

	c.workers.Go(func() {
		defer to.Close()
		defer context.AfterFunc(ctx, func() { _ = to.Close() })()
		_, _ = io.Copy(to, requests) // However it ends, the launch learns of it from the stand-in.
	})
	c.workers.Go(func() {
		ended := c.program.await(ctx)
		_ = c.conn.CloseRead() // What has arrived is still read.
		if ended && !c.served.Load() {
			// The launch may wait in a pool's queue, with no stand-in yet.
			_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
		}
	})
}

// Name is the program's, for messages.
func (c *Caller) Name() string { return c.program.name }

// Reply takes the stand-in's stdout. The program waits for each reply, so the socket's buffer has room for it.
func (c *Caller) Reply(data []byte) {
	c.served.Store(true)
	if bytes.HasPrefix(data, []byte("cmd=finalize_ack")) {
		c.finalized.Store(true)
	}
	_ = c.conn.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = c.conn.Write(data) // A program that has gone needs none.
}

// Finish follows the launch. A program that is still in MPI is stopped as a rank would be, or it would wait for ever
// for its children or for a reply. One that Slurm is ending is left to Slurm.
func (c *Caller) Finish(failure *job.Failure, grace time.Duration) {
	if failure != nil && failure.Eviction == "" && !c.finalized.Load() {
		c.program.signalAfter(ownExitWait, syscall.SIGTERM)
		c.program.signalAfter(grace, syscall.SIGKILL)
	}

	c.stop()
	_ = c.conn.Close()
	c.workers.Wait()
}
