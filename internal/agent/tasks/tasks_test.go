package tasks

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"reflect"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newStep returns one that no other process knows.
func newStep(tasks ...int) Step { return Step{ID: rand.Text(), Daemon: "stepd", Tasks: tasks} }

func TestAnAgentLearnsItsStepFromItsVariables(t *testing.T) {
	want := newStep(0, 1, 2, 7)
	got, err := StepIn(want.Variables())
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// player is a task's own side. orders is closed with its link.
type player struct {
	*wire.Link
	pmi    *os.File
	orders chan *wire.Message
}

func join(t *testing.T, step Step, task int) player {
	conn, pmi, err := Join(t.Context(), step, time.Minute)
	must(t, err)
	p := player{wire.New(conn, link.Options{Window: 1}), pmi, make(chan *wire.Message, 8)}
	p.Start(wire.Handler{
		Message: func(m *wire.Message) { p.orders <- m },
		Chunk:   func(link.Chunk) {},
		Closed:  func(error) { close(p.orders) },
	})
	t.Cleanup(func() {
		p.Close()
		_ = pmi.Close()
	})

	p.Send(&wire.Message{Join: &wire.Join{Task: task}})
	return p
}

func gathering(t *testing.T, step Step) <-chan Tasks {
	result := make(chan Tasks, 1)
	go func() {
		tasks, err := Gather(step, "n1", time.Minute, nil, nil)
		if err != nil {
			t.Error(err)
		}
		result <- tasks
	}()
	return result
}

func onlyTask(t *testing.T) (player, *Task) {
	step := newStep(0)
	gathered := gathering(t, step)
	p := join(t, step, 0)
	return p, (<-gathered)[0]
}

func TestOnlyListedTasksJoinAndEachBringsItsSocket(t *testing.T) {
	step := newStep(4, 6)
	gathered := gathering(t, step)
	_, admitted := <-join(t, step, 5).orders
	if admitted {
		t.Error("task 5 was not turned away")
	}

	players := map[int]player{6: join(t, step, 6), 4: join(t, step, 4)}
	tasks := <-gathered
	if len(tasks) != 2 {
		t.Fatalf("got %v", tasks)
	}
	for id, p := range players {
		_, _ = p.pmi.Write([]byte{byte(id)})
		if !hasPeer(tasks[id].PMI) {
			t.Errorf("task %d seems to have let go of its socket", id)
		}

		_ = p.pmi.Close()
		got, _ := io.ReadAll(tasks[id].PMI)
		if len(got) != 1 || int(got[0]) != id || hasPeer(tasks[id].PMI) {
			t.Errorf("from task %d came %v", id, got)
		}
	}
}

func TestATaskStandsForItsRank(t *testing.T) {
	p, task := onlyTask(t)
	p.Send(&wire.Message{Events: []job.Event{{Kind: job.Started, PID: 42}}})
	pid, err := task.Run(wire.Run{Path: "/app"})
	order := <-p.orders
	if pid != 42 || err != nil || order.Run.Path != "/app" {
		t.Errorf("got %d, %v for %+v", pid, err, order.Run)
	}

	task.Signal(syscall.SIGUSR1)
	order = <-p.orders
	p.Send(&wire.Message{Events: []job.Event{{Kind: job.Exited, Code: 3 << 8}}})
	status := task.Wait(nil)
	if order.Signal.Signal != syscall.SIGUSR1 || status.ExitStatus() != 3 {
		t.Errorf("after %+v it %s", order.Signal, job.Fate(status))
	}

	var dismissing sync.WaitGroup
	dismissing.Go(func() { Tasks{0: task}.Dismiss(true, true) })
	order = <-p.orders
	p.Close()
	dismissing.Wait()
	if order == nil || order.Shutdown == nil || !order.Shutdown.Failed {
		t.Errorf("its last order was %+v", order)
	}
}

func TestATaskThatFailsOrVanishesSaysSo(t *testing.T) {
	p, task := onlyTask(t)
	p.Send(&wire.Message{Fault: &wire.Fault{Failure: job.Errorf("no such program")}})
	_, err := task.Run(wire.Run{})
	if err == nil || err.Error() != "no such program" {
		t.Errorf("got %v", err)
	}

	p.Close()
	_, err = task.Run(wire.Run{})
	if err == nil || err.Error() != "a task was killed before it could start its rank" {
		t.Errorf("got %v", err)
	}
	status := task.Wait(nil)
	if status.Signal() != syscall.SIGKILL {
		t.Errorf("it %s", job.Fate(status))
	}
}

func TestMissingTasksAreNamed(t *testing.T) {
	_, err := Gather(newStep(0, 1, 2, 5), "n1", time.Millisecond, nil, nil)
	got := job.AsFailure(err)
	want := job.Failure{
		Cause: job.CauseNoJoin, Status: job.StatusTutti, Host: "n1",
		Message: "task 0-2,5 on n1 did not start tutti within 1ms (--node-timeout)",
	}
	if got == nil || *got != want {
		t.Errorf("got %#v", got)
	}
}

func TestATaskWaitsLongerForAnAgentThatIsOnItsWay(t *testing.T) {
	unannounced, announced := newStep(0), newStep(0)
	announcement, err := AnnounceFirstTask(announced)
	must(t, err)
	defer announcement.Close()

	synctest.Test(t, func(t *testing.T) {
		for want, step := range map[time.Duration]Step{time.Second: unannounced, 3 * time.Second: announced} {
			began := time.Now()
			_, _, err := Join(t.Context(), step, time.Second)
			if !errors.Is(err, ErrNoAgent) || time.Since(began).Truncate(time.Second) != want {
				t.Errorf("got %v after %v, want %v", err, time.Since(began), want)
			}
		}
	})
}

func TestTheWaitForAnAgentEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(io.ErrClosedPipe)

	_, _, err := Join(ctx, newStep(0), time.Minute)
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestATaskWithAllTheCPUsIsNotBound(t *testing.T) {
	one, both := topo.SetOf(1), topo.SetOf(0, 1)
	got := Tasks{7: {Join: wire.Join{CPUs: both}}, 3: {Join: wire.Join{CPUs: one}}}.Seats()
	if !reflect.DeepEqual(got, []job.Seat{{Rank: 3, CPUs: one, Bound: true}, {Rank: 7, CPUs: both}}) {
		t.Errorf("got %+v", got)
	}
}
