package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

// recorder stands in for a test, and notes how it was ended.
type recorder struct {
	testing.TB
	ending string
}

func (r *recorder) Fatalf(format string, args ...any) { r.end("failed: "+format, args...) }
func (r *recorder) Skipf(format string, args ...any)  { r.end("skipped: "+format, args...) }

func (r *recorder) end(format string, args ...any) {
	r.ending = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func endingOf(t *testing.T, test func(testing.TB)) string {
	r := &recorder{TB: t}
	var running sync.WaitGroup
	running.Go(func() { test(r) })
	running.Wait()
	return r.ending
}

func create(t *testing.T, path string) {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(path, nil, 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestWhatIsMissingSkipsATestButFailsItInCI(t *testing.T) {
	list := filepath.Join(t.TempDir(), "skipped")
	create(t, list)
	t.Setenv("TEST_SKIPPED", list)

	for ci, want := range map[string]string{"": "skipped: needs a harp", "true": "failed: this test needs a harp"} {
		t.Setenv("CI", ci)
		got := endingOf(t, func(t testing.TB) {
			Need(t, true, "a flute")
			Need(t, false, "a harp")
		})
		if got != want {
			t.Errorf("with CI=%s, got %q", ci, got)
		}
	}

	noted, err := os.ReadFile(list)
	if err != nil || string(noted) != "a harp\n" {
		t.Errorf("the list holds %q, %v", noted, err)
	}
}
