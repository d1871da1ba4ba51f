package pmi

import (
	"strings"
	"testing"

	"tutti/internal/runtimes/exchange"
)

// playEnding has rank 0 enter a barrier, and then takes some steps. It returns them, with the effects of each.
func playEnding(steps string) string {
	server := twoRanks()
	server.Handle(0, Command{Version: 1, Name: "barrier_in"})

	var story []string
	var data []byte
	for step := range strings.FieldsSeq(steps) {
		var effects Effects
		switch step {
		case "seen":
			effects = server.AllFinalize()
		case "seen-elsewhere":
			data = append(data, twoRanks().AllFinalize().Data...)
		case "release":
			effects = server.ReleaseEarly(0)
		case "finalize":
			effects = server.Handle(0, Command{Version: 1, Name: step})
		case "second":
			effects = server.Handle(1, Command{Version: 1, Name: "barrier_in"})
		case "done":
			effects, data = server.FenceDone(exchange.Fence{Data: data}), nil
		}

		if effects.Fence {
			step, data = step+":fence", append(data, effects.Data...)
		}
		for _, reply := range effects.Replies {
			step += ":" + strings.TrimPrefix(strings.Fields(string(reply.Data))[0], "cmd=")
		}
		story = append(story, step)
	}
	return strings.Join(story, " ")
}

func TestARankLeavesTheLastBarrierEarlyOnlyWhenAllFinalize(t *testing.T) {
	for _, want := range []string{
		"release seen:fence seen release done seen release:barrier_out release finalize release second:fence " +
			"done:finalize_ack:barrier_out",
		"seen:fence done release:barrier_out second:fence done:barrier_out finalize:finalize_ack",
		"seen:fence second done:fence done:barrier_out:barrier_out release",
		"second:fence seen seen-elsewhere done:fence release:barrier_out finalize done:finalize_ack:barrier_out",
	} {
		var steps []string
		for word := range strings.FieldsSeq(want) {
			steps = append(steps, strings.Split(word, ":")[0])
		}

		got := playEnding(strings.Join(steps, " "))
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
