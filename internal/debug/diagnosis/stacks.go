package diagnosis

// Stacks says where the threads of a rank are. Each stack goes from the innermost frame out.
type Stacks struct {
	// Main is the main thread's stack, or one line that says why there is none.
	Main   []string
	Others []Threads
	// LacksPySpy means that Main is in Python's interpreter, and that py-spy is not there to read the script's frames.
	LacksPySpy bool
}

// Threads are some of a rank's that have the same stack.
type Threads struct {
	Count int `json:"count"`
	// Stack is empty for the threads that were not read, or that a limit leaves out.
	Stack []string `json:"stack,omitempty"`
}
