package tasks

import (
	"strings"
	"testing"
	"time"
)

// stalls are the points at which a task can stop on its way in.
var stalls = map[string]func(*testing.T, Step){
	"before its socket": func(t *testing.T, step Step) {
		conn, err := awaitAgent(t.Context(), step, time.Minute)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
	},
	"before its first message": func(t *testing.T, step Step) {
		conn, pmi, err := Join(t.Context(), step, time.Minute)
		must(t, err)
		t.Cleanup(func() {
			_ = conn.Close()
			_ = pmi.Close()
		})
	},
}

func TestAStalledTaskHoldsUpNoOther(t *testing.T) {
	for name, stall := range stalls {
		t.Run(name, func(t *testing.T) {
			step := newStep(0)
			gathered := gathering(t, step)
			stall(t, step)
			join(t, step, 0)

			if tasks := <-gathered; tasks[0] == nil {
				t.Errorf("got %v, want task 0", tasks)
			}
		})
	}
}

func TestTheWaitForAStalledTaskEndsAtTheLimitOrAtAStop(t *testing.T) {
	for name, limit := range map[string]time.Duration{"limit": 2 * time.Second, "stop": time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			step, stopping, ended := newStep(0), make(chan struct{}), make(chan error, 1)
			go func() {
				_, err := Gather(step, "n1", limit, stopping, nil)
				ended <- err
			}()
			for _, stall := range stalls {
				stall(t, step)
			}
			if name == "stop" {
				close(stopping)
			}

			err := <-ended
			if err == nil || !strings.HasPrefix(err.Error(), "task 0 on n1 did not start tutti") {
				t.Errorf("got %v, want task 0 named as missing", err)
			}
		})
	}
}
