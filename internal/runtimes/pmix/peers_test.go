package pmix

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"testing"

	"tutti/internal/sys/proc"

	"golang.org/x/sys/unix"
)

// connectAs returns both ends of a connection over loopback. The caller's end belongs to a user.
func connectAs(t *testing.T, uid int) (caller, accepted net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()

	// A socket's owner is the file-system user of the thread that made it.
	runtime.LockOSThread()
	_ = unix.Setfsuid(uid)
	caller, err = net.Dial("tcp4", listener.Addr().String())
	_ = unix.Setfsuid(os.Geteuid())
	runtime.UnlockOSThread()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = caller.Close() })

	accepted, err = listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = accepted.Close() })
	return caller, accepted
}

func addressOf(conn net.Conn) netip.AddrPort {
	return netip.MustParseAddrPort(conn.LocalAddr().String())
}

// users lists those whom this process can play.
func users() []int {
	const nobody = 65534
	if os.Geteuid() == 0 {
		return []int{0, nobody}
	}
	return []int{os.Geteuid()}
}

func TestSocketOwner(t *testing.T) {
	for _, uid := range users() {
		caller, accepted := connectAs(t, uid)
		owner, known := proc.SocketOwner(addressOf(caller), addressOf(accepted))
		if !known || int(owner) != uid {
			t.Errorf("a socket of uid %d gave %d, %v", uid, owner, known)
		}

		_ = caller.Close()
		owner, known = proc.SocketOwner(addressOf(caller), addressOf(accepted))
		if known {
			t.Errorf("a closed socket of uid %d has the owner %d", uid, owner)
		}
	}
}

func TestTheDoormanDropsOnlyStrangersAtItsOwnPorts(t *testing.T) {
	for _, uid := range users() {
		caller, accepted := connectAs(t, uid)
		if slices.ContainsFunc(tcpSockets(), peerFilter{}.dropIfStranger) {
			t.Errorf("uid %d was dropped from another port", uid)
		}

		d := peerFilter{ports: map[uint16]int{addressOf(accepted).Port(): -1}}
		for _, fd := range tcpSockets() {
			d.dropIfStranger(fd)
		}

		_, _ = accepted.Write([]byte{1})
		_, err := caller.Read(make([]byte, 1))
		if errors.Is(err, io.EOF) != (uid != os.Geteuid()) {
			t.Errorf("uid %d read with the error %v", uid, err)
		}
	}
}
