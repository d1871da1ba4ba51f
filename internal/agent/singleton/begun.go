package singleton

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"

	"tutti/internal/sys/proc"
)

// A program may load an MPI library and never use it, as Python does with parallel HDF5. No library says from outside
// whether MPI_Init was called, but that call fills the library's zero-initialised variables, and the kernel shows
// which of their pages have been touched. With pages of 4 KiB, the tested libraries touch at most 3 before the call,
// and at least 18 in it.
const (
	pageSize   = 4096
	begunPages = 10
	// hugePages is how many pages one touch can bring in at once.
	hugePages = 512
)

// pages is a range of page numbers.
type pages struct{ first, end uint64 }

// variablesOf finds the pages that hold only zero-initialised variables of a library that a process has loaded.
func variablesOf(pid int, maps proc.Maps, library string) (ranges []pages) {
	base, found := baseOf(maps, library)
	if !found || os.Getpagesize() != pageSize {
		return nil
	}
	file, err := elf.Open(fmt.Sprintf("/proc/%d/root%s", pid, library))
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()

	pageAfter := func(address uint64) uint64 { return (base + address + pageSize - 1) / pageSize }
	for _, segment := range file.Progs {
		zeros := pages{pageAfter(segment.Vaddr + segment.Filesz), pageAfter(segment.Vaddr + segment.Memsz)}
		if segment.Type == elf.PT_LOAD && zeros.end > zeros.first {
			ranges = append(ranges, zeros)
		}
	}
	return ranges
}

// baseOf returns the address of a file's first mapping. A deleted file has none, since its path leads to another.
func baseOf(maps proc.Maps, path string) (uint64, bool) {
	for _, m := range maps {
		if m.Path == path && path != "" && !m.Deleted {
			return m.Start, true
		}
	}
	return 0, false
}

// touched counts how often a process must have touched a fresh page of some ranges. It fails where it cannot tell.
func touched(pid int, ranges []pages) (count int, known bool) {
	const entrySize, maxPages = 8, 1 << 16
	pagemap, err := os.Open(fmt.Sprintf("/proc/%d/pagemap", pid))
	if err != nil {
		return 0, false
	}
	defer pagemap.Close()

	for _, r := range ranges {
		entries := make([]byte, min(r.end-r.first, maxPages)*entrySize)
		_, err := pagemap.ReadAt(entries, int64(r.first*entrySize))
		if err != nil {
			return 0, false
		}

		present := make([]bool, len(entries)/entrySize)
		for i := range present {
			present[i] = binary.NativeEndian.Uint64(entries[i*entrySize:])>>63 == 1
		}
		count += touches(r.first, present)
	}
	return count, len(ranges) > 0
}

// touches counts the present pages from some page on, and a whole huge page as one.
func touches(first uint64, present []bool) (count int) {
	byBlock := map[uint64]int{}
	for i, is := range present {
		if is {
			byBlock[(first+uint64(i))/hugePages]++
		}
	}

	for _, n := range byBlock {
		if n == hugePages {
			n = 1
		}
		count += n
	}
	return count
}
