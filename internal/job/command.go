package job

import "time"

// Command is everything that the user asked of one launch.
type Command struct {
	Spec     Spec
	Settings Settings
	// Grace is the time that ranks have to end after the user's signal.
	Grace time.Duration
}
