// Package threads makes the process's threads fit under low limits on its stack and its address space.
//
// Go starts its threads through the C library, which gives each a stack as large as ulimit -s, and an arena for malloc
// that takes 64 MiB of ulimit -v. Both can be changed for later threads, but four to six have started before main.
package threads

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"tutti/internal/sys/reexec"
)

const (
	// stackSize is what each new thread gets, whatever ulimit -s says.
	stackSize = 4 << 20
	// leastStack is the smallest stack on which a C library may be called. libpmix overflows one of 128 KiB.
	leastStack = 1 << 20
	// ampleAddressSpace is the least ulimit -v under which the arenas of the first threads do not matter.
	ampleAddressSpace = 4 << 30
)

const (
	// arenasVariable is read by the C library when a process starts.
	arenasVariable = "MALLOC_ARENA_MAX"
	// savedVariable marks a process that has executed itself again, and holds the user's value of arenasVariable.
	savedVariable = "TUTTI_SAVED_ARENA_MAX"
)

// FitToLimits must come first in main, on the main thread, since it may execute the program again.
func FitToLimits() {
	saved, again := os.LookupEnv(savedVariable)
	if again {
		undoExecution(saved)
	} else if isBelow(unix.RLIMIT_AS, ampleAddressSpace) {
		executeWithOneArena()
	}

	stopAddingArenas()
	setStackSize()
	if isBelow(unix.RLIMIT_STACK, leastStack) {
		replaceThreads()
	}
}

func isBelow(resource int, enough uint64) bool {
	var limit unix.Rlimit
	err := unix.Getrlimit(resource, &limit)
	return err == nil && limit.Cur < enough
}

// executeWithOneArena starts this program over, because nothing else frees an arena. If that fails, the process goes
// on as it is.
func executeWithOneArena() {
	saved := os.Getenv(arenasVariable)
	_ = os.Setenv(savedVariable, saved)
	_ = os.Setenv(arenasVariable, "1")

	_ = syscall.Exec(reexec.OwnPath, os.Args, os.Environ())
	undoExecution(saved)
}

// undoExecution restores the user's environment, which the ranks inherit, and the name that ps shows.
func undoExecution(saved string) {
	_ = os.Unsetenv(savedVariable)
	if saved == "" {
		_ = os.Unsetenv(arenasVariable)
	} else {
		_ = os.Setenv(arenasVariable, saved)
	}

	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0)
}

func stopAddingArenas() {
	const arenaMax = -8 // M_ARENA_MAX
	var mallopt func(parameter, value int32) int32
	purego.RegisterLibFunc(&mallopt, purego.RTLD_DEFAULT, "mallopt")
	mallopt(arenaMax, 1)
}

func setStackSize() {
	var initialize, makeDefault func(attributes unsafe.Pointer) int32
	var setSize func(attributes unsafe.Pointer, size uintptr) int32
	purego.RegisterLibFunc(&initialize, purego.RTLD_DEFAULT, "pthread_attr_init")
	purego.RegisterLibFunc(&setSize, purego.RTLD_DEFAULT, "pthread_attr_setstacksize")
	purego.RegisterLibFunc(&makeDefault, purego.RTLD_DEFAULT, "pthread_setattr_default_np")

	attributes := unsafe.Pointer(new([8]uint64)) // A pthread_attr_t has at most 64 bytes.
	initialize(attributes)
	setSize(attributes, stackSize)
	makeDefault(attributes)
}

// replaceThreads ends every thread that could run a goroutine, but the caller's. A goroutine that returns while it is
// locked to a thread ends that thread, and the runtime uses all its idle threads before it starts another.
func replaceThreads() {
	processors := runtime.GOMAXPROCS(1) // With one processor, all the other threads are idle.
	defer runtime.GOMAXPROCS(processors)

	count, _ := runtime.ThreadCreateProfile(nil)
	var locked, returned sync.WaitGroup
	locked.Add(count)
	for range count {
		returned.Go(func() {
			runtime.LockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	returned.Wait()
}
