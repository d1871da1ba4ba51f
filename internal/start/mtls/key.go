package mtls

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"syscall"
)

// Fingerprint names a public key. It is no secret.
type Fingerprint string

func fingerprintOf(certificate *x509.Certificate) Fingerprint {
	return Fingerprint(fmt.Sprintf("%.16x", sha256.Sum256(certificate.RawSubjectPublicKeyInfo)))
}

// Key is one process's own, and never leaves it.
type Key struct {
	Fingerprint Fingerprint
	certificate tls.Certificate
}

// NewKey draws a key.
func NewKey() (*Key, error) {
	certificate, err := NewSecret().certificate()
	if err != nil {
		return nil, fmt.Errorf("make a certificate: %w", err)
	}
	parsed, err := x509.ParseCertificate(certificate.Certificate[0])
	if err != nil {
		return nil, fmt.Errorf("make a certificate: %w", err)
	}
	return &Key{Fingerprint: fingerprintOf(parsed), certificate: certificate}, nil
}

// Card is all that a caller needs to reach a Reception. Anyone may read it, and can then only ask to be let in.
type Card struct {
	// Owner is the key of the Reception, and Ticket tells this card from its others.
	Owner  Fingerprint
	Ticket string
}

// Socket is a connection that another process can be given to watch.
type Socket interface {
	io.ReadWriteCloser
	syscall.Conn
}

// Call returns a connection through whichever address first leads to the owner of a card. The owner has yet to decide
// whether it trusts this key.
func (k *Key) Call(ctx context.Context, card Card, addresses []netip.AddrPort) (Socket, error) {
	config := baseConfig(k.certificate)
	config.ServerName = card.Ticket
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 || fingerprintOf(state.PeerCertificates[0]) != card.Owner {
			return errors.New("the other end has another key")
		}
		return nil
	}

	conn, err := dialAny(ctx, config, addresses)
	if err != nil {
		return nil, err
	}
	_, _ = conn.Write([]byte{0}) // This shows which connection was chosen. If the owner has gone, a read says so.
	return conn, nil
}
