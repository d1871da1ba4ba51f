package boot

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"tutti/internal/wire"
)

// bypassLimit is how long a port stays open for a parent that a firewall may be holding back.
const bypassLimit = 10 * time.Second

// bypass is a TLS connection beside ssh, whose cipher and small packets cost several times as much for each byte.
type bypass struct {
	// connection is the child's SSH_CONNECTION.
	connection string
	address    netip.Addr
	secret     *Secret
}

// directAddress returns the child's end of an ssh connection that came straight from this machine. Through a jump
// host, a tunnel or address translation, that address could be any other machine's.
func directAddress(connection string, own []Address) (netip.Addr, bool) {
	fields := strings.Fields(connection)
	if len(fields) != 4 {
		return netip.Addr{}, false
	}
	client, errClient := netip.ParseAddr(fields[0])
	server, errServer := netip.ParseAddr(fields[2])
	return server, errors.Join(errClient, errServer) == nil && client.IsGlobalUnicast() && server.IsGlobalUnicast() &&
		slices.ContainsFunc(own, func(a Address) bool { return a.Prefix.Addr() == client.Unmap() })
}

func (b *bypass) Invite() *wire.Shortcut {
	address, direct := directAddress(b.connection, OwnAddresses())
	if !direct {
		return nil
	}
	b.address, b.secret = address, NewSecret()
	return &wire.Shortcut{Address: address.String(), Secret: b.secret.Text()}
}

func (b *bypass) Dial(ctx context.Context, port uint16) (io.ReadWriteCloser, error) {
	ctx, cancel := context.WithTimeout(ctx, bypassLimit)
	defer cancel()
	return dialAny(ctx, b.secret, "", []netip.AddrPort{netip.AddrPortFrom(b.address, port)})
}

// AcceptShortcut is the child's side. It opens a port on the one address that ssh used, until the parent has come,
// and returns at the latest with the link's end.
func AcceptShortcut(invitation wire.Shortcut, parent *wire.Link) {
	secret, valid := ParseSecret(invitation.Secret)
	address, err := netip.ParseAddr(invitation.Address)
	if !valid || err != nil {
		return
	}
	listener, err := listen(netip.AddrPortFrom(address, 0).String())
	if err != nil {
		return
	}
	defer listener.Close()
	parent.Send(&wire.Message{Shortcut: &wire.Shortcut{Port: listener.port()}})
	ctx, cancel := context.WithTimeout(context.Background(), bypassLimit)
	defer cancel()
	if conn, err := listener.Accept(ctx, secret, ""); err == nil {
		parent.Divert(conn)
	}
}
