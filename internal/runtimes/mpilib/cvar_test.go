package mpilib

import (
	"bytes"
	"encoding/binary"
	"io"
	"testing"

	"tutti/internal/sys/proc"
)

// image is a process's memory, from address 0.
type image []byte

func (m image) ReadAt(p []byte, at int64) (int, error) { return bytes.NewReader(m).ReadAt(p, at) }

func (m image) WriteAt(p []byte, at int64) (int, error) {
	if at >= int64(len(m)) {
		return 0, io.EOF
	}
	return copy(m[at:], p), nil
}

func TestOnlyMPICHsOwnSettingIsOverwritten(t *testing.T) {
	const heap, library, zeroed, end = 0x1000, 0x81000, 0x82000, 0x83000
	maps := proc.Maps{
		{Start: heap, End: library, Path: "[heap]"},
		{Start: library, End: zeroed, Path: "/lib/libmpi.so.12.6.0"},
		{Start: zeroed, End: end},
	}

	for _, c := range []struct {
		what, name string
		row, value uint64
		want       bool
	}{
		{"a row", cmaVariable, heap + 0x100, zeroed + 8, true},
		{"a row across two reads", cmaVariable, heap + 1<<18 - wordSize, library + 8, true},
		{"another setting", cmaVariable + "D", heap + 0x100, zeroed + 8, false},
		{"a value of the program's", cmaVariable, heap + 0x100, heap + 0x200, false},
	} {
		memory, order := make(image, end), binary.NativeEndian
		copy(memory[heap:], c.name)
		order.PutUint32(memory[c.row:], 1)
		order.PutUint64(memory[c.row+wordSize:], heap)
		order.PutUint64(memory[c.row+2*wordSize:], c.value)

		want := bytes.Clone(memory)
		order.PutUint32(memory[c.value:], 1)
		if !c.want {
			want = bytes.Clone(memory)
		}

		got := DisableCMA(memory, maps)
		if got != c.want || !bytes.Equal(memory, want) {
			t.Errorf("%s: got %v, want %v and no other change", c.what, got, c.want)
		}
	}
}
