package launcher

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/starttest"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// These tests play the agents of the nodes a and b, with one rank each. Most run on a clock that only waiting advances.

// phase is where an agent can be told to go wrong.
type phase string

const (
	preparing phase = "preparing"
	running   phase = "running"
	leaving   phase = "leaving"
)

// script says what an agent does. The zero value runs a rank until it is signalled.
type script struct {
	// exits makes the rank print a line and end at once, and echoes makes it print its stdin.
	exits, echoes bool
	// silentIn is where the agent stops, and stuckIn where it does nothing but beat.
	silentIn, stuckIn phase
}

type scriptedAgent struct {
	// taken is how much of stdin its rank has read.
	taken int64
	script
	link  *wire.Link
	setup *wire.Setup
	rank  job.Proc
	// stopped ends its beats, and stuck all else.
	stopped chan struct{}
	stuck   bool
}

func (s script) serve(conn io.ReadWriteCloser) {
	a := &scriptedAgent{script: s, link: wire.New(conn, link.Options{Window: 8, Answering: true})}
	a.stopped = make(chan struct{})
	closed := make(chan struct{})
	a.link.Start(wire.Handler{Message: a.obey, Chunk: a.read, Closed: func(error) { close(closed) }})
	defer a.link.Wait()

	beat := time.NewTicker(time.Second)
	defer beat.Stop()
	for {
		select {
		case <-beat.C:
			a.link.Beat()
		case <-a.stopped:
			<-closed
			return
		case <-closed:
			return
		}
	}
}

func (a *scriptedAgent) survives(now phase) bool {
	if a.silentIn == now {
		close(a.stopped)
	}
	a.stuck = a.silentIn == now || a.stuckIn == now
	return !a.stuck
}

func (a *scriptedAgent) obey(m *wire.Message) {
	switch {
	case a.stuck:
	case m.Setup != nil && a.survives(preparing):
		a.setup, a.rank = m.Setup, job.Proc{Job: job.First, Rank: m.Setup.Node}
		packed := wire.Pack(topo.Flat(topo.SetOf(0, 1)))
		a.link.Send(&wire.Message{Ready: &wire.Ready{Node: a.setup.Node, Hostname: a.setup.Host, Topology: packed}})
	case m.Launch != nil && a.survives(running):
		a.report(job.Event{Kind: job.Started, PID: 100 + a.setup.Node})
		if a.exits {
			a.print([]byte("from " + a.setup.Host + "\n"))
			a.report(job.Event{Kind: job.Exited})
		}
	case m.Signal != nil && m.Signal.Stop:
		a.report(job.Event{Kind: job.Exited, Signal: m.Signal.Signal})
	case m.Survey != nil:
		a.link.Send(&wire.Message{Findings: &wire.Findings{Node: a.setup.Node, Ticket: m.Survey.Ticket}})
	case m.Shutdown != nil && a.survives(leaving):
		a.link.Send(&wire.Message{Bye: true})
	}
}

func (a *scriptedAgent) read(chunk link.Chunk) {
	if len(chunk.Data) == 0 && a.echoes {
		a.report(job.Event{Kind: job.Exited})
	} else if a.echoes {
		a.print(chunk.Data)
		a.taken += int64(len(chunk.Data))
		a.link.Send(&wire.Message{StdinTaken: a.taken})
	}
	a.link.Release(chunk)
}

func (a *scriptedAgent) print(data []byte) {
	_ = a.link.SendChunk(link.Chunk{Node: a.setup.Node, Proc: a.rank, Stream: job.Stdout, Data: data})
}

func (a *scriptedAgent) report(event job.Event) {
	event.Proc = a.rank
	a.link.Send(&wire.Message{Events: []job.Event{event}})
}

type scenario struct {
	a, b    script
	flags   string
	options Options
	refuse  func(context.Context, start.Route) error
}

type outcome struct {
	Result
	stdout, stderr string
	took           time.Duration
}

func (s scenario) run(ctx context.Context, t *testing.T) outcome {
	t.Helper()
	command := parse(t, strings.Fields(s.flags+" --node-timeout 40 --grace 3 -ppn 1 -n 2 app")...)
	var stdout, stderr strings.Builder
	options := s.options
	options.Stderr = &stderr
	if options.Stdout == nil {
		options.Stdout = &stdout
	}

	options.Cluster = sched.OfRoutes([]start.Route{{Node: 0, Host: "a"}, {Node: 1, Host: "b"}}, job.SSH)
	options.Method = starttest.Method{Refuse: s.refuse, Serve: func(route start.Route, conn io.ReadWriteCloser) string {
		[]script{s.a, s.b}[route.Node].serve(conn)
		return ""
	}}

	began := time.Now()
	result := Run(ctx, command, options)
	return outcome{result, stdout.String(), stderr.String(), time.Since(began)}
}

func (o outcome) expect(t *testing.T, status int, within time.Duration, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(o.stderr, line) {
			t.Errorf("no %q in %q", line, o.stderr)
		}
	}
	if o.Status() != status || o.took > within {
		t.Errorf("status %d after %v, want %d within %v: %q", o.Status(), o.took, status, within, o.stderr)
	}
}

func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

const noInput = "--stdin none "

func TestALaunchInMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := scenario{a: script{exits: true}, b: script{exits: true}, flags: noInput}.run(t.Context(), t)
		o.expect(t, 0, 0)
		if o.stdout != "from a\nfrom b\n" && o.stdout != "from b\nfrom a\n" || o.stderr != "" {
			t.Errorf("it printed %q and %q", o.stdout, o.stderr)
		}
	})
}

func TestADryRunPlansForTheAgentsThatAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := scenario{flags: "--dry-run --json"}.run(t.Context(), t)
		o.expect(t, 0, 0)
		if !strings.Contains(o.stdout, `"a"`) || !strings.Contains(o.stdout, `"b"`) {
			t.Errorf("the plan is %s", o.stdout)
		}
		scenario{flags: "--stdin 2"}.run(t.Context(), t).expect(t, 125, 0, "there is no rank 2 among 2")
	})
}

func TestStdinReachesARemoteRank(t *testing.T) {
	stdin, feed, err := os.Pipe()
	must(t, err)
	defer stdin.Close()
	_, err = feed.WriteString("input\n")
	must(t, errors.Join(err, feed.Close()))

	s := scenario{a: script{exits: true}, b: script{echoes: true}, flags: "--stdin 1", options: Options{Stdin: stdin}}
	o := s.run(t.Context(), t)
	if o.Status() != 0 || !strings.Contains(o.stdout, "input\n") {
		t.Errorf("status %d, with %q and %q", o.Status(), o.stdout, o.stderr)
	}
}

func TestASilentAgentIsNamedWithinTheNodeTimeoutInEveryPhase(t *testing.T) {
	for _, where := range []phase{preparing, running, leaving} {
		inBubble(t, string(where), func(t *testing.T) {
			s := scenario{a: script{exits: true}, b: script{exits: true, silentIn: where}, flags: noInput}
			s.run(t.Context(), t).expect(t, 125, 40*time.Second, "tutti: lost b: no answer for 40s (--node-timeout)")
		})
	}
}

func TestAnAgentThatOnlyBeatsCannotHoldALaunchForEver(t *testing.T) {
	inBubble(t, "preparing", func(t *testing.T) {
		s := scenario{b: script{stuckIn: preparing}, flags: noInput}
		s.run(t.Context(), t).expect(t, 125, 5*time.Minute, "waiting for", " b")
	})
	inBubble(t, "leaving", func(t *testing.T) {
		s := scenario{a: script{exits: true}, b: script{exits: true, stuckIn: leaving}, flags: noInput}
		s.run(t.Context(), t).expect(t, 125, 2*time.Minute, "lost b: tutti's agent did not finish cleaning up")
	})
	inBubble(t, "at the time limit", func(t *testing.T) {
		s := scenario{b: script{stuckIn: running}, flags: noInput + "--timeout 1"}
		s.run(t.Context(), t).expect(t, 124, 20*time.Second, "time limit of 1s", "agent on b stopped answering")
	})
}

func signalAfter(delay time.Duration, signals ...Signal) Options {
	sent := make(chan Signal, len(signals))
	time.AfterFunc(delay, func() {
		for _, signal := range signals {
			sent <- signal
		}
	})
	return Options{Signals: sent}
}

func TestASignalIsObeyedWhateverTheLaunchWaitsFor(t *testing.T) {
	term := Plain(syscall.SIGTERM)
	inBubble(t, "ranks", func(t *testing.T) {
		s := scenario{flags: noInput, options: signalAfter(time.Second, term)}
		s.run(t.Context(), t).expect(t, 143, time.Second, "interrupted by SIGTERM", "stopped 2 ranks")
	})
	inBubble(t, "a connection", func(t *testing.T) {
		s := scenario{flags: noInput, options: signalAfter(time.Second, term)}
		s.refuse = func(ctx context.Context, _ start.Route) error {
			<-ctx.Done()
			return ctx.Err()
		}
		s.run(t.Context(), t).expect(t, 143, time.Second, "interrupted by SIGTERM")
	})
	inBubble(t, "a pause", func(t *testing.T) {
		pause := Plain(syscall.SIGTSTP)
		pause.Paused = make(chan struct{})
		s := scenario{flags: noInput, options: signalAfter(time.Second, pause, Plain(syscall.SIGCONT), term)}
		s.run(t.Context(), t).expect(t, 143, time.Second, "interrupted by SIGTERM")
	})
}

func TestTheEndOfTheContextStopsTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		scenario{flags: noInput}.run(ctx, t).expect(t, 143, time.Second, "the launch was cancelled", "stopped 2 ranks")
	})
}

// lateWriter takes an hour for each write.
type lateWriter struct{ strings.Builder }

func (w *lateWriter) Write(p []byte) (int, error) {
	time.Sleep(time.Hour)
	return w.Builder.Write(p)
}

func TestASlowReaderLosesNothingUnlessThereIsATimeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := &lateWriter{}
		s := scenario{a: script{exits: true}, b: script{exits: true}, flags: noInput, options: Options{Stdout: reader}}
		s.run(t.Context(), t).expect(t, 0, 2*time.Hour)
		if reader.Len() != len("from a\nfrom b\n") {
			t.Errorf("the reader got %q", reader)
		}

		s.flags, s.options.Stdout = noInput+"--timeout 1", &lateWriter{}
		s.run(t.Context(), t).expect(t, 124, 7*time.Second, "time limit of 1s", "dropped the output")
		time.Sleep(3 * time.Hour) // for the write that was given up
	})
}

func TestQuestionsAreAnsweredWhileTheJobRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		questions, answer := make(chan Question, 1), make(chan *diagnosis.Overview, 1)
		time.AfterFunc(time.Second, func() { questions <- Question{Answer: answer} })
		s := scenario{flags: noInput + "--timeout 5", options: Options{Questions: questions}}
		s.run(t.Context(), t).expect(t, 124, 5*time.Second)

		text := (<-answer).Text
		if !strings.Contains(text, "ranks 0-1") {
			t.Errorf("the answer is %q", text)
		}
	})
}

func TestASchedulerThatHangsBetweenAttemptsDelaysNoEnding(t *testing.T) {
	// The agent on a falls silent, and the question for the nodes that are left is never answered.
	hanging := func(asked chan<- struct{}) scenario {
		withdrawn := func(ctx context.Context) []string {
			close(asked)
			<-ctx.Done()
			return nil
		}
		return scenario{a: script{silentIn: running}, flags: noInput + "--max-restarts 1", options: Options{Withdrawn: withdrawn}}
	}

	inBubble(t, "a signal", func(t *testing.T) {
		asked, signals := make(chan struct{}), make(chan Signal)
		s := hanging(asked)
		s.options.Signals = signals
		go func() {
			<-asked
			signals <- Plain(syscall.SIGTERM)
		}()
		s.run(t.Context(), t).expect(t, 143, time.Minute, "restart 1 of 1", "interrupted by SIGTERM")
	})
	inBubble(t, "the time limit", func(t *testing.T) {
		s := hanging(make(chan struct{}))
		s.flags += " --timeout 100"
		s.run(t.Context(), t).expect(t, 124, 100*time.Second, "restart 1 of 1", "time limit")
	})
}
