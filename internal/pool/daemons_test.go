package pool

import (
	"errors"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher/fleet"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/starttest"
	"tutti/internal/tree/wire"
)

func TestAPoolThatLosesANodeAsItStartsNeverBegins(t *testing.T) {
	options := Options{Cluster: sched.OfRoutes([]start.Route{{Host: "n1"}}, job.SSH), Method: starttest.Method{}}
	p := &Pool{options: options, ready: make(chan error, 1)}
	p.fleet = fleet.New(fleet.Config{Method: options.Method, Cluster: options.Cluster, Owner: owner{p}})
	defer p.fleet.Close()

	lost := job.Errorf("lost n1")
	owner{p}.Fault(time.Now(), &wire.Fault{Lost: []int{0}, Failure: lost})
	owner{p}.NodeReady(time.Now()) // as when the last of the others answers
	if err := <-p.ready; !errors.Is(err, lost) || p.scheduler != nil {
		t.Errorf("got %v, and the scheduler %v", err, p.scheduler)
	}
}
