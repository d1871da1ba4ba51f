package testenv

import "runtime"

// Allocated returns the bytes that some work asks for in all. Unlike its time, that is the same on a busy machine.
// No other test of the package may run beside it.
func Allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}
