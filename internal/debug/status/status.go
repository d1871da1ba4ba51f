// Package status connects `tutti status`, and the commands that steer, to the caller's running launchers and pools.
// Questions also reach a launcher through its agents on other nodes, but orders never do.
//
// Each listens on an abstract Unix socket, which no crash can leave behind. Both ends check the other's user.
package status

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/sys/usersock"
)

const (
	// Patience covers the slowest answer, that with stacks.
	Patience    = time.Minute
	maxQuestion = 1 << 16
	// maxAskers bounds the questions that are answered side by side.
	maxAskers = 16
)

// PatienceWithin is how long an agent or a pool waits for a launcher, so that its own answer is still in time.
func PatienceWithin(question diagnosis.Question) time.Duration {
	const margin = Patience / 6
	if question.Stacks {
		return Patience - margin
	}
	return margin
}

// Answerer runs on several goroutines at once, and must return when its context ends. It gives nil for no answer.
type Answerer func(context.Context, diagnosis.Question) *diagnosis.Overview

// Service is what a launcher or a pool does for those who find it.
type Service struct {
	Kind   diagnosis.Kind
	Origin diagnosis.Origin
	Answer Answerer
	// Obey runs as Answer does. It is nil for an agent.
	Obey func(context.Context, Order) Receipt
}

// request is a question, unless it has an order.
type request struct {
	diagnosis.Question
	Order *Order `json:",omitempty"`
}

// Serve answers until stop is called. A job runs just as well when it cannot be asked.
func Serve(service Service) (stop func()) {
	return serve(launcherPrefix()+uniquePart()+labelOf(service), service)
}

// Relay is Serve for an agent, which asks its launcher.
func Relay(launcher diagnosis.Origin, answer Answerer) (stop func()) {
	return serve(relayPrefix()+keyOf(launcher)+uniquePart(), Service{Answer: answer})
}

func launcherPrefix() string { return fmt.Sprintf("@tutti-status-%d-", os.Geteuid()) }

func relayPrefix() string { return fmt.Sprintf("@tutti-relay-%d-", os.Geteuid()) }

// keyOf is short, since a socket's name must be.
func keyOf(launcher diagnosis.Origin) string {
	return fmt.Sprintf("%x-%d-", crc32.ChecksumIEEE([]byte(launcher.Host)), launcher.PID)
}

// uniquePart sorts by age, and no other user can take it first.
func uniquePart() string { return fmt.Sprintf("%x-%s", time.Now().UnixMicro(), rand.Text()[:8]) }

func serve(name string, service Service) (stop func()) {
	listener, err := usersock.Listen(name)
	if err != nil {
		return func() {}
	}

	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		listener.Serve(ctx, maxAskers, func(conn *net.UnixConn) { reply(ctx, conn, service) })
	})
	return func() {
		cancel()
		serving.Wait()
	}
}

// reply reports no error, since an asker that has left is no fault of the job's.
func reply(ctx context.Context, conn *net.UnixConn, service Service) {
	_ = conn.SetDeadline(time.Now().Add(Patience))
	var asked request
	err := json.NewDecoder(io.LimitReader(conn, maxQuestion)).Decode(&asked)

	switch {
	case err != nil:
	case asked.Order == nil:
		_ = json.NewEncoder(conn).Encode(service.Answer(ctx, asked.Question))
	case service.Obey != nil:
		_ = json.NewEncoder(conn).Encode(service.Obey(ctx, *asked.Order))
	}
}
