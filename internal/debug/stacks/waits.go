package stacks

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

const (
	// maxWatched bounds the outer end of a stack that is kept for each rank.
	maxWatched = 2 << 20
	// lookInterval is the least time between two looks at a stack.
	lookInterval = 10 * time.Millisecond
	// leastWakeUpRate, for each second, tells a library that sleeps between polls from a program that sleeps.
	leastWakeUpRate = 200
	wordSize        = 8
)

// servesMPI tells the libraries in which a waiting MPI call spends its time.
var servesMPI = job.Names("libmpi*", "libopen-pal*", "libopen_mpi*", "mca_*", "libuc*", "libfabric*", "libpsm*")

var isCLibrary = job.Names("libc.so*", "libc-*", "libpthread*")

// Waiting reports, for the programs that some ranks run, whether the main thread spends all of some time in one MPI
// call, and reads and writes nothing. It stops nobody. In any doubt it says no.
//
// A waiting call polls. So the stack keeps changing, with return addresses into the library, and does so only below a
// return address into libmpi that stays. Where it sleeps between polls, it is seen to wake often and to sleep in a
// call from the library.
func Waiting(ranks []int, duration time.Duration) []bool {
	watches := make([]stackWatch, len(ranks))
	for i, rank := range ranks {
		watches[i] = newStackWatch(program(rank))
	}

	for end := time.Now().Add(duration); len(ranks) > 0 && time.Now().Before(end); {
		began := time.Now()
		for i := range watches {
			watches[i].look()
		}
		time.Sleep(max(lookInterval, time.Since(began)))
	}

	waiting := make([]bool, len(ranks))
	for i, w := range watches {
		dozed := w.slept && float64(wakeUps(w.pid)-w.wakeUps) >= leastWakeUpRate*duration.Seconds()
		waiting[i] = (w.polled || dozed) && w.keptACall() && transfers(w.pid) == w.transfers
	}
	return waiting
}

// stackWatch follows the stack of one main thread.
type stackWatch struct {
	pid   int
	stack span
	// libmpi and helpers are the code of the MPI library, without and with what it calls.
	libmpi, helpers []span
	// callers is all code but the C library's.
	callers []span
	// These are the counts at the start.
	transfers string
	wakeUps   int

	last []byte
	// steady is the offset from which the stack has never changed.
	steady int
	// polled means that the library's return addresses have come or gone, and slept that it was seen to block.
	polled, slept bool
}

func newStackWatch(pid int) stackWatch {
	w := stackWatch{pid: pid, transfers: transfers(pid), wakeUps: wakeUps(pid)}
	for _, m := range proc.ReadMaps(pid) {
		mapped := span{m.Start, m.End}
		name := filepath.Base(m.Path)
		isCode := m.Executable

		if m.Path == "[stack]" {
			w.stack = span{mapped.end - min(mapped.end-mapped.start, maxWatched), mapped.end}
		}
		if isCode && !isCLibrary(name) {
			w.callers = append(w.callers, mapped)
		}
		if isCode && strings.HasPrefix(name, "libmpi") {
			w.libmpi = append(w.libmpi, mapped)
		}
		if isCode && (servesMPI(name) || strings.HasSuffix(name, "-fi.so")) {
			w.helpers = append(w.helpers, mapped)
		}
	}
	return w
}

func (w *stackWatch) look() {
	if len(w.libmpi) == 0 {
		return
	}
	now, last := readMemory(w.pid, w.stack), w.last
	w.last = now
	w.slept = w.slept || w.blocksInLibrary()
	if len(now) != len(last) || bytes.Equal(now, last) {
		return
	}

	for at := 0; at+wordSize <= len(now); at += wordSize {
		if binary.NativeEndian.Uint64(now[at:]) == binary.NativeEndian.Uint64(last[at:]) {
			continue
		}
		w.steady = max(w.steady, at+wordSize)
		both := slices.Concat(now[at:at+wordSize], last[at:at+wordSize])
		w.polled = w.polled || returnsInto(both, w.helpers)
	}
}

// blocksInLibrary reports whether the thread is in a system call, and the first caller outside libc is the library.
func (w *stackWatch) blocksInLibrary() bool {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", w.pid))
	fields := strings.Fields(string(text))
	if len(fields) < 3 { // It is running.
		return false
	}
	pointer, _ := strconv.ParseUint(fields[len(fields)-2], 0, 64)
	if pointer < w.stack.start {
		return false
	}

	for at := pointer - w.stack.start; at+wordSize <= uint64(len(w.last)); at += wordSize {
		if word := w.last[at : at+wordSize]; returnsInto(word, w.callers) {
			return returnsInto(word, w.helpers)
		}
	}
	return false
}

func (w *stackWatch) keptACall() bool {
	return w.steady <= len(w.last) && returnsInto(w.last[w.steady:], w.libmpi)
}

// transfers gives the counts of bytes that a main thread has read and written, or "".
func transfers(pid int) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/io", pid))
	bytesMoved, _, _ := strings.Cut(string(text), "syscr")
	return bytesMoved
}

// wakeUps counts how often a main thread has gone to sleep.
func wakeUps(pid int) int { return proc.SwitchesOf(pid).Voluntary }
