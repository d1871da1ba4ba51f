package control

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
)

// play runs a transcript for three ranks on two nodes. A step is "RANK EVENT [NUMBER]", "wait MILLISECONDS",
// "interrupt SIGNAL" or "lose NODE". It returns the actions with their times in milliseconds, and the result.
func play(steps string) (string, Result) {
	start := time.Unix(0, 0)
	now, core := start, New(Config{Hosts: []string{"a", "b"}, Grace: 10 * time.Second})
	core.Add(job.First, []job.App{{Argv: []string{"app"}, Count: 3}}, job.LayoutOf([]int{0, 0, 1}), false)
	var log []string
	record := func() {
		for _, action := range core.Actions() {
			if action.Started+action.Ended != 0 {
				continue
			}
			name := "finish"
			if !action.Finish {
				name = job.SignalName(action.Signal)
			}
			log = append(log, fmt.Sprintf("%s@%d", name, now.Sub(start).Milliseconds()))
		}
	}
	for step := range strings.SplitSeq(steps, ", ") {
		var word string
		var rank, n int
		if _, err := fmt.Sscanf(step, "%d %s", &rank, &word); err == nil {
			_, _ = fmt.Sscanf(step, "%d %s %d", &rank, &word, &n)
			kind := map[string]job.EventKind{"joins": job.Joined, "finalizes": job.Finalized, "aborts": job.Aborted, "reacts": job.Aborted, "exits": job.Exited, "dies": job.Exited}[word]
			event := job.Event{Kind: kind, Proc: job.Proc{Job: job.First, Rank: rank}, Code: n, Reflex: word == "reacts"}
			if word == "dies" {
				event.Code, event.Signal = 0, syscall.Signal(n)
			}
			core.Handle(now, event)
		}
		switch _, _ = fmt.Sscanf(step, "%s %d", &word, &n); word {
		case "interrupt":
			core.Interrupt(now, syscall.Signal(n))
		case "lose":
			core.NodesLost(now, func(node int) bool { return node == n }, job.Errorf("lost"))
		case "wait":
			end := now.Add(time.Duration(n) * time.Millisecond)
			for due := core.Deadline(); !due.IsZero() && !due.After(end); due = core.Deadline() {
				now = due
				core.Tick(now)
				record()
			}
			now = end
		}
		record()
	}
	return strings.Join(log, " "), core.Result()
}

func TestTranscripts(t *testing.T) {
	for _, c := range []struct {
		name, steps, actions string
		status               int
		verdict              string
	}{
		{"plain programs", "0 exits, wait 99999, 1 exits, 2 exits", "finish@99999", 0, ""},
		{"a crash ends the job within 2 s", "2 dies 11, 0 dies 15, wait 1500, 1 dies 9", "SIGTERM@0 SIGKILL@1000 finish@1500",
			139, "rank 2 on b was killed by SIGSEGV (app)|stopped the other 2 ranks"},
		{"the first status wins", "0 exits 1, 1 exits 2, 2 exits", "SIGTERM@0 finish@0",
			1, "rank 0 on a exited with status 1 (app)|stopped the other 2 ranks"},
		{"abort", "1 joins, 1 aborts 256, 1 exits, 0 dies 15, 2 dies 15", "SIGTERM@0 finish@0",
			1, "rank 1 on a called MPI_Abort with code 256 (app)|stopped the other 2 ranks"},
		{"a crash that is heard of after the reaction to it", "0 reacts 14, 1 reacts 14, 0 exits 14, wait 249, 2 dies 11", "SIGTERM@249",
			139, "rank 2 on b was killed by SIGSEGV (app)|stopped the other rank"},
		{"an abort that nothing caused", "0 reacts 42, wait 1999, 2 dies 11", "SIGTERM@250 SIGKILL@1250",
			42, "rank 0 on a called MPI_Abort with code 42 (app)|stopped the other 2 ranks"},
		{"no finalize", "0 joins, 0 exits", "SIGTERM@0",
			1, "rank 0 on a exited without calling MPI_Finalize (app)|stopped the other 2 ranks"},
		{"no init, noticed when another joins", "2 exits, wait 5000, 0 joins, wait 1999", "SIGTERM@5500 SIGKILL@6500",
			1, "rank 2 on b exited without calling MPI_Init, where others wait for it (app)|stopped the other 2 ranks"},
		{"a brief connection waits for nobody", "2 exits, 0 joins, wait 100, 0 finalizes, wait 9999", "", 0, ""},
		{"a slow rank", "0 joins, 1 joins, wait 99999999", "", 0, ""},
		{"failure after finalize", "0 joins, 0 finalizes, 0 exits 4, wait 9999, 1 exits, 2 exits", "finish@9999",
			4, "rank 0 on a exited with status 4 (app)"},
		{"grace", "interrupt 15, 0 dies 15, wait 10000, 1 dies 9, 2 dies 9", "SIGTERM@0 SIGKILL@10000 finish@10000",
			143, "interrupted by SIGTERM|killed 2 ranks that had not ended; --grace sets the time allowed"},
		{"an echo is not a second Ctrl-C", "interrupt 2, interrupt 2, wait 300, interrupt 2", "SIGINT@0 SIGKILL@300",
			130, "interrupted by SIGINT|killed 3 ranks that had not ended; --grace sets the time allowed"},
		{"a rank that cannot be killed", "0 exits 1, 1 exits, wait 99999", "SIGTERM@0 SIGKILL@1000 finish@6000",
			1, "rank 0 on a exited with status 1 (app)|1 rank survived SIGKILL, probably stuck in a file system or a driver"},
		{"a lost node", "lose 0, 2 dies 15", "SIGTERM@0 finish@0", 125, "lost|stopped 1 rank"},
	} {
		actions, result := play(c.steps)
		if verdict := strings.Join(result.Lines(), "|"); actions != c.actions || result.Status() != c.status || verdict != c.verdict {
			t.Errorf("%s: got %q, status %d, %q", c.name, actions, result.Status(), verdict)
		}
	}
}
