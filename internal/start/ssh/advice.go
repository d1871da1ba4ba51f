package ssh

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/start"
)

func mentions(reason string, phrases ...string) bool {
	reason = strings.ToLower(reason)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(reason, phrase) })
}

func isUnknown(reason string) bool { return mentions(reason, "could not resolve hostname") }

func isFile(dir, name string) bool {
	info, err := os.Stat(filepath.Join(dir, name))
	return err == nil && info.Mode().IsRegular()
}

// advice gives the cure for ssh's last words. Any command that it shows fails as tutti's did.
func advice(reason string, remote job.Remote, route start.Route, hostIsFile bool) string {
	target := route.Host
	if route.User != "" {
		target = route.User + "@" + target
	}
	try := "`" + wording.CommandLine(append(withPort(remote, route), target, "true")) + "`"

	switch {
	case isUnknown(reason) && hostIsFile:
		return route.Host + " is a file; use -hostfile " + route.Host
	case isUnknown(reason):
		return "check the name's spelling, or give its address in /etc/hosts or ~/.ssh/config"
	case mentions(reason, "host key verification failed"):
		return "its host key is unknown or has changed; run " + try + " to see it, and accept it if it is right"
	case mentions(reason, "command-line", "bad port", "bad configuration option", "[-w local_tun",
		"destination [command"):
		return "ssh does not take its options; correct --ssh-args or ~/.ssh/config until " + try + " works"
	}
	return "check that " + try + " works without a prompt"
}

// Logins is those that are under way side by side. A nil one knows of no other.
type Logins struct {
	mu sync.Mutex
	// open holds a channel for each, which is closed at its end.
	open    map[string]chan struct{}
	unknown []string
}

// begin returns the function that ends a login. If the host was unknown, that gives the others that are too.
func (l *Logins) begin(host string) (finish func(ctx context.Context, unknown bool) (others []string)) {
	if l == nil {
		return func(context.Context, bool) []string { return nil }
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil {
		l.open = map[string]chan struct{}{}
	}
	done := make(chan struct{})
	l.open[host] = done
	l.unknown = slices.DeleteFunc(l.unknown, func(other string) bool { return other == host }) // It may be known by now.

	return func(ctx context.Context, unknown bool) []string {
		l.mu.Lock()
		delete(l.open, host)
		if unknown {
			l.unknown = append(l.unknown, host)
		}
		close(done)
		l.mu.Unlock()
		if !unknown {
			return nil
		}
		return slices.DeleteFunc(l.awaitUnknown(ctx), func(other string) bool { return other == host })
	}
}

func (l *Logins) awaitUnknown(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	l.mu.Lock()
	open := slices.Collect(maps.Values(l.open))
	l.mu.Unlock()
	for _, done := range open {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(l.unknown)))
}
