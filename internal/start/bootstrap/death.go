package bootstrap

import "regexp"

// TellsOfDeath reports whether the reason for a lost link is the node's own word that its agent or keeper has died.
// The one that is left kills the ranks, so they are gone. Any other reason leaves that open.
func TellsOfDeath(reason string) bool {
	return regexp.MustCompile(`^tutti's (agent|keeper) (was killed|exited|crashed|got SIG)`).MatchString(reason)
}
