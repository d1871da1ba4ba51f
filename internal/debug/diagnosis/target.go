package diagnosis

import (
	"regexp"
	"strconv"
	"sync"
)

// Meaning says what kind of number an id is. It is also the prefix with which the user says so.
type Meaning string

// A bare id may be of either kind.
const (
	PIDOrBatchJob Meaning = ""
	OnlyPID       Meaning = "pid:"
	OnlyBatchJob  Meaning = "job:"
)

// Target is what the user has named: a launch or a pool, or one job of a pool.
type Target struct {
	Means Meaning
	// ID is a pid or a batch job, or "" for all.
	ID string
	// Number is the N of ID.N, or 0.
	Number int
}

var targetForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(pid:|job:)?(\d+(?:[_+]\d+)?)(?:\.([1-9]\d{0,8}))?$`)
})

// ParseTarget reads ID or ID.N, with an optional prefix.
func ParseTarget(word string) (t Target, valid bool) {
	parts := targetForm().FindStringSubmatch(word)
	if parts == nil {
		return Target{}, false
	}

	number, _ := strconv.Atoi(parts[3])
	return Target{Means: Meaning(parts[1]), ID: parts[2], Number: number}, true
}

// String gives it as it is typed.
func (t Target) String() string {
	text := string(t.Means) + t.ID
	if t.Number > 0 {
		text += "." + strconv.Itoa(t.Number)
	}
	return text
}

// As returns the target with its id taken as of one kind.
func (t Target) As(meaning Meaning) Target {
	t.Means = meaning
	return t
}

// IsPIDOf reports whether it names a process by its pid.
func (t Target) IsPIDOf(o Origin) bool {
	return t.Means != OnlyBatchJob && t.ID == strconv.Itoa(o.PID)
}

// IsBatchJobOf reports whether it names the batch job in which a process runs.
func (t Target) IsBatchJobOf(o Origin) bool {
	return t.Means != OnlyPID && o.Job != "" && t.ID == o.Job
}

// JobID is what the user calls one job of a pool.
func JobID(poolPID, number int) string {
	return Target{ID: strconv.Itoa(poolPID), Number: number}.String()
}
