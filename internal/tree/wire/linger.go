package wire

import (
	"time"
)

// LingerTerms say how long the processes that ranks have left may run on.
type LingerTerms struct {
	// Host is the node, for messages.
	Host string
	// Grace is the time for those that are neither filters nor daemons.
	Grace time.Duration
	// Failed means that the ranks were stopped, and that nobody need be told of the processes that go with them.
	Failed      bool
	KeepDaemons bool
}
