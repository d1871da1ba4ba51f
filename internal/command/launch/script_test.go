package launch

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAScriptsTimeStandsStillWhileItIsStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, stalls, expired := time.Now(), make(chan bool), make(chan time.Duration)
		go keepTime(t.Context(), time.Minute, stalls, func() { expired <- time.Since(began) })

		time.Sleep(10 * time.Second)
		stalls <- true
		time.Sleep(time.Hour)
		stalls <- false

		if got := <-expired; got != time.Hour+time.Minute {
			t.Errorf("got the limit after %v, want it after 1h1m", got)
		}
	})
}
