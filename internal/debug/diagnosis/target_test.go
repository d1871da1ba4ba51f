package diagnosis

import (
	"testing"

	"pgregory.net/rapid"
)

func TestATargetReadsBackAsItIsTyped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := Target{
			Means:  rapid.SampledFrom([]Meaning{PIDOrBatchJob, OnlyPID, OnlyBatchJob}).Draw(t, "meaning"),
			ID:     rapid.StringMatching(`[0-9]{1,9}([_+][0-9]{1,3})?`).Draw(t, "id"),
			Number: rapid.IntRange(0, 999_999_999).Draw(t, "number"),
		}
		got, valid := ParseTarget(want.String())
		if !valid || got != want {
			t.Fatalf("%v: got %+v and %v", want, got, valid)
		}
	})
}

// A slip such as 7.0 must never stand for the whole pool.
func TestWhatIsNoTarget(t *testing.T) {
	for _, word := range []string{"", "7.", "7.0", ".3", "7.3.1", "-1", "7.-1", "7 ", "7\n", "job:", "7.9999999999"} {
		got, valid := ParseTarget(word)
		if valid {
			t.Errorf("%q: got %+v", word, got)
		}
	}
}

func FuzzTarget(f *testing.F) {
	f.Add("job:17_3.12")
	f.Fuzz(func(t *testing.T, word string) {
		got, valid := ParseTarget(word)
		if valid && got.String() != word {
			t.Fatalf("%q: got %v", word, got)
		}
	})
}

func TestAQuestionConcernsOnlyWhatItNames(t *testing.T) {
	launch := Origin{PID: 40, Job: "17", PoolPID: 30, Number: 2}
	for word, want := range map[string]bool{
		"40": true, "pid:40": true, "job:40": false, "17": true, "job:17": true, "pid:17": false, "30": false,
		"17.2": true, "17.3": false,
	} {
		target, _ := ParseTarget(word)
		got := Question{Target: target}.Concerns(launch)
		if got != want {
			t.Errorf("%s: got %v", word, got)
		}
	}

	if (Question{Answered: []int{30}}).Concerns(launch) {
		t.Error("a launch answers after its pool has")
	}
}
