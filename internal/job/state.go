package job

// State is what agents must know of a launch that its user has not chosen.
type State struct {
	// Series, if set, is the same for all attempts of a launch that may be restarted, and for no other.
	Series string
	// Retried means that the launch's caller starts it again if it fails.
	Retried bool
	// Script, if set, makes the only rank a pool's script, and is the address at which its launches reach the pool.
	Script string
	// Limits are the launcher's, if any agent is started by a remote shell.
	Limits *Limits
}

// MayRunAgain reports whether a failed job may be followed by another attempt, which must not overlap with it.
func (s State) MayRunAgain() bool { return s.Series != "" || s.Retried }
