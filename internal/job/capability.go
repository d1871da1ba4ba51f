package job

// Capability is something that a site can turn off by itself.
type Capability uint8

// The capabilities, as bits.
const (
	CanSpawn Capability = 1 << iota
	CanConnect
	CanName
	CanSessions
)
