package ssh

import (
	"slices"
	"strings"
)

// turnedAway tells from ssh's stderr that a server hung up before the login began. sshd does that at random while
// more than MaxStartups logins are under way, as on a jump host during a launch.
//
// A login that was refused is never tried again, since sites lock out those who do.
func turnedAway(stderr []string) bool {
	text := strings.ToLower(strings.Join(stderr, "\n"))
	has := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
	}
	hungUp := has("connection closed by", "connection reset by", "exchange_identification")
	// Behind a jump host, every failure ends with a closed connection.
	explained := has("denied", "authentication fail", "verification failed", "open failed", "forwarding failed",
		"connect to host", "could not resolve", "unable to negotiate", "not found")
	return hungUp && !explained
}

// isAbsent tells from ssh's last words that it found no server, as it would on a host that is not up yet.
func isAbsent(reason string) bool {
	return isUnknown(reason) || mentions(reason, "connection refused", "no route to host")
}
