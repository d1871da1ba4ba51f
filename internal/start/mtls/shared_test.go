package mtls

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
)

func sharedOf(t *testing.T, passphrase string) *Shared {
	t.Helper()
	s, err := NewShared(passphrase, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// greeter returns the address of a service that says a word to all whom it admits.
func greeter(t *testing.T, s *Shared) string {
	t.Helper()
	l, err := Listen(nil, "lo", job.Ports{})
	if err != nil {
		t.Fatal(err)
	}

	ctx, stop := context.WithCancel(t.Context())
	served := make(chan struct{})
	go func() {
		defer close(served)
		s.Serve(ctx, l, func(conn io.ReadWriteCloser) {
			_, _ = io.WriteString(conn, "welcome")
			_ = conn.Close()
		})
	}()
	t.Cleanup(func() {
		stop()
		<-served
	})
	return strings.TrimPrefix(l.Addresses()[0], "lo=")
}

func TestAllWhoShareAPassphraseAreAdmittedPastSilentStrangers(t *testing.T) {
	address := greeter(t, sharedOf(t, "right"))
	var strangers []net.Conn
	for range maxStrangers + 1 {
		stranger, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer stranger.Close()
		strangers = append(strangers, stranger)
	}
	heard, _ := io.ReadAll(strangers[0])
	if len(heard) > 0 {
		t.Errorf("the oldest stranger got %q, want it dropped without a word", heard)
	}

	for range 2 {
		conn, err := sharedOf(t, "right").Dial(t.Context(), address)
		if err != nil {
			t.Fatal(err)
		}
		heard, _ = io.ReadAll(conn)
		_ = conn.Close()
		if string(heard) != "welcome" {
			t.Errorf("got %q, want a welcome", heard)
		}
	}
}

func TestAnotherPassphraseIsToldFromAnAbsentListener(t *testing.T) {
	var address string
	t.Run("while it listens", func(t *testing.T) {
		address = greeter(t, sharedOf(t, "right"))
		_, err := sharedOf(t, "wrong").Dial(t.Context(), address)
		if !errors.Is(err, ErrOtherSecret) {
			t.Errorf("got %v, want %v", err, ErrOtherSecret)
		}
	})

	_, err := sharedOf(t, "wrong").Dial(t.Context(), address)
	if err == nil || errors.Is(err, ErrOtherSecret) {
		t.Errorf("got %v from a closed port", err)
	}
}

func TestAStrangerSeesNoKeyAndTheNameAloneAdmitsNobody(t *testing.T) {
	right := sharedOf(t, "right")
	address := greeter(t, right)
	for name, mayKnowKey := range map[string]bool{"guess": false, right.config.ServerName: true} {
		config, sawKey := sharedOf(t, "wrong").config, false
		config.ServerName = name
		config.VerifyConnection = func(tls.ConnectionState) error {
			sawKey = true
			return nil
		}

		var heard []byte
		conn, err := tls.Dial("tcp", address, config)
		if err == nil {
			heard, _ = io.ReadAll(conn)
			_ = conn.Close()
		}
		if sawKey != mayKnowKey || len(heard) > 0 {
			t.Errorf("asking for %s, a stranger saw the key (%v) and heard %q", name, sawKey, heard)
		}
	}
}
