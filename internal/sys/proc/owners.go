package proc

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Endpoint takes the results of Getsockname or Getpeername. After an error its own is not valid.
func Endpoint(address unix.Sockaddr, _ error) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}

// socketID is the kernel's inet_diag_sockid. Ports are big-endian.
type socketID struct {
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Interface             uint32
	Cookie                uint64
}

// socketQuestion is a netlink message with an inet_diag_req_v2.
type socketQuestion struct {
	Header                        unix.NlMsghdr
	Family, Protocol, Extended, _ uint8
	States                        uint32
	ID                            socketID
}

// socketAnswer is a netlink message with an inet_diag_msg.
type socketAnswer struct {
	Header                                     unix.NlMsghdr
	Family, State, Timer, Retransmissions      uint8
	ID                                         socketID
	Expires, ReadQueue, WriteQueue, UID, Inode uint32
}

// SocketOwner asks the kernel who has a TCP socket of this machine open. It looks that one socket up, where
// /proc/net/tcp would list all of the node's.
func SocketOwner(local, remote netip.AddrPort) (uid uint32, known bool) {
	answer, known := askAbout(local, remote)
	return answer.UID, known
}

// SocketIsBelow reports whether a process or one of its descendants has a TCP socket open. Only root can see that of
// another user's process.
func SocketIsBelow(pid int, local, remote netip.AddrPort) bool {
	const maxProcesses = 256
	answer, known := askAbout(local, remote)
	if !known {
		return false
	}

	isSocket := func(path string) bool {
		target, _ := os.Readlink(path)
		return target == fmt.Sprintf("socket:[%d]", answer.Inode)
	}
	queue := []int{pid}
	for i := 0; i < min(len(queue), maxProcesses); i++ {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", queue[i]))
		if slices.ContainsFunc(descriptors, isSocket) {
			return true
		}
		queue = append(queue, Children(queue[i])...)
	}
	return false
}

func askAbout(local, remote netip.AddrPort) (answer socketAnswer, known bool) {
	const all, anyCookie = ^uint32(0), ^uint64(0)
	question := socketQuestion{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, States: all}
	if local.Addr().Is6() {
		question.Family = unix.AF_INET6
	}
	question.Header = unix.NlMsghdr{
		Len: uint32(binary.Size(question)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST,
	}
	question.ID.Cookie = anyCookie
	binary.BigEndian.PutUint16(question.ID.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(question.ID.RemotePort[:], remote.Port())
	copy(question.ID.Local[:], local.Addr().AsSlice())
	copy(question.ID.Remote[:], remote.Addr().AsSlice())

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK,
		unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return answer, false
	}
	defer unix.Close(fd)
	packet, _ := binary.Append(nil, binary.NativeEndian, question) // it has a fixed size
	_, _ = unix.Write(fd, packet)                                  // the kernel answers within this call, or never

	packet = make([]byte, 1024)
	n, _ := unix.Read(fd, packet)
	_, err = binary.Decode(packet[:max(n, 0)], binary.NativeEndian, &answer)
	// A socket that its process has closed has no inode, and no owner.
	return answer, err == nil && answer.Header.Type == unix.SOCK_DIAG_BY_FAMILY && answer.Inode != 0
}
