package mpilib

import (
	"os"
	"testing"

	"tutti/internal/sys/proc"
)

func TestThePageThatUCXTriesIsNoSignOfMPIInit(t *testing.T) {
	for pages, want := range map[int]bool{1: false, 3: true} {
		maps := proc.Maps{{End: uint64(pages * os.Getpagesize()), Path: "/SYSV00000000"}}
		if got := HasBegun(maps, 1); got != want {
			t.Errorf("%d pages: got %v, want %v", pages, got, want)
		}
	}
}
