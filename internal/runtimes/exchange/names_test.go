package exchange

import (
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
)

var began = time.Unix(1000, 0)

func requestOf(operation Operation, from job.Proc, keys ...string) Request {
	request := Request{Operation: operation, From: from}
	for _, key := range keys {
		request.Names = append(request.Names, Name{Key: key, Value: "v"})
	}
	return request
}

func lookUpFor(wait time.Duration, from job.Proc, keys ...string) Request {
	request := requestOf(Lookup, from, keys...)
	request.Wait = wait
	return request
}

// published returns those of some keys that can be looked up.
func published(names *Names[int], keys ...string) (found []string) {
	for _, key := range keys {
		replies := names.Handle(began, 0, requestOf(Lookup, job.Proc{}, key))
		if replies[0].Outcome == Done {
			found = append(found, key)
		}
	}
	return found
}

func TestAnEndedJobLosesItsNamesAndItsLookUps(t *testing.T) {
	var names Names[int]
	stays, ends := job.Proc{Job: 1}, job.Proc{Job: 2}
	names.Handle(began, 1, requestOf(Publish, stays, "a"))
	size := names.size
	names.Handle(began, 2, requestOf(Publish, ends, "b", "c"))
	names.Handle(began, 3, lookUpFor(time.Hour, stays, "x"))
	names.Handle(began, 4, lookUpFor(time.Minute, ends, "x"))
	equal(t, "deadline", names.Deadline(), began.Add(time.Minute))

	names.Forget(2)
	equal(t, "names", published(&names, "a", "b", "c"), []string{"a"})
	equal(t, "size", names.size, size)
	equal(t, "expired", names.Expire(began.Add(time.Hour)), outcome(3, TimedOut))
}

func TestUnpublishingNoNameWithdrawsAllOfOneRank(t *testing.T) {
	var names Names[int]
	one, other := job.Proc{Job: 1}, job.Proc{Job: 1, Rank: 1}
	names.Handle(began, 1, requestOf(Publish, one, "a", "b"))
	names.Handle(began, 2, requestOf(Publish, other, "c"))

	equal(t, "reply", names.Handle(began, 3, requestOf(Unpublish, one)), outcome(3, Done))
	equal(t, "names", published(&names, "a", "b", "c"), []string{"c"})
}

func TestADuplicatePublishesNoneOfItsNames(t *testing.T) {
	var names Names[int]
	names.Handle(began, 1, requestOf(Publish, job.Proc{}, "b"))

	equal(t, "reply", names.Handle(began, 2, requestOf(Publish, job.Proc{}, "a", "b")), outcome(2, Duplicate))
	equal(t, "reply", names.Handle(began, 3, requestOf(Publish, job.Proc{}, "a", "a")), outcome(3, Duplicate))
	equal(t, "names", published(&names, "a", "b"), []string{"b"})
}

func TestALookUpWaitsForAllItsNamesAndLearnsTheirOwners(t *testing.T) {
	var names Names[int]
	one, two := job.Proc{Job: 1}, job.Proc{Job: 2}
	names.Handle(began, 1, lookUpFor(time.Hour, one, "a", "b"))
	equal(t, "after a", names.Handle(began, 2, requestOf(Publish, one, "a")), outcome(2, Done))

	found := []Name{{Key: "a", Value: "v", Owner: one}, {Key: "b", Value: "v", Owner: two}}
	want := []Reply[int]{{Ticket: 3}, {Ticket: 1, Answer: Answer{Names: found}}}
	equal(t, "after b", names.Handle(began, 3, requestOf(Publish, two, "b")), want)
	equal(t, "deadline", names.Deadline(), time.Time{})
}

func TestPublishedBytesAreBounded(t *testing.T) {
	var names Names[int]
	value := strings.Repeat("v", 1<<20)
	publish := func(i int) Outcome {
		request := Request{Operation: Publish, Names: []Name{{Key: string(rune(i)), Value: value}}}
		return names.Handle(began, i, request)[0].Outcome
	}
	for i := range 255 {
		equal(t, "within the bound", publish(i), Done)
	}
	equal(t, "beyond it", publish(255), Failed)

	names.Handle(began, 0, requestOf(Unpublish, job.Proc{}, "a"))
	equal(t, "after a withdrawal", publish(255), Done)
}

func TestWaitingLookUpsAreBounded(t *testing.T) {
	var names Names[int]
	request := lookUpFor(time.Hour, job.Proc{}, "a")
	for i := range maxWaiting {
		names.Handle(began, i, request)
	}

	equal(t, "reply", names.Handle(began, -1, request), outcome(-1, Failed))
	equal(t, "waiting", len(names.Expire(began.Add(time.Hour))), maxWaiting)
}

func TestALookUpIsAbandonedWithItsPublisher(t *testing.T) {
	var names Names[string]
	for _, key := range []string{"dead", "alive"} {
		names.Handle(time.Time{}, key, Request{Operation: Lookup, Names: []Name{{Key: key}}, Wait: time.Hour})
	}

	replies := names.Abandon(func(key string) bool { return key == "dead" })
	if len(replies) != 1 || replies[0].Ticket != "dead" || replies[0].Outcome != NotFound || names.Deadline().IsZero() {
		t.Errorf("got %+v", replies)
	}
}
