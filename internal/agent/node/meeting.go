package node

import (
	"cmp"
	"errors"
	"net"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/runtimes/framework"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/textfile"
	"tutti/internal/tree/wire"
)

// site keeps a port for as long as the agent lives. A socket that is bound and does not listen keeps the kernel from
// giving its port to anyone who asks for a free one, yet lets a server that names the port have it.
func site(config Config, env job.Env) (*framework.Site, error) {
	remote := config.Setup.Remote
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

	port := proc.Endpoint(unix.Getsockname(fd)).Port()
	return &framework.Site{Port: port, Addresses: allowedAddresses(remote), NCCLIsSet: ncclIsSet(config.Step, env)}, nil
}

// claimStorePort refuses a port that another job has. Rank 0 would find that out too, but only when the other ranks
// may have joined that job's store, and have taken the places of its ranks.
func claimStorePort(setup *wire.Setup) (*hostaddr.Claim, error) {
	settings := setup.Settings.Torchrun
	if settings == nil || settings.Port == 0 {
		return nil, nil
	}
	inUse := job.Errorf("port %d is in use on %s", settings.Port, setup.Host).
		Advise("give each job a --master-port of its own, or give none for a free one")

	claim, err := hostaddr.ClaimPort(settings.Port)
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		return nil, inUse
	case err != nil:
		return nil, job.Errorf("cannot claim port %d on %s: %v", settings.Port, setup.Host, err)
	}

	probe, err := net.ListenTCP("tcp", &net.TCPAddr{Port: int(settings.Port)})
	switch {
	case err == nil:
		_ = probe.Close()
	case errors.Is(err, unix.EADDRINUSE):
		claim.Release()
		return nil, inUse
	}
	return &claim, nil
}

func allowedAddresses(remote job.Remote) (allowed []framework.Address) {
	seen := map[string]bool{}
	for _, own := range hostaddr.OwnAddresses() {
		address := framework.Address{Prefix: own.Prefix}
		if !seen[own.Interface] {
			address.Interface, seen[own.Interface] = own.Interface, true
		}
		if remote.Interface == "" || own.IsAmong(remote.Interface) {
			allowed = append(allowed, address)
		}
	}
	return allowed
}

// ncclIsSet reports whether the user's or the site's file chooses NCCL's interface.
func ncclIsSet(step Step, env job.Env) bool {
	defer step("reading NCCL's settings")()
	users := cmp.Or(env.Get("NCCL_CONF_FILE"), filepath.Join(env.Get("HOME"), ".nccl.conf"))
	return slices.ContainsFunc([]string{users, "/etc/nccl.conf"}, func(path string) bool {
		text, _ := textfile.Read(path) // Most nodes have neither.
		return framework.SetsNCCLInterface(text)
	})
}
