// Package status connects `tutti status` to the caller's running launchers.
//
// Each listens on an abstract Unix socket, which no crash can leave behind. Both ends check the other's user.
package status

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"tutti/internal/proc"
)

const (
	// patience covers the slowest answer, that with stacks.
	patience  = time.Minute
	maxAnswer = 16 << 20

	askPlaces, askStacks = 'p', 's'
)

func prefix() string { return fmt.Sprintf("@tutti-status-%d-", os.Geteuid()) }

// Serve answers one question at a time until stop is called. A job runs just as well when it cannot be asked.
func Serve(answer func(stacks bool) string) (stop func()) {
	name := fmt.Sprintf("%s%x-%s", prefix(), time.Now().UnixMicro(), rand.Text()[:8])
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: name})
	if err != nil {
		return func() {}
	}
	go func() {
		for conn, err := listener.AcceptUnix(); err == nil; conn, err = listener.AcceptUnix() {
			_ = conn.SetDeadline(time.Now().Add(patience))
			if _, own := proc.PeerOf(conn); own {
				var question [1]byte
				if _, err := conn.Read(question[:]); err == nil {
					_, _ = io.WriteString(conn, answer(question[0] == askStacks))
				}
			}
			_ = conn.Close()
		}
	}()
	return func() { _ = listener.Close() }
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
