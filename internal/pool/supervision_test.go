package pool

import (
	"slices"
	"testing"

	"tutti/internal/job"
	"tutti/internal/tree/wire"
)

func TestALaunchFailsItsScriptJustIfItHasOutlivedTheShell(t *testing.T) {
	for name, c := range map[string]struct {
		launch wire.Submission
		fails  bool
	}{
		"killed before the shell's end": {wire.Submission{PID: 1, Sent: 99}, false},
		"listed":                        {wire.Submission{PID: 2, Sent: 99}, true},
		"ahead of the list":             {wire.Submission{PID: 3, Sent: 101}, true},
	} {
		s := &script{account: newAccount(), launches: map[*client]bool{}}
		launch := &client{Submission: c.launch}
		s.admit(launch)
		s.fromSupervisor(&wire.Supervision{ShellEnded: &wire.Survivors{At: 100, Launchers: []int{2}}})
		s.conclude(launch, wire.Outcome{Failure: job.Errorf("it failed")})

		if got := s.leftFailure != nil; got != c.fails {
			t.Errorf("%s: the script fails: got %v, want %v", name, got, c.fails)
		}
	}
}

// The pool refuses a launch at once, so that one can also end before the word of the shell's end has come.
func TestALaunchThatBeginsAfterTheShellFailsItsScriptHoweverSoonItEnds(t *testing.T) {
	for _, sent := range [][]int64{{99}, {101}, {101, 99}, {99, 101}} {
		s := &script{account: newAccount(), launches: map[*client]bool{}}
		for _, at := range sent {
			launch := &client{Submission: wire.Submission{Sent: at}}
			s.admit(launch)
			s.conclude(launch, wire.Outcome{Failure: job.Errorf("it was refused")})
			delete(s.launches, launch)
		}
		s.fromSupervisor(&wire.Supervision{ShellEnded: &wire.Survivors{At: 100}})

		if got, want := s.leftFailure != nil, slices.Max(sent) > 100; got != want {
			t.Errorf("sent at %v: the script fails: got %v, want %v", sent, got, want)
		}
	}
}
