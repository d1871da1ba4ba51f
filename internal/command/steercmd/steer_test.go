package steercmd

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/status"
	"tutti/internal/job"
)

func TestAnErrandHasOneProcessOrNone(t *testing.T) {
	pool := status.Process{Kind: diagnosis.OfPool, Origin: diagnosis.Origin{PID: 30, Job: "17"}}
	launch := status.Process{Kind: diagnosis.OfLaunch, Origin: diagnosis.Origin{PID: 40, Job: "17"}}
	namesake := status.Process{Kind: diagnosis.OfLaunch, Origin: diagnosis.Origin{PID: 17}}
	for _, c := range []struct {
		line  string
		found []status.Process
		want  string
	}{
		{"cancel 17", []status.Process{launch}, "launch 40"},
		{"cancel 17.2", []status.Process{launch, pool}, "pool 30"},
		{"drain 17", []status.Process{launch, pool}, "pool 30"},
		{"cancel 17", []status.Process{launch, pool}, "17 stands for 2 processes, among them launch 40, pool 30"},
		{"drain 40", []status.Process{launch}, "40 is a launch, and not a pool"},
		{"drain 17", []status.Process{namesake, pool}, "17 is both the pid"},
	} {
		action, word, _ := strings.Cut(c.line, " ")
		target, _ := diagnosis.ParseTarget(word)
		chosen, err := errand{Action: status.Action(action), Target: target}.choose(c.found)

		got := chosen.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.line, got, c.want)
		}
	}
}

func TestCancelWaitsForTheEndButNotForEver(t *testing.T) {
	var looks atomic.Int32
	obey := func(_ context.Context, order status.Order) status.Receipt {
		return status.Receipt{Ended: order == status.Order{Action: status.Watch, Number: 1} && looks.Add(1) == 3}
	}
	defer status.Serve(status.Service{Kind: diagnosis.OfPool, Origin: diagnosis.Origin{PID: os.Getpid()}, Obey: obey})()
	target := diagnosis.Target{Means: diagnosis.OnlyPID, ID: fmt.Sprint(os.Getpid()), Number: 1}
	found, err := find(target)
	if err != nil || len(found) != 1 {
		t.Fatalf("got %v and %v", found, err)
	}

	err = errand{Action: status.Cancel, Target: target}.run(found[0])
	if err != nil || looks.Load() != 3 {
		t.Errorf("got %v after %d looks", err, looks.Load())
	}
	for _, number := range []int{0, 2} {
		failure := job.AsFailure(awaitEnd(found[0], number, 20*time.Millisecond))
		if failure == nil || failure.Status != job.StatusTimeLimit {
			t.Errorf("job %d: got %+v", number, failure)
		}
	}
}
