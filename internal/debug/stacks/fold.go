package stacks

import (
	"cmp"
	"slices"
	"strings"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/frames"
)

// maxOthers is how many different stacks of a rank are shown, apart from its main thread's.
const maxOthers = 8

// fold takes the named frames of each of the sample's threads.
func (s sample) fold(resolved [][]frames.Frame) diagnosis.Stacks {
	stacks := diagnosis.Stacks{Main: s.python[s.pid]}
	leftOut := 0
	for i, thread := range s.threads {
		native := withoutOpenMPInternals(resolved[i])
		switch {
		case thread.ID == s.pid:
			stacks.Main = withPython(frames.Fold(native), s.python[thread.ID])
			stacks.LacksPySpy = s.noPySpy && slices.ContainsFunc(resolved[i], interpretsPython)
			if len(stacks.Main) == 0 && len(thread.Stack) > 0 && len(resolved[i]) == 0 {
				s.problem = "naming its frames took too long"
			}
		case thread.Stack == nil:
			leftOut++
		default:
			stacks.Others = addThread(stacks.Others, foldOther(native, s.python[thread.ID]))
		}
	}

	// Where the main thread's line gives a reason for having no stack, that covers the other threads too.
	if s.problem != "" {
		leftOut = 0
	}
	if len(stacks.Main) == 0 {
		stacks.Main = []string{"no stack: " + cmp.Or(s.problem, "the program has no symbols, or has just ended")}
	}

	// A thread that is alone in its place is the likeliest to be stuck, so a crowd is what the limit leaves out.
	slices.SortFunc(stacks.Others, func(a, b diagnosis.Threads) int {
		return cmp.Or(a.Count-b.Count, slices.Compare(a.Stack, b.Stack))
	})
	kept := min(len(stacks.Others), maxOthers)
	for _, threads := range stacks.Others[kept:] {
		leftOut += threads.Count
	}
	stacks.Others = stacks.Others[:kept]
	if leftOut > 0 {
		stacks.Others = append(stacks.Others, diagnosis.Threads{Count: leftOut})
	}
	return stacks
}

func interpretsPython(f frames.Frame) bool { return strings.Contains(f.Function, "PyEval_Eval") }

// foldOther is empty for a thread that runs nothing of the program's.
func foldOther(native []frames.Frame, python []string) []string {
	all := frames.Fold(native)
	if len(python) > 0 {
		return withPython(all, python)
	}

	own := frames.FoldThread(native)
	if len(own) == 0 && beginsInMPI(all) { // An interpreter has made the call.
		return all[:1]
	}
	return own
}

// withPython puts Python's frames in the place of its interpreter's, and keeps an MPI call that they have made.
func withPython(native, python []string) []string {
	switch {
	case len(python) == 0:
		return native
	case beginsInMPI(native):
		return slices.Concat(native[:1], python)
	}
	return python
}

func beginsInMPI(stack []string) bool { return len(stack) > 0 && strings.HasPrefix(stack[0], "MPI_") }

// addThread counts a thread with those that have the same stack. It leaves out one with an empty stack.
func addThread(groups []diagnosis.Threads, stack []string) []diagnosis.Threads {
	if len(stack) == 0 {
		return groups
	}

	same := slices.IndexFunc(groups, func(g diagnosis.Threads) bool { return slices.Equal(g.Stack, stack) })
	if same < 0 {
		return append(groups, diagnosis.Threads{Count: 1, Stack: stack})
	}
	groups[same].Count++
	return groups
}
