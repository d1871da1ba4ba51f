package exchange

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"tutti/internal/job"
)

func TestEachLookUpEndsOnceAndLeavesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var names Names[int]
		now, due := time.Unix(1, 0), map[int]time.Time{}
		settle := func(replies []Reply[int]) {
			for _, reply := range replies {
				until, open := due[reply.Ticket]
				if !open || reply.Outcome == TimedOut && now.Before(until) {
					t.Fatalf("at %v, got %+v with %v open", now, reply, due)
				}
				delete(due, reply.Ticket)
			}
		}

		key := rapid.Map(rapid.SampledFrom([]string{"a", "b", "c"}), func(key string) Name { return Name{Key: key} })
		for ticket := range rapid.IntRange(1, 40).Draw(t, "requests") {
			request := Request{
				Operation: rapid.SampledFrom([]Operation{Lookup, Publish, Unpublish}).Draw(t, "operation"),
				Names:     rapid.SliceOfN(key, 1, 2).Draw(t, "names"), Once: rapid.Bool().Draw(t, "once"),
				Wait: time.Duration(rapid.IntRange(1, 9).Draw(t, "wait")), From: job.Proc{Job: job.First},
			}
			due[ticket] = now.Add(request.Wait)
			settle(names.Handle(now, ticket, request))

			now = now.Add(1)
			settle(names.Expire(now))
			for ticket, until := range due {
				if !until.After(now) || until.Before(names.Deadline()) {
					t.Fatalf("at %v, %d is due at %v, and the deadline is %v", now, ticket, until, names.Deadline())
				}
			}
		}

		names.Forget(job.First)
		left := len(names.entries) + len(names.byOwner) + names.size
		left += len(names.waiting.byName) + len(names.waiting.byJob) + len(names.waiting.soonest)
		if left > 0 {
			t.Fatalf("%+v is left", names)
		}
	})
}
