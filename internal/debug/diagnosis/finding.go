package diagnosis

// Level grades a Finding.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Faulty  Level = "failure"
	// Skipped is a check that was not made, since another has failed.
	Skipped Level = "skipped"
)

// Finding is the result of one of tutti doctor's checks.
type Finding struct {
	Check   string `json:"name"`
	Level   Level  `json:"status"`
	Message string `json:"message"`
	// Fix goes with every warning and failure.
	Fix string `json:"fix,omitempty"`
}
