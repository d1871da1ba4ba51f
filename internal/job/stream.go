package job

// Stream is one of a rank's standard streams, by its descriptor.
type Stream uint8

// The streams.
const (
	Stdin Stream = iota
	Stdout
	Stderr
	Streams
)

func (s Stream) String() string { return [...]string{"stdin", "stdout", "stderr"}[s] }
