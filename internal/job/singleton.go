package job

// Singleton is the evidence that a rank's program is an MPI job of its own, of one process.
type Singleton struct {
	// Reason completes a sentence that begins with the rank's failure, and Advice is the cure.
	Reason, Advice string
	// Certain means that the program cannot join the job. Any other may yet do so.
	Certain bool
	// Own means that the program is the rank's own process, so that no other can follow it and join.
	Own bool
	// Urgent means that one such rank fails the job, since its library may end or hang before a second is seen.
	// Whether it has called MPI_Init is not known.
	Urgent bool
}
