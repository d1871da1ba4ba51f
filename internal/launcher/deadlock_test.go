package launcher

import (
	"testing"
	"time"

	"tutti/internal/job"
)

func TestANoticeStandsOnlyWhileItsRankMayHoldUpTheOthers(t *testing.T) {
	for name, c := range map[string]struct {
		steps  []job.EventKind
		stands bool
	}{
		"it is still there":          {nil, true},
		"it finalizes and exits":     {[]job.EventKind{job.Finalized, job.Exited}, true},
		"it dies":                    {[]job.EventKind{job.Exited}, false},
		"it goes on to another":      {[]job.EventKind{job.Finalized, job.Joined}, false},
		"its next program then dies": {[]job.EventKind{job.Finalized, job.Joined, job.Leaving, job.Exited}, false},
	} {
		var d deadlock
		d.follow(time.Now(), job.Event{Kind: job.Leaving, Code: 1})
		for _, kind := range c.steps {
			d.follow(time.Now(), job.Event{Kind: kind})
		}

		if stands := d.leaver != nil; stands != c.stands {
			t.Errorf("%s: got that the notice stands: %v, want %v", name, stands, c.stands)
		}
	}
}
