package singleton

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"unsafe"
)

func TestAHugePageIsOneTouch(t *testing.T) {
	whole := slices.Repeat([]bool{true}, hugePages)
	for _, c := range []struct {
		first   uint64
		present []bool
		want    int
	}{
		{7, []bool{true, false, true}, 2},
		{3 * hugePages, whole, 1},
		{3*hugePages - 1, append([]bool{true}, whole...), 2},
		{3*hugePages + 1, whole, hugePages},
	} {
		if got := touches(c.first, c.present); got != c.want {
			t.Errorf("%d pages from page %d: got %d touches, want %d", len(c.present), c.first, got, c.want)
		}
	}
}

func TestTheKernelShowsWhichPagesWereTouched(t *testing.T) {
	const size = 40
	page := os.Getpagesize()
	memory, err := syscall.Mmap(-1, 0, size*page, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_SHARED)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Munmap(memory) }()
	first := uint64(uintptr(unsafe.Pointer(&memory[0]))) / uint64(page)

	for want := range size / 2 {
		got, known := touched(os.Getpid(), []pages{{first, first + size}})
		if got != want || !known {
			t.Fatalf("got %d pages (known: %v), want %d", got, known, want)
		}
		memory[2*want*page] = 1
	}
}
