package harness

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Result is what an ended script did. A failed check does not stop the test, so that checks can be chained.
type Result struct {
	T              *testing.T
	Script         string
	Status         int
	Stdout, Stderr string
}

func (r Result) String() string {
	return fmt.Sprintf("$ %s\nstatus %d\nstdout:\n%.3000s\nstderr:\n%.3000s", r.Script, r.Status, r.Stdout, r.Stderr)
}

// Check fails the test unless ok, and then shows the script and its output beside what was wanted.
func (r Result) Check(ok bool, want string, args ...any) Result {
	r.T.Helper()
	if !ok {
		r.T.Errorf("want %s\n%v", fmt.Sprintf(want, args...), r)
	}
	return r
}

// Exits checks the status, which is -1 if a signal killed the script.
func (r Result) Exits(status int) Result {
	r.T.Helper()
	return r.Check(r.Status == status, "status %d", status)
}

// stallNotice is what tutti rightly says of a start that a busy machine has slowed down.
var stallNotice = regexp.MustCompile(`(?m)^tutti: still waiting for .* to (start|call MPI_Init; .*)\n`)

// withoutStallNotice gives what stderr would be on an idle machine.
func withoutStallNotice(stderr string) string { return stallNotice.ReplaceAllString(stderr, "") }

// Succeeds also checks that nothing was said on stderr.
func (r Result) Succeeds() Result {
	r.T.Helper()
	return r.Check(r.Status == 0 && withoutStallNotice(r.Stderr) == "", "status 0 and an empty stderr")
}

// Prints checks all of stdout.
func (r Result) Prints(text string) Result {
	r.T.Helper()
	return r.Check(r.Stdout == text, "stdout %q", text)
}

// PrintsLines ignores their order.
func (r Result) PrintsLines(lines ...string) Result {
	r.T.Helper()
	return r.Check(hasOnlyLines(r.Stdout, lines), "the lines %q", lines)
}

func hasOnlyLines(text string, lines []string) bool {
	got := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	return slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(lines)))
}

// Shows looks for a pattern in stdout, where ^ and $ match at each line.
func (r Result) Shows(pattern string) Result {
	r.T.Helper()
	return r.Check(regexp.MustCompile("(?m)"+pattern).MatchString(r.Stdout), "stdout to match %q", pattern)
}

// Says checks all of tutti's own lines on stderr, with one pattern for each.
func (r Result) Says(patterns ...string) Result {
	r.T.Helper()
	return r.Check(ownLinesMatch(r.Stderr, patterns), "tutti to say %q", patterns)
}

func ownLinesMatch(stderr string, patterns []string) bool {
	own := regexp.MustCompile(`(?m)^tutti: (.*)$`).FindAllStringSubmatch(withoutStallNotice(stderr), -1)
	return slices.EqualFunc(own, patterns, func(line []string, pattern string) bool {
		return regexp.MustCompile(pattern).MatchString(line[1])
	})
}

// Mentions looks for a pattern in stderr, where ^ and $ match at each line.
func (r Result) Mentions(pattern string) Result {
	r.T.Helper()
	return r.Check(regexp.MustCompile("(?m)"+pattern).MatchString(r.Stderr), "stderr to match %q", pattern)
}

// EachRank formats one line for each of n ranks.
func EachRank(n int, format string, args ...any) []string {
	lines := make([]string, n)
	for rank := range lines {
		lines[rank] = fmt.Sprintf(format, append([]any{rank}, args...)...)
	}
	return lines
}

// Number fails the test if the text is not a whole number.
func Number(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(text))
	Must(t, err)
	return n
}

// ReportsCrash checks for a short verdict that names a file with a dump, and removes that.
func (r Result) ReportsCrash(who string, fileOf func(path string) string) {
	r.T.Helper()
	r.Exits(125).Check(strings.Count(r.Stderr, "\n") <= 8, "at most 8 lines")
	named := regexp.MustCompile(`(?m)^tutti: .*` + who + ` crashed.*; the dump is in (\S+)$`).
		FindStringSubmatch(r.Stderr)
	r.Check(named != nil, "%s to be said to have crashed", who)
	if named == nil {
		return
	}

	dump, _ := os.ReadFile(fileOf(named[1]))
	r.Check(strings.Contains(string(dump), "goroutine "), "a dump in %s", named[1])
	_ = os.Remove(fileOf(named[1]))
}
