package hostaddr

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// Claim is a name that only one process of this machine has at a time, whoever its user is. It is an abstract socket,
// and so ends with its process.
type Claim int

// ClaimName fails with EADDRINUSE if the name is held already.
func ClaimName(name string) (Claim, error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}

	err = unix.Bind(socket, &unix.SockaddrUnix{Name: "@tutti-" + name})
	if err != nil {
		_ = unix.Close(socket)
		return 0, err
	}
	return Claim(socket), nil
}

// ClaimPort keeps every other tutti off a TCP port, without binding it.
func ClaimPort(port uint16) (Claim, error) { return ClaimName("port-" + strconv.Itoa(int(port))) }

// Release gives the name up.
func (c Claim) Release() { _ = unix.Close(int(c)) }
