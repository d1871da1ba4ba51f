package threads

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
)

func init() { runtime.LockOSThread() }

// TestMain also plays a process that starts under a limit, and prints what it was asked about.
func TestMain(m *testing.M) {
	question := os.Getenv("TEST_QUESTION")
	if question == "" {
		os.Exit(m.Run())
	}

	FitToLimits()
	switch question {
	case "stack":
		fmt.Print(slices.Min(stacksOfThreads(24)))
	case "process":
		stacksOfThreads(24)
		name, _ := os.ReadFile("/proc/self/comm")
		arenas, isSet := os.LookupEnv(arenasVariable)
		_, isMarked := os.LookupEnv(savedVariable)
		fmt.Printf("%s %q %v %v", strings.TrimSpace(string(name)), arenas, isSet, isMarked)
	}
}

// stacksOfThreads occupies that many threads at once, and returns the size of each one's stack.
func stacksOfThreads(count int) []uintptr {
	var self func() uintptr
	var describe func(thread uintptr, attributes unsafe.Pointer) int32
	var sizeIn func(attributes unsafe.Pointer, size *uintptr) int32
	purego.RegisterLibFunc(&self, purego.RTLD_DEFAULT, "pthread_self")
	purego.RegisterLibFunc(&describe, purego.RTLD_DEFAULT, "pthread_getattr_np")
	purego.RegisterLibFunc(&sizeIn, purego.RTLD_DEFAULT, "pthread_attr_getstacksize")

	sizes := make([]uintptr, count)
	var measured, returned sync.WaitGroup
	measured.Add(count)
	for i := range count {
		returned.Go(func() {
			runtime.LockOSThread()
			attributes := unsafe.Pointer(new([8]uint64))
			describe(self(), attributes)
			sizeIn(attributes, &sizes[i])
			measured.Done()
			measured.Wait()
		})
	}
	returned.Wait()
	return sizes
}

func ask(t *testing.T, limit, question string, variables ...string) string {
	t.Helper()
	cmd := exec.Command("sh", "-c", "ulimit "+limit+`; exec "$0"`, os.Args[0])
	cmd.Env = append([]string{"TEST_QUESTION=" + question, "GOCOVERDIR=" + t.TempDir()}, variables...)
	answer, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("under ulimit %s: got %v and %.300q, want a success", limit, err, answer)
	}
	return string(answer)
}

func TestNoThreadKeepsASmallStack(t *testing.T) {
	got := ask(t, "-s 128", "stack")
	if got != fmt.Sprint(stackSize) {
		t.Errorf("the smallest stack has %s bytes, want %d", got, stackSize)
	}
}
