package leasing

import (
	"crypto/rand"
	"strings"

	"tutti/internal/job"
)

// scriptPrefix begins the address at which a script's launches reach the pool.
const scriptPrefix = "@tutti-script-"

// NewScriptAddress returns one that no other user can have guessed.
func NewScriptAddress() string { return scriptPrefix + rand.Text() }

// InScript reports whether an environment is that of a script in a file of jobs.
func InScript(env job.Env) bool { return strings.HasPrefix(env.Get(PoolVariable), scriptPrefix) }
