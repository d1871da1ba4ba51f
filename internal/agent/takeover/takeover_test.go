package takeover

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher/restart"
	"tutti/internal/launcher/verdict"
	"tutti/internal/start"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

const nodes = 16

// launchIn has one rank on each node. Its stdout and stderr are one file, and an older launch has left its report.
func launchIn(t *testing.T) (launch *wire.Launch, log, report string) {
	dir := t.TempDir()
	log, report = filepath.Join(dir, "log"), filepath.Join(dir, "r.json")
	draft := func(began time.Time) []byte {
		return verdict.Outcome{Attempts: []restart.Attempt{{Began: began}}}.Report(job.Command{})
	}
	for path, text := range map[string][]byte{log: []byte("before\n"), report: draft(time.Unix(1, 0))} {
		err := os.WriteFile(path, text, 0o600)
		if err != nil {
			t.Fatal(err)
		}
	}

	layout := make([]int, nodes)
	for rank := range layout {
		layout[rank] = rank
	}
	orders := &wire.Takeover{ReportFile: report, Report: draft(time.Now())}
	orders.Streams[job.Stdout], orders.Streams[job.Stderr] = []string{dir + "/on-another-node", log}, []string{log}
	return &wire.Launch{Hosts: fmt.Sprintf("n[1-%d]", nodes), Layout: job.LayoutOf(layout), Takeover: orders}, log, report
}

func TestAllNodesAddToTheSameFiles(t *testing.T) {
	launch, log, reportFile := launchIn(t)
	var all sync.WaitGroup
	// The last node is killed before it can write.
	for rank := range nodes - 1 {
		all.Go(func() {
			n := New(Config{Node: rank, Launch: launch, Inquire: func(context.Context) start.Reason {
				return start.Reason{Kind: job.EvictedByTime, Words: "the Slurm job reached its time limit"}
			}})
			proc := job.Proc{Job: job.First, Rank: rank}
			n.Follow(job.Event{Kind: job.Started, Proc: proc, PID: 100, Footprint: &job.Footprint{}})
			n.Begin()
			n.Write(link.Chunk{Proc: proc, Node: rank, Stream: job.Stdout, Data: []byte("saved\n")})
			n.Follow(job.Event{Kind: job.Exited, Proc: proc, Code: rank, Footprint: &job.Footprint{}})
			n.Finish()
		})
	}
	all.Wait()

	text, _ := os.ReadFile(log)
	const verdictLine = "tutti: the Slurm job reached its time limit\n"
	want := "before\n" + strings.Repeat("saved\n", nodes-1)
	if got := strings.Replace(string(text), verdictLine, "", 1); got != want || got == string(text) {
		t.Errorf("the log has %q, want %q and the verdict", text, want)
	}

	var report struct {
		Cause struct{ Slurm job.Eviction }
		Ranks []struct{ End string }
	}
	text, _ = os.ReadFile(reportFile)
	err := json.Unmarshal(text, &report)
	if err != nil || report.Cause.Slurm != job.EvictedByTime || len(report.Ranks) != nodes {
		t.Fatalf("the report is %s (%v), want %d ranks and the time limit", text, err, nodes)
	}
	for rank, entry := range report.Ranks {
		want := fmt.Sprint("exited with status ", rank)
		if rank == nodes-1 {
			want = "lost"
		}
		if entry.End != want {
			t.Errorf("rank %d: got %q, want %q", rank, entry.End, want)
		}
	}
}

func TestALauncherThatWasKilledWithoutSlurmGetsNoSuccessor(t *testing.T) {
	launch, log, _ := launchIn(t)
	givenUp := make(chan struct{})
	close(givenUp)
	n := New(Config{Launch: launch, GivenUp: givenUp})
	n.Write(link.Chunk{Proc: job.Proc{Job: job.First}, Stream: job.Stdout, Data: []byte("late\n")})
	n.Finish()

	if text, _ := os.ReadFile(log); string(text) != "before\n" {
		t.Errorf("the log has %q, want it unchanged", text)
	}
}

func TestAVerdictIsNotRepeatedWithinALaunch(t *testing.T) {
	const line = "tutti: the Slurm job was requeued\n"
	for sizeAtStart, want := range map[int]string{0: line, len(line): line + line} {
		launch, log, _ := launchIn(t)
		launch.Takeover.StderrSize = int64(sizeAtStart)
		err := os.WriteFile(log, []byte(line), 0o600)
		if err != nil {
			t.Fatal(err)
		}

		requeued := start.Reason{Kind: job.EvictedByRequeue, Words: "the Slurm job was requeued"}
		n := New(Config{Launch: launch, Inquire: func(context.Context) start.Reason { return requeued }})
		n.Begin()
		n.Finish()
		if got, _ := os.ReadFile(log); string(got) != want {
			t.Errorf("with %d bytes from before the launch: got %q, want %q", sizeAtStart, got, want)
		}
	}
}
