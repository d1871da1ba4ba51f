package kubernetes

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/starttest"
)

const limit = 10 * time.Minute

// pods are hosts whose logins fail for a while.
type pods struct {
	start.Method
	tries   int
	notices []string
}

func podsThatFail(lasting time.Duration, err error) *pods {
	p, end := &pods{}, time.Now().Add(lasting)
	usual := starttest.Method{
		Serve: func(start.Route, io.ReadWriteCloser) string { return "" },
		Refuse: func(context.Context, start.Route) error {
			p.tries++
			if time.Now().Before(end) {
				return err
			}
			return nil
		},
	}
	config := start.Config{
		Remote: job.Remote{JoinTimeout: limit},
		Notify: func(line string) { p.notices = append(p.notices, line) },
	}
	p.Method = Scheduler{}.Method(&sched.Cluster{Method: job.SSH}, usual, config)
	return p
}

func (p *pods) connect(ctx context.Context) (took time.Duration, err error) {
	began := time.Now()
	_, err = p.Connect(ctx, start.Route{Host: "w0"})
	return time.Since(began), err
}

func unknown() error { return start.Absent{Failure: start.Failure("w0", "cannot reach w0: unknown")} }

func TestAPodIsReachedSoonAfterItComesAndTheWaitIsToldOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := podsThatFail(5*time.Minute, unknown())
		took, err := p.connect(t.Context())
		if err != nil || took > 5*time.Minute+4*time.Second || p.tries > 200 {
			t.Errorf("got %v after %v and %d tries, want a connection within 4 s of the pod's start", err, took, p.tries)
		}

		want := []string{"waiting up to 10m0s for pods to start (--join-timeout); cannot reach w0: unknown"}
		if !slices.Equal(p.notices, want) || p.Traits().Patience != limit {
			t.Errorf("got %q and a patience of %v, want %q and %v", p.notices, p.Traits().Patience, want, limit)
		}
	})
}

func TestAPodThatNeverComesIsGivenUpAtTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		took, err := podsThatFail(time.Hour, unknown()).connect(t.Context())
		failure := job.AsFailure(err)
		if took != limit || failure.Host != "w0" || !strings.HasPrefix(failure.Advice, "tried for 10m0s (--join-timeout)") {
			t.Errorf("got %+v after %v, want w0's failure and the limit, after %v", failure, took, limit)
		}
	})
}

func TestALoginThatIsDeniedIsNotTriedAgain(t *testing.T) {
	p := podsThatFail(time.Hour, start.Failure("w0", "cannot reach w0: Permission denied"))
	_, err := p.connect(t.Context())
	if err == nil || p.tries != 1 || len(p.notices) > 0 {
		t.Errorf("got %v after %d tries and the notices %q, want the first failure alone", err, p.tries, p.notices)
	}
}

func TestTheWaitEndsWithTheLaunch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		took, err := podsThatFail(time.Hour, unknown()).connect(ctx)
		if err == nil || took != time.Minute {
			t.Errorf("got %v after %v, want a failure after a minute", err, took)
		}
	})
}
