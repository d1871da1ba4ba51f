package dial

import (
	"context"
	"crypto/rand"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tutti/internal/start/bootstrap"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/usersock"
)

func TestAnAgentThatHadToMakeWayCallsAgain(t *testing.T) {
	appointment, err := (&mtls.Reception{Interfaces: "lo"}).Expect()
	must(t, err)
	defer appointment.End()
	invited := invitation{
		card: appointment.Card, limit: time.Minute, parent: hostaddr.Hostname(), addresses: appointment.Addresses,
	}

	calling, end := context.WithCancel(t.Context())
	shared := 0
	go func() {
		defer end()
		_, err = CallParent(t.Context(), reexec.Options{Invitation: invited.String()}, func(syscall.Conn) error {
			shared++
			return nil
		})
	}()

	must(t, appointment.Next(calling)[0].Close())
	again := appointment.Next(calling)
	if len(again) != 1 {
		t.Fatalf("got no second call, but %v", err)
	}
	defer again[0].Close()
	nod(again[0])
	nod(again[0])

	<-calling.Done()
	if err != nil || shared != 1 {
		t.Errorf("got %v and %d sockets for the keeper, want success and one", err, shared)
	}
}

// crowdedProof listens at a key's proof, and leaves no room in its backlog.
func crowdedProof(t *testing.T, ticket string, key mtls.Fingerprint) (socket int) {
	socket, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	must(t, syscall.Bind(socket, &syscall.SockaddrUnix{Name: proofOf(ticket, key)}))
	must(t, syscall.Listen(socket, 0))

	waiting, err := usersock.Dial(proofOf(ticket, key))
	must(t, err)
	must(t, waiting.Close())
	return socket
}

func TestAFullBacklogNeitherHidesAKeyNorConfirmsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ticket := rand.Text()
		crowdedProof(t, ticket, "other")
		own := crowdedProof(t, ticket, "own")
		if status := Confirm([]string{ticket, "absent", "other"}); status != bootstrap.StatusUnconfirmed {
			t.Errorf("got %d for a socket that never answers", status)
		}

		answer := make(chan int, 1)
		go func() { answer <- Confirm([]string{ticket, "other", "own"}) }()
		synctest.Wait()
		accepted, _, err := syscall.Accept(own)
		must(t, err)
		must(t, syscall.Close(accepted))
		if status := <-answer; status != bootstrap.StatusConfirmed+1 {
			t.Errorf("got %d, want the second key confirmed", status)
		}
	})
}
