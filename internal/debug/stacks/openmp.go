package stacks

import (
	"slices"

	"tutti/internal/debug/frames"
)

// withoutOpenMPInternals keeps the outermost frame of each call into an OpenMP runtime, and nothing of how that waits.
// LLVM's would fill all the frames that are shown, and a runtime is somewhere else whether it spins or sleeps.
func withoutOpenMPInternals(stack []frames.Frame) (kept []frames.Frame) {
	inRuntime := false
	for _, f := range slices.Backward(stack) {
		if frames.IsOwn(f.Object) {
			inRuntime = false
		}
		// A runtime calls MPI only by way of the program, whose frame a tail call may have removed.
		if !inRuntime || frames.ServesCalls(f.Object) {
			kept = append(kept, f)
		}
		inRuntime = inRuntime || frames.IsOfOpenMP(f.Object)
	}
	slices.Reverse(kept)
	return kept
}
