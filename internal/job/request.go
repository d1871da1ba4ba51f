package job

// Operation is a service that a rank asks of the launcher.
type Operation uint8

// The operations beyond start-up.
const (
	Spawn Operation = iota + 1
	Publish
	Lookup
	Unpublish
)

// String names the MPI function behind the operation.
func (o Operation) String() string {
	return [...]string{"a request", "MPI_Comm_spawn", "MPI_Publish_name", "MPI_Lookup_name", "MPI_Unpublish_name"}[o]
}

// Request is a rank's call for an Operation, in the same form for every protocol.
type Request struct {
	Operation Operation
	From      Proc
}

// Outcome is how a Request ended.
type Outcome uint8

// The outcomes. Each protocol has its own code for them.
const (
	Done Outcome = iota
	Unsupported
	NotFound
)

// Answer is the reply to a Request.
type Answer struct {
	Outcome Outcome
}
