// Package status connects `tutti status` to the caller's running launchers, and to their agents on other nodes.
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
	maxQuestion = 4096
	// maxAskers bounds the questions that are answered side by side.
	maxAskers = 16
)

// Answerer runs on several goroutines at once, and must return when its context ends. It gives nil for no answer.
type Answerer func(context.Context, diagnosis.Question) *diagnosis.Overview

// Serve answers for a launcher or a pool until stop is called. A job runs just as well when it cannot be asked.
func Serve(answer Answerer) (stop func()) {
	return serve(launcherPrefix(), answer)
}

// Relay is Serve for an agent, which asks its launcher.
func Relay(launcher diagnosis.Origin, answer Answerer) (stop func()) {
	return serve(relayPrefix()+keyOf(launcher), answer)
}

func launcherPrefix() string { return fmt.Sprintf("@tutti-status-%d-", os.Geteuid()) }

func relayPrefix() string { return fmt.Sprintf("@tutti-relay-%d-", os.Geteuid()) }

// keyOf is short, since a socket's name must be.
func keyOf(launcher diagnosis.Origin) string {
	return fmt.Sprintf("%x-%d-", crc32.ChecksumIEEE([]byte(launcher.Host)), launcher.PID)
}

func serve(prefix string, answer Answerer) (stop func()) {
	name := fmt.Sprintf("%s%x-%s", prefix, time.Now().UnixMicro(), rand.Text()[:8])
	listener, err := usersock.Listen(name)
	if err != nil {
		return func() {}
	}

	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		listener.Serve(ctx, maxAskers, func(conn *net.UnixConn) { reply(ctx, conn, answer) })
	})
	return func() {
		cancel()
		serving.Wait()
	}
}

// reply reports no error, since an asker that has left is no fault of the job's.
func reply(ctx context.Context, conn *net.UnixConn, answer Answerer) {
	_ = conn.SetDeadline(time.Now().Add(Patience))
	var question diagnosis.Question
	err := json.NewDecoder(io.LimitReader(conn, maxQuestion)).Decode(&question)
	if err != nil {
		return
	}
	_ = json.NewEncoder(conn).Encode(answer(ctx, question))
}
