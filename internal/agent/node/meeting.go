package node

import (
	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/runtimes/framework"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/proc"
)

// site keeps a port for as long as the agent lives. A socket that is bound and does not listen keeps the kernel from
// giving its port to anyone who asks for a free one, yet lets a server that names the port have it.
func site(remote job.Remote) (*framework.Site, error) {
	address := func(port uint16) unix.Sockaddr { return &unix.SockaddrInet6{Port: int(port)} }
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		address = func(port uint16) unix.Sockaddr { return &unix.SockaddrInet4{Port: int(port)} }
		fd, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	}
	if err == nil {
		err = hostaddr.BindWithin(remote.Ports, func(port uint16) error { return unix.Bind(fd, address(port)) })
	}
	if err == nil {
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	}
	if err != nil {
		return nil, err
	}

	s := &framework.Site{Port: proc.Endpoint(unix.Getsockname(fd)).Port()}
	for _, own := range hostaddr.OwnAddresses() {
		if remote.Interface == "" || own.IsAmong(remote.Interface) {
			s.Addresses = append(s.Addresses, own.Prefix)
		}
	}
	return s, nil
}
