package stacks

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"

	"tutti/internal/debug/frames"
	"tutti/internal/debug/symbols"
)

// maxScan bounds how much of a stack is read, from its outer end.
const maxScan = 16 << 20

// span is a range of addresses.
type span struct{ start, end uint64 }

// CallFinder tells whether programs have called MPI_Finalize. It stops nobody: the calls that the function makes
// leave addresses within it on the stack. Its zero value is ready.
type CallFinder struct {
	// places holds where the function is in each library that was read.
	places map[frames.FileID]span
}

// HasCalled looks at the main thread of the program that a rank runs. It is false if that cannot be read.
func (f *CallFinder) HasCalled(rank int) bool {
	pid := program(rank)

	var stack span
	var functions []span
	space := symbols.SpaceOf(pid)
	for _, mapped := range space.Maps {
		switch {
		case mapped.Path == "[stack]":
			stack = span{mapped.Start, mapped.End}
		case mapped.Offset == 0 && strings.Contains(mapped.Path, "/libmpi"):
			place := f.placeIn(space.Locate(mapped.Start, false))
			functions = append(functions, span{mapped.Start + place.start, mapped.Start + place.end})
		}
	}

	stack.start = stack.end - min(stack.end-stack.start, maxScan)
	return returnsInto(readMemory(pid, stack), functions)
}

func (f *CallFinder) placeIn(library frames.Raw) span {
	if place, known := f.places[library.ID]; known {
		return place
	}
	if f.places == nil {
		f.places = map[frames.FileID]span{}
	}
	f.places[library.ID] = findFinalize(library)
	return f.places[library.ID]
}

func findFinalize(library frames.Raw) span {
	opened, err := symbols.Open(library)
	if err != nil {
		return span{}
	}
	defer opened.Close()
	file, err := elf.NewFile(opened)
	if err != nil {
		return span{}
	}

	exported, _ := file.DynamicSymbols()
	for _, name := range []string{"ompi_mpi_finalize", "PMPI_Finalize"} { // Open MPI's only jumps to the first
		i := slices.IndexFunc(exported, func(s elf.Symbol) bool { return s.Name == name })
		if i >= 0 {
			return span{exported[i].Value, exported[i].Value + exported[i].Size}
		}
	}
	return span{}
}

func readMemory(pid int, where span) []byte {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return nil
	}
	defer memory.Close()

	data := make([]byte, where.end-where.start)
	n, _ := memory.ReadAt(data, int64(where.start))
	return data[:n]
}

// returnsInto leaves out a function's first address, which is only a pointer to it.
func returnsInto(stack []byte, functions []span) bool {
	const addressBits = 1<<48 - 1 // arm64 signs return addresses in the bits above
	for ; len(stack) >= 8; stack = stack[8:] {
		address := binary.NativeEndian.Uint64(stack) & addressBits
		for _, function := range functions {
			if function.start < address && address < function.end {
				return true
			}
		}
	}
	return false
}
