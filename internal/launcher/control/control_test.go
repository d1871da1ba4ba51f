package control_test

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/verdict"
	"tutti/internal/signals"
	"tutti/internal/start"
)

// stage plays a transcript for three ranks, two on the node a and one on b.
type stage struct {
	core       *control.Core
	start, now time.Time
	// log holds the actions that matter, with their times in milliseconds, and said what the user has been told.
	log, said []string
	result    control.Result
	// The parts of the world that have stopped answering.
	agentsStuck, readerStuck, stacksStuck bool
}

func play(config control.Config, steps string) *stage {
	config.Scheduler = "Slurm"
	config.Hosts, config.Grace, config.NodeTimeout = []string{"a", "b"}, 10*time.Second, time.Minute
	s := &stage{start: time.Unix(0, 0), now: time.Unix(0, 0)}
	s.core = control.New(s.now, config)
	s.core.Add(job.First, []job.App{{Argv: []string{"app"}, Count: 3}}, job.LayoutOf([]int{0, 0, 1}), false)

	for step := range strings.SplitSeq(steps, ", ") {
		words := append(strings.Fields(step), "0", "0")
		rank, err := strconv.Atoi(words[0])
		if err == nil {
			number, _ := strconv.Atoi(words[2])
			s.core.Handle(s.now, event(rank, words[1], number))
		} else {
			number, _ := strconv.Atoi(words[1])
			s.happen(words[0], number)
		}
		s.act()
	}
	return s
}

func event(rank int, deed string, number int) job.Event {
	kinds := map[string]job.EventKind{
		"joins": job.Joined, "finalizes": job.Finalized, "aborts": job.Aborted, "reacts": job.Aborted,
		"exits": job.Exited, "dies": job.Exited, "waits": job.Finalizing, "follows": job.Exited,
	}
	e := job.Event{
		Kind: kinds[deed], Proc: job.Proc{Job: job.First, Rank: rank}, Code: number,
		Reflex: deed == "reacts" || deed == "follows",
	}
	if evidence := map[string]job.EventKind{"strays": job.Alone, "exits-alone": job.Exited}[deed]; evidence != 0 {
		e.Kind, e.Code = evidence, 0
		e.Singleton = &job.Singleton{Reason: "why", Advice: "cure", Own: number == 1}
	}
	if deed == "dies" {
		e.Code, e.Signal = 0, syscall.Signal(number)
	}
	return e
}

func (s *stage) happen(what string, number int) {
	switch what {
	case "interrupt":
		s.core.Signalled(s.now, syscall.Signal(number), false)
	case "evict":
		s.core.Evicted(s.now, syscall.Signal(number), signals.FromStep)
	case "preempted":
		s.core.Inquired(s.now, start.Reason{Kind: job.EvictedByPreempt, Words: "the Slurm job was preempted"})
	case "allowed":
		allowance := time.Duration(number) * time.Millisecond
		s.core.Inquired(s.now, start.Reason{Kind: job.EvictedByCancel, Words: "deleted", Allowance: allowance})
	case "unexplained":
		s.core.Inquired(s.now, start.OnlySignal())
	case "lose":
		s.core.NodesLost(s.now, []int{number}, job.Errorf("lost"))
	case "linger":
		s.agentsStuck = true
		s.core.Lingering(number, true)
	case "suspend":
		s.core.Suspended(s.now)
	case "resume":
		s.core.Resumed(s.now)
	case "stick-agents":
		s.agentsStuck = true
	case "stick-reader":
		s.readerStuck = true
	case "stick-stacks":
		s.stacksStuck = true
	case "read":
		s.readerStuck = false
		s.core.Drained(s.now)
	case "wait":
		s.wait(time.Duration(number) * time.Millisecond)
	default:
		panic("no such step: " + what)
	}
}

func (s *stage) wait(time time.Duration) {
	end := s.now.Add(time)
	for due := s.core.Deadline(); !due.IsZero() && !due.After(end); due = s.core.Deadline() {
		if due.After(s.now) { // After a suspension it may have passed.
			s.now = due
		}
		s.core.OutputWaiting(s.readerStuck)
		s.core.Tick(s.now)
		s.act()
	}
	s.now = end
}

func (s *stage) note(action string) {
	s.log = append(s.log, fmt.Sprintf("%s@%d", action, s.now.Sub(s.start).Milliseconds()))
}

func (s *stage) act() {
	for action := s.core.Next(); action != nil; action = s.core.Next() {
		switch a := action.(type) {
		case control.Stop:
			s.note(job.SignalName(a.Signal))
		case control.Announce:
			s.note("announce")
			s.said = append(s.said, a.Failure.Message)
		case control.Bury:
			s.note("bury")
		case control.Verdict:
			s.result = s.core.Result()
			text := verdict.Verdict{Result: s.result, Ranks: func(func(control.RankState) bool) {}}.Text(0)
			for line := range strings.Lines(text) {
				s.said = append(s.said, strings.TrimSpace(strings.TrimPrefix(line, "tutti: ")))
			}
		case control.Exit:
			s.note("exit")
			s.result = s.core.Result()
			s.said = append(s.said, verdict.Postscript(s.result)...)
		default:
			s.answer(action)
		}
	}
}

// answer is the world's part.
func (s *stage) answer(action control.Action) {
	switch a := action.(type) {
	case control.Collect:
		if !s.stacksStuck {
			s.core.Collected(s.now)
		}
	case control.RollCall:
		s.core.Present(0)
		if !s.agentsStuck {
			s.core.Present(1)
		}
	case control.ShutDown:
		if !s.agentsStuck {
			s.core.AgentsGone(s.now)
		}
	case control.CutLinks:
		if a.Overdue {
			s.core.Unfinished([]string{"b"})
		}
		s.core.AgentsGone(s.now)
	case control.Drain:
		if !s.readerStuck {
			s.core.Drained(s.now)
		}
	case control.Flush:
		s.core.Flushed()
	}
}

type transcript struct {
	name, steps, actions string
	status               int
	said                 string
}

func check(t *testing.T, config control.Config, transcripts []transcript) {
	t.Helper()
	for _, c := range transcripts {
		s := play(config, c.steps)
		actions, said := strings.Join(s.log, " "), strings.Join(s.said, "|")
		if actions != c.actions || s.result.Status() != c.status || said != c.said {
			t.Errorf("%s: got %q, status %d, %q", c.name, actions, s.result.Status(), said)
		}
	}
}

func TestTheFirstFailureDecides(t *testing.T) {
	const others, rest = "|stopped the other 2 ranks", ", 0 dies 15, 1 dies 15, 2 dies 15"
	check(t, control.Config{}, []transcript{
		{"plain programs", "0 exits, wait 99999, 1 exits, 2 exits", "exit@99999", 0, ""},
		{"a crash ends the job within 2 s", "2 dies 11, 0 dies 15, wait 1500, 1 dies 9",
			"SIGTERM@0 SIGKILL@1000 exit@1500", 139, "rank 2 on b was killed by SIGSEGV (app)" + others},
		{"the first status wins", "0 exits 1, 1 exits 2, 2 exits",
			"SIGTERM@0 exit@0", 1, "rank 0 on a exited with status 1 (app)" + others},
		{"abort", "1 joins, 1 aborts 256, 1 exits" + rest,
			"SIGTERM@0 exit@0", 1, "rank 1 on a called MPI_Abort with code 256 (app)" + others},
		{"a crash that is heard of after the reaction to it",
			"0 reacts 14, 1 reacts 14, 0 exits 14, wait 249, 2 dies 11" + rest,
			"SIGTERM@249 exit@249", 139, "rank 2 on b was killed by SIGSEGV (app)|stopped the other rank"},
		{"an abort that nothing caused", "0 reacts 42, wait 1999, 2 dies 11" + rest,
			"SIGTERM@250 SIGKILL@1250 exit@1999", 42, "rank 0 on a called MPI_Abort with code 42 (app)" + others},
		{"a rank that ends after those that have lost it", "0 follows 1, 1 follows 1, wait 2999, 2 exits 7",
			"SIGTERM@2999 exit@2999", 7, "rank 2 on b exited with status 7 (app)"},
		{"a lost connection that no end explains", "0 follows 1, wait 3500" + rest,
			"SIGTERM@3000 exit@3500", 1, "rank 0 on a exited with status 1 (app)" + others},
		{"no finalize", "0 joins, 0 exits" + rest,
			"SIGTERM@0 exit@0", 1, "rank 0 on a exited without calling MPI_Finalize (app)" + others},
		{"no init, noticed when another joins", "2 exits, wait 5000, 0 joins, wait 1999" + rest,
			"SIGTERM@5500 SIGKILL@6500 exit@6999",
			1, "rank 2 on b exited without calling MPI_Init, where others wait for it (app)" + others},
		{"a brief connection waits for nobody", "2 exits, 0 joins, wait 100, 0 finalizes, wait 9999", "", 0, ""},
		{"a slow rank", "0 joins, 1 joins, wait 99999999", "", 0, ""},
		{"failure after finalize", "0 joins, 0 finalizes, 0 exits 4, wait 9999, 1 exits, 2 exits",
			"exit@9999", 4, "rank 0 on a exited with status 4 (app)"},
		{"a lost node", "lose 0, 2 dies 15", "SIGTERM@0 exit@0", 125, "lost|stopped 1 rank"},
	})
}

func TestRanksThatRunAloneFailTheJob(t *testing.T) {
	const (
		said = "rank 1 on a ran as an MPI job of its own (app): why|cure|stopped the other 2 ranks"
		rest = ", 0 dies 15, 1 dies 15, 2 dies 15"
	)
	check(t, control.Config{}, []transcript{
		{"the rank's own process", "1 strays 1" + rest, "SIGTERM@0 exit@0", 125, said},
		{"two wrappers", "0 strays, wait 5, 1 strays" + rest, "SIGTERM@5 exit@5", 125, said},
		{"one wrapper that never joins", "1 strays, wait 900, 1 exits-alone" + rest, "SIGTERM@900 exit@900", 125, said},
		{"a serial tool before the program",
			"0 strays, 0 joins, 1 strays, 1 joins, 0 finalizes, 1 finalizes, 0 exits-alone, 1 exits-alone, 2 exits",
			"exit@0", 0, ""},
		{"a task farm", "0 joins, 0 strays 1, 0 finalizes, 0 exits, 1 exits, 2 exits", "exit@0", 0, ""},
	})
}

func TestAProgramThatOutlivesItsRankStillCounts(t *testing.T) {
	const (
		rest       = ", 1 exits, 2 exits"
		unfinished = "rank 0 on a left an MPI program running, which ended without calling MPI_Finalize (app)" +
			"|have the wrapper `wait` for it"
	)
	check(t, control.Config{}, []transcript{
		{"it runs alone", "0 exits, 0 strays" + rest, "SIGTERM@0 exit@0", 125,
			"rank 0 on a ran as an MPI job of its own (app): why|cure|stopped the other 2 ranks"},
		{"it aborts", "0 exits, 0 joins, 0 aborts 3" + rest, "SIGTERM@0 exit@0", 3,
			"rank 0 on a called MPI_Abort with code 3 (app)|stopped the other 2 ranks"},
		{"it aborts once all ranks have ended", "linger 0, 0 exits" + rest + ", 0 joins, 0 reacts 3, interrupt 15, wait 20000",
			"SIGKILL@0 exit@200", 3, "rank 0 on a called MPI_Abort with code 3 (app)"},
		{"it never finalizes", "0 exits, 0 joins" + rest, "exit@0", 1, unfinished},
		{"it ends well", "0 exits, 0 joins, 0 strays, 0 finalizes" + rest, "exit@0", 0, ""},
	})
}

func TestSignalsAllowTheGracePeriod(t *testing.T) {
	const late = " ranks that had not ended; --grace sets the time allowed"
	check(t, control.Config{}, []transcript{
		{"grace", "interrupt 15, 0 dies 15, wait 10000, 1 dies 9, 2 dies 9",
			"SIGTERM@0 SIGKILL@10000 exit@10000", 143, "interrupted by SIGTERM|killed 2" + late},
		{"an echo is not a second Ctrl-C",
			"interrupt 2, interrupt 2, wait 300, interrupt 2, 0 dies 9, 1 dies 9, 2 dies 9",
			"SIGINT@0 SIGKILL@300 exit@300", 130, "interrupted by SIGINT|killed 3 ranks that had not ended at the second SIGINT"},
	})
}

func TestAStatedGracePeriodHoldsAfterAFailure(t *testing.T) {
	const first = "rank 0 on a exited with status 3 (app)|"
	check(t, control.Config{GraceStated: true}, []transcript{
		{"the survivors save", "0 exits 3, wait 9000, 1 exits, 2 exits",
			"SIGTERM@0 exit@9000", 3, first + "stopped the other 2 ranks"},
		{"one takes too long", "0 exits 3, 1 exits, wait 10000, 2 dies 9", "SIGTERM@0 SIGKILL@10000 exit@10000",
			3, first + "killed 1 rank that had not ended; --grace sets the time allowed"},
	})
}

func TestSlurmDecidesHowLongItsSIGTERMAllows(t *testing.T) {
	const (
		saved, killed = ", 0 exits, 1 exits, 2 exits", ", 0 dies 9, 1 dies 9, 2 dies 9"
		preempted     = "the Slurm job was preempted|"
		late          = "killed 3 ranks that had not ended; --grace sets the time allowed"
	)
	check(t, control.Config{}, []transcript{
		{"a long checkpoint", "evict 15, preempted, wait 999999" + saved,
			"SIGTERM@0 announce@0 exit@999999", 143, preempted + "stopped 3 ranks"},
		{"a script's trap was first", "interrupt 15, wait 50, evict 15, preempted, wait 999999" + saved,
			"SIGTERM@0 announce@50 exit@1000049", 143, preempted + "stopped 3 ranks"},
		{"a script's trap was second", "evict 15, preempted, wait 50, interrupt 15, wait 999999" + saved,
			"SIGTERM@0 announce@0 exit@1000049", 143, preempted + "stopped 3 ranks"},
		{"the user loses patience", "evict 15, preempted, wait 5000, interrupt 15, wait 10000" + killed,
			"SIGTERM@0 announce@0 SIGKILL@15000 exit@15000", 143, preempted + late},
		{"Ctrl-C was first", "interrupt 2, wait 50, evict 15, unexplained, wait 9950" + killed,
			"SIGINT@0 SIGKILL@10000 exit@10000", 130, "interrupted by SIGINT|" + late},
		{"the verdict waits for the reason", "evict 15" + saved + ", wait 900, preempted",
			"SIGTERM@0 announce@900 exit@900", 143, preempted + "stopped 3 ranks"},
		{"a failure was first", "0 exits 3, evict 15, unexplained, wait 1000, 1 dies 9, 2 dies 9",
			"SIGTERM@0 SIGKILL@1000 exit@1000", 3, "rank 0 on a exited with status 3 (app)|stopped the other 2 ranks"},
	})
	check(t, control.Config{GraceStated: true}, []transcript{
		{"a stated grace period", "evict 15, preempted, wait 10000" + killed,
			"SIGTERM@0 announce@0 SIGKILL@10000 exit@10000", 143, preempted + late},
	})
	check(t, control.Config{Timeout: time.Minute}, []transcript{
		{"a time limit", "evict 15, preempted, wait 70000" + killed,
			"SIGTERM@0 announce@0 SIGKILL@70000 exit@70000", 143, preempted + late},
	})
}

func TestRanksAreKilledBeforeTheSchedulerKillsTutti(t *testing.T) {
	const (
		killed = ", 0 dies 9, 1 dies 9, 2 dies 9"
		late   = "deleted|killed 3 ranks that had not ended in the time that the scheduler allows"
	)
	check(t, control.Config{}, []transcript{
		{"the time counts from the signal", "evict 15, wait 500, allowed 8000, wait 7500" + killed,
			"SIGTERM@0 announce@500 SIGKILL@8000 exit@8000", 143, late},
		{"a further signal lifts nothing", "evict 15, allowed 8000, wait 100, evict 15, wait 7900" + killed,
			"SIGTERM@0 announce@0 SIGKILL@8000 exit@8000", 143, late},
		{"more than the usual grace", "evict 15, allowed 60000, wait 100, evict 15, wait 59900" + killed,
			"SIGTERM@0 announce@0 SIGKILL@60000 exit@60000", 143, late},
	})
	check(t, control.Config{GraceStated: true}, []transcript{
		{"a stated grace period", "evict 15, allowed 8000, wait 10000" + killed,
			"SIGTERM@0 announce@0 SIGKILL@10000 exit@10000", 143,
			"deleted|killed 3 ranks that had not ended; --grace sets the time allowed"},
	})
}

func TestARankIsBlamedOnlyIfItsAgentAnswers(t *testing.T) {
	const first = "rank 0 on a exited with status 1 (app)|"
	check(t, control.Config{}, []transcript{
		{"a rank that cannot be killed", "0 exits 1, 1 exits, wait 99999", "SIGTERM@0 SIGKILL@1000 exit@6000",
			1, first + "1 rank survived SIGKILL, probably stuck in a file system or a driver"},
		{"an agent that does not kill", "stick-agents, 0 exits 1, 1 exits, wait 999999",
			"SIGTERM@0 SIGKILL@1000 exit@156000", 1,
			first + "stopped the other 2 ranks|" +
				"tutti's agent on b stopped answering, and may have left processes or files"},
		{"an agent that does not leave", "stick-agents, 0 exits, 1 exits, 2 exits, wait 999999", "exit@150000",
			125, "lost b: tutti's agent did not finish cleaning up"},
	})
}

func TestOnlyASignalOrTheTimeLimitDropsOutput(t *testing.T) {
	const (
		finish  = "stick-reader, 0 exits, 1 exits, 2 exits, wait 99999999"
		dropped = "|dropped the output that its reader had not yet taken"
	)
	check(t, control.Config{}, []transcript{
		{"a slow reader", finish + ", read", "exit@99999999", 0, ""},
		{"a signal", finish + ", interrupt 15, wait 999", "exit@100000199", 143, "interrupted by SIGTERM" + dropped},
	})
	check(t, control.Config{Timeout: time.Second}, []transcript{
		{"the limit after the ranks", finish, "exit@13000", 124, "the job reached its time limit of 1s" + dropped},
		{"the limit before the ranks", "stick-reader, wait 1000, 0 dies 15, 1 dies 15, 2 dies 15, wait 99999",
			"SIGTERM@1000 exit@13000", 124, "the job reached its time limit of 1s|stopped 3 ranks" + dropped},
	})
}

func TestOnlyASignalOrTheTimeLimitEndsTheWaitForAFilter(t *testing.T) {
	const filtering = "linger 1, 0 exits, 1 exits, 2 exits, wait 99999999"
	check(t, control.Config{}, []transcript{
		{"a slow filter", filtering, "", 0, ""},
		{"a signal", filtering + ", interrupt 2, wait 999", "exit@100000199", 130, "interrupted by SIGINT"},
	})
	check(t, control.Config{Timeout: time.Second}, []transcript{
		{"the limit", filtering, "exit@13000", 124, "the job reached its time limit of 1s"},
	})
}

func TestTheTimeLimitIsRecordedBeforeStacksAreCollected(t *testing.T) {
	const verdict = "the job reached its time limit of 1s"
	check(t, control.Config{Timeout: time.Second}, []transcript{
		{"the job ends meanwhile", "stick-stacks, wait 1001, 0 exits, 1 exits, 2 exits", "exit@1001", 124, verdict},
		{"no stacks come", "stick-stacks, wait 8000, 0 dies 15, 1 dies 15, 2 dies 15",
			"SIGTERM@8000 exit@8000", 124, verdict + "|stopped 3 ranks"},
	})
}

func TestKeepGoingTellsOfAFailureAtOnce(t *testing.T) {
	const first = "rank 1 on a exited with status 3 (app)"
	check(t, control.Config{KeepGoing: true}, []transcript{
		{"a plain program", "1 exits 3, wait 500, 0 exits, 2 exits", "announce@0 exit@500", 3, first},
		{"a rank that others wait for", "1 joins, 1 exits 3, wait 500, 0 exits, 2 exits",
			"announce@0 bury@0 exit@500", 3, first},
		{"survivors that wait in MPI_Finalize, once all do",
			"0 joins, 1 joins, 2 joins, 1 exits 3, 0 waits, wait 9000, 2 waits, wait 3000, 0 dies 15, 2 dies 15",
			"announce@0 bury@0 SIGTERM@12000 exit@12000",
			3, first + "|stopped 2 ranks that waited in MPI_Finalize for the dead"},
		{"a survivor that has come out of it",
			"0 joins, 1 joins, 2 joins, 1 exits 3, 0 waits, 2 waits, 2 finalizes, wait 9000",
			"announce@0 bury@0", 0, first},
		{"the last rank", "0 exits, 2 exits, 1 exits 3", "exit@0", 3, first},
	})
}

func TestSpawnedJobsThatEndWellAreForgotten(t *testing.T) {
	s := play(control.Config{}, "0 joins")
	for id := job.First + 1; id < 1000; id++ {
		s.core.Add(id, []job.App{{Argv: []string{"child"}, Count: 1}}, job.LayoutOf([]int{1}), false)
		s.core.Handle(s.now, job.Event{Kind: job.Exited, Proc: job.Proc{Job: id}})
	}

	for rank := range s.core.Ranks() {
		if rank.Proc.Job != job.First {
			t.Fatalf("%v is still known", rank.Proc)
		}
	}
}

func TestBetterWordsLeaveTheFirstFailureUnchanged(t *testing.T) {
	s := play(control.Config{}, "0 joins")
	lost := &job.Failure{Cause: job.CauseNodeLost, Host: "b", Message: "lost b: its connection closed"}
	s.core.NodesLost(s.now, []int{1}, lost)
	s.core.Explained("its agent was killed", start.Reason{})

	if got, want := s.core.Result().Failure.Message, "lost b: its agent was killed"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if want := "lost b: its connection closed"; lost.Message != want {
		t.Errorf("the caller's failure now says %q, want %q", lost.Message, want)
	}
}
