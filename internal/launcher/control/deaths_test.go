package control_test

import (
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher/control"
)

func TestTheExitOfAToolIsNotTakenForThatOfAScript(t *testing.T) {
	gdb := job.Tool{Ranks: []job.RankRange{{First: 1, Last: 1}}, Argv: []string{"/usr/bin/gdb", "--args"}}
	for rank, want := range []string{"the program under that wrapper may have crashed", "it ran under gdb; unless"} {
		s := play(control.Config{Debug: job.Debugging{Tools: []job.Tool{gdb}}}, "0 joins, 1 joins")
		exit := event(rank, "exits", 0)
		exit.Wrapped = true
		s.core.Handle(s.now, exit)
		s.wait(time.Minute)

		if !strings.HasPrefix(s.core.Result().Failure.Note, want) {
			t.Errorf("rank %d: got %q, want %q", rank, s.core.Result().Failure.Note, want)
		}
	}
}
