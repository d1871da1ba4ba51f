// Package mtls connects a parent to an agent that a scheduler started, with mutual TLS keyed by the launch's secret.
package mtls

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"sync"
)

const seedSize = 32

// Secret is what the agents of one launch, and nobody else, know. Each derives the same key from it,
// and a TLS connection is accepted only if its other end proves that it has that key.
type Secret struct {
	seed        [seedSize]byte
	certificate func() (tls.Certificate, error)
}

// NewSecret draws a secret.
func NewSecret() *Secret {
	var seed [seedSize]byte
	_, _ = rand.Read(seed[:])
	return secretOf(seed, nil)
}

// ParseSecret is the inverse of Text.
func ParseSecret(text string) (*Secret, bool) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) <= seedSize {
		return nil, false
	}
	return secretOf([seedSize]byte(raw), raw[seedSize:]), true
}

// secretOf signs a certificate unless it is given one.
func secretOf(seed [seedSize]byte, der []byte) *Secret {
	return &Secret{seed: seed, certificate: sync.OnceValues(func() (tls.Certificate, error) {
		// P-256, because each process would spend 3 ms on the tables of Ed25519.
		// Halving keeps the scalar below the curve's order.
		scalar := seed
		scalar[0] /= 2
		key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar[:])
		if err == nil && der == nil {
			template := &x509.Certificate{SerialNumber: big.NewInt(1)}
			der, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		}
		return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
	})}
}

// Text must never be put in arguments or variables, which other users can read. It includes the certificate,
// so that only one process has to make it.
func (s *Secret) Text() string {
	certificate, _ := s.certificate() // config reports the error
	return hex.EncodeToString(slices.Concat(s.seed[:], certificate.Certificate[0]))
}

// config is the same for both ends of a connection to one host's agent. The name keeps a parent from
// reaching the wrong agent through an address that several nodes have, such as docker0's.
func (s *Secret) config(host string) (*tls.Config, error) {
	certificate, err := s.certificate()
	if err != nil {
		return nil, fmt.Errorf("make a certificate: %w", err)
	}
	name := fmt.Sprintf("n%.16x", sha256.Sum256([]byte(host)))

	config := baseConfig(certificate)
	config.ServerName = name
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if hello.ServerName != name {
			return nil, errors.New("the connection is for another node")
		}
		return nil, nil
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		own, _ := certificate.PrivateKey.(*ecdsa.PrivateKey)
		if len(state.PeerCertificates) == 0 || !own.PublicKey.Equal(state.PeerCertificates[0].PublicKey) {
			return errors.New("the other end does not know the job's secret")
		}
		return nil
	}
	return config, nil
}

// baseConfig has both ends prove that they have some key. There is no authority, so the caller must check which.
func baseConfig(own tls.Certificate) *tls.Config {
	return &tls.Config{
		Certificates: []tls.Certificate{own}, ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true,
		MinVersion: tls.VersionTLS13, CurvePreferences: []tls.CurveID{tls.CurveP256}, SessionTicketsDisabled: true,
		DynamicRecordSizingDisabled: true,
	}
}
