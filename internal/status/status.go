// Package status connects `tutti status` to the caller's running launchers.
//
// Each listens on an abstract Unix socket, which no crash can leave behind. Both ends check the other's user.
package status

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tutti/internal/proc"
)

const (
	// patience covers the slowest answer, that with stacks.
	patience  = time.Minute
	maxAnswer = 16 << 20

	askPlaces, askStacks = 'p', 's'
)

func prefix() string { return fmt.Sprintf("@tutti-status-%d-", os.Geteuid()) }

// maxAskers bounds the questions that are answered side by side.
const maxAskers = 16

// Serve answers questions until stop is called. A job runs just as well when it cannot be asked.
// answer runs on several goroutines at once, and must return when its context ends.
func Serve(answer func(ctx context.Context, stacks bool) string) (stop func()) {
	name := fmt.Sprintf("%s%x-%s", prefix(), time.Now().UnixMicro(), rand.Text()[:8])
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: name})
	if err != nil {
		return func() {}
	}

	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { accept(ctx, listener.AcceptUnix, answer) })
	return func() {
		cancel()
		_ = listener.Close()
		serving.Wait()
	}
}

func accept(ctx context.Context, next func() (*net.UnixConn, error), answer func(context.Context, bool) string) {
	const pause = 100 * time.Millisecond
	var askers errgroup.Group
	askers.SetLimit(maxAskers)
	for ctx.Err() == nil {
		conn, err := next()
		if err == nil {
			askers.Go(func() error { return reply(ctx, conn, answer) })
			continue
		}
		select { // descriptors may be short for a while
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	_ = askers.Wait() // an asker that has left is no fault of the job's
}

func reply(ctx context.Context, conn *net.UnixConn, answer func(context.Context, bool) string) error {
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, own := proc.PeerOf(conn)
	if !own {
		return nil
	}

	_ = conn.SetDeadline(time.Now().Add(patience))
	var question [1]byte
	_, err := conn.Read(question[:])
	if err != nil {
		return err
	}
	_, err = io.WriteString(conn, answer(ctx, question[0] == askStacks))
	return err
}

// Ask returns the answers of this user's launchers, oldest first.
func Ask(stacks bool) ([]string, error) {
	names, err := proc.LocalSockets(prefix())
	if err != nil {
		return nil, fmt.Errorf("cannot list the running jobs: %w", err)
	}
	answers := make([]string, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() { answers[i] = ask(name, stacks) })
	}
	asking.Wait()
	return slices.DeleteFunc(answers, func(answer string) bool { return answer == "" }), nil
}

func ask(name string, stacks bool) string {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: name})
	if err != nil {
		return "" // it has just ended
	}
	defer func() { _ = conn.Close() }()
	pid, own := proc.PeerOf(conn)
	if !own {
		return ""
	}
	if stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); strings.Contains(string(stat), ") T ") {
		return fmt.Sprintf("job %d is suspended\n", pid)
	}
	question := []byte{askPlaces}
	if stacks {
		question[0] = askStacks
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = conn.Write(question)
	answer, err := io.ReadAll(io.LimitReader(conn, maxAnswer))
	if os.IsTimeout(err) {
		return fmt.Sprintf("job %d does not answer\n", pid)
	}
	return string(answer)
}
