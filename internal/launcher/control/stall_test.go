package control

import (
	"testing"
	"time"
)

func TestAScriptsTimeStandsStillWhileItIsStalled(t *testing.T) {
	began := time.Unix(1000, 0)
	c := New(began, Config{Hosts: []string{"n1"}, Timeout: time.Minute})

	c.Stalled(began.Add(10*time.Second), true)
	c.Tick(began.Add(time.Hour))
	c.Stalled(began.Add(time.Hour), false)

	if got := c.Deadline().Sub(began); c.Ending() || got != time.Hour+50*time.Second {
		t.Errorf("got the limit after %v, and ending %v; want it after 1h0m50s", got, c.Ending())
	}
}
