package usersock

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tutti/test/testenv"
)

// TestMain also plays another user's process, which listens at a name or dials it, and stays until its stdin ends.
func TestMain(m *testing.M) {
	role := append(os.Args, "")[1]
	if role != "listen" && role != "dial" {
		m.Run()
		return
	}

	var socket io.Closer
	err := syscall.Setuid(4242)
	if err == nil && role == "listen" {
		socket, err = net.Listen("unix", os.Args[2])
	} else if err == nil {
		socket, err = net.Dial("unix", os.Args[2])
	}
	fmt.Println(err)
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = socket.Close()
}

func startStranger(t *testing.T, role, name string) {
	t.Helper()
	testenv.Need(t, os.Geteuid() == 0, "root")
	cmd := exec.Command(os.Args[0], role, name)
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	err := cmd.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait()
	})

	line, _ := bufio.NewReader(output).ReadString('\n')
	if line != "<nil>\n" {
		t.Fatalf("the stranger got %q, want no error", line)
	}
}

func newName() string { return "@tutti-test-" + rand.Text() }

func listening(t *testing.T, name string) *Listener {
	t.Helper()
	listener, err := Listen(name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func dialled(t *testing.T, name string) *net.UnixConn {
	t.Helper()
	conn, err := Dial(name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestAStrangerIsNotAccepted(t *testing.T) {
	name := newName()
	listener := listening(t, name)
	startStranger(t, "dial", name)
	dialled(t, name)

	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	if got, want := Peer(conn), os.Getpid(); got != want {
		t.Errorf("got the peer %d, want %d", got, want)
	}
}

func TestAStrangersNameIsNeitherDialledNorWaitedFor(t *testing.T) {
	name := newName()
	startStranger(t, "listen", name)
	_, err := Dial(name)
	if !errors.Is(err, ErrStranger) {
		t.Errorf("got %v, want %v", err, ErrStranger)
	}
	Lock(name, time.Time{}, nil)() // This would hang if it waited.
}

func TestServeBoundsItsConnectionsAndClosesAllAtItsEnd(t *testing.T) {
	name := newName()
	listener := listening(t, name)
	ctx, cancel := context.WithCancel(t.Context())
	var handled atomic.Int32
	var serving sync.WaitGroup
	serving.Go(func() {
		listener.Serve(ctx, 1, func(conn *net.UnixConn) {
			_, _ = conn.Write([]byte{byte(handled.Add(1))})
			_, _ = io.Copy(io.Discard, conn)
			handled.Add(-1)
		})
	})

	clients := []*net.UnixConn{dialled(t, name), dialled(t, name), dialled(t, name)}
	for i, conn := range clients {
		atOnce := []byte{0}
		_, _ = conn.Read(atOnce)
		if atOnce[0] != 1 {
			t.Errorf("client %d: got %d handlers at once, want 1", i, atOnce[0])
		}
		if i < len(clients)-1 {
			_ = conn.Close()
		}
	}

	cancel()
	serving.Wait()
	_, err := Dial(name)
	if handled.Load() != 0 || !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %d handlers and %v, want none and a refusal", handled.Load(), err)
	}
}

func TestAcceptOutlastsAShortageOfDescriptors(t *testing.T) {
	name := newName()
	listener := listening(t, name)
	dialled(t, name)

	var usual unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &usual)
	shortages := 0
	listener.Short = func() {
		shortages++
		_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &usual)
	}
	_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: usual.Max})

	conn, err := listener.Accept()
	if err != nil || shortages != 1 {
		t.Fatalf("got %v after %d shortages, want a connection after 1", err, shortages)
	}
	_ = conn.Close()
}

func TestNamesAreListedOnce(t *testing.T) {
	prefix := newName()
	listening(t, prefix+"b")
	listening(t, prefix+"a")
	dialled(t, prefix+"a")

	got, err := Names(prefix)
	if want := []string{prefix + "a", prefix + "b"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestALockHasOneHolderAtATime(t *testing.T) {
	name := newName()
	var holders atomic.Int32
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for range 20 {
				unlock := Lock(name, time.Time{}, nil)
				holders.Add(1)
				_, _ = Names(name) // This gives the others time to try.
				if others := holders.Add(-1); others != 0 {
					t.Errorf("got %d other holders, want none", others)
				}
				unlock()
			}
		})
	}
	all.Wait()
}

func TestAHolderHearsThatItsLockIsWanted(t *testing.T) {
	name := newName()
	wanted, next := make(chan struct{}), make(chan func())
	unlock := Lock(name, time.Time{}, func() { close(wanted) })
	go func() { next <- Lock(name, time.Time{}, nil) }()

	<-wanted
	unlock()
	defer (<-next)()
	_, err := Listen(name)
	if !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("got %v, want the name to be held by the second", err)
	}
}

func TestALockThatIsNotFreedIsGivenUp(t *testing.T) {
	held := newName()
	defer Lock(held, time.Time{}, nil)()
	Lock(held, time.Now().Add(10*time.Millisecond), nil)()
	dialled(t, held) // The second's unlock has not freed the first's name.

	deaf := newName()
	fd, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	defer unix.Close(fd)
	err := unix.Bind(fd, &unix.SockaddrUnix{Name: deaf})
	if err != nil {
		t.Fatal(err)
	}
	Lock(deaf, time.Time{}, nil)() // This would hang if it tried for ever.
}
