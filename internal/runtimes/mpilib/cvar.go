package mpilib

import (
	"bytes"
	"encoding/binary"
	"io"

	"tutti/internal/sys/proc"
)

// MPICH reads its variables before it connects, but consults the one for single copies at each transfer. It keeps a
// table of them on its heap, for MPI_T_cvar_write. That shows where each value lies, also in a stripped library.

// cvarEntry is the start of a row of that table.
type cvarEntry struct {
	active      uint32
	name, value uint64
}

const (
	wordSize      = 8
	cvarEntrySize = 3 * wordSize
	// maxSearched bounds the time for a process that has allocated much before MPI_Init.
	maxSearched = 1 << 30
)

// Memory is a process's.
type Memory interface {
	io.ReaderAt
	io.WriterAt
}

// DisableCMA does what MPI_T_cvar_write would to turn MPICH's single copies off. The process must be waiting for its
// launcher in MPI_Init. It reports false, and changes nothing, if the library has no such setting or has it off.
func DisableCMA(memory Memory, maps proc.Maps) bool {
	table := cvarTable{memory: memory, data: dataOf(maps, Loaded(maps).MPI)}
	budget := uint64(maxSearched)
	for _, m := range maps {
		if m.Path != "[heap]" && m.Path != "" {
			continue
		}

		address, searched := table.search(m.Start, min(m.End, m.Start+budget))
		if address != 0 {
			_, err := memory.WriteAt(make([]byte, 4), int64(address))
			return err == nil
		}
		budget -= searched
	}
	return false
}

// dataOf gives the addresses of a library's variables. Those that start as zero follow the file's last mapping.
func dataOf(maps proc.Maps, library string) (data proc.Mapping) {
	for _, m := range maps {
		switch {
		case m.Path == library && library != "":
			data = m
		case m.Path == "" && m.Start == data.End:
			data.End = m.End
		}
	}
	return data
}

type cvarTable struct {
	memory io.ReaderAt
	data   proc.Mapping
}

// search returns the address of the setting's value, or 0, and how much of a range it could read.
func (t cvarTable) search(start, end uint64) (address, searched uint64) {
	const step = 1 << 18
	chunk := make([]byte, step+cvarEntrySize) // A row may lie across two steps.
	for at := start; at < end; at += step {
		n, _ := t.memory.ReadAt(chunk[:min(uint64(len(chunk)), end-at)], int64(at))
		if n == 0 {
			return 0, at - start
		}

		for row := chunk[:n]; len(row) >= cvarEntrySize; row = row[wordSize:] {
			entry := entryAt(row)
			if t.enablesCMA(entry) {
				return entry.value, at - start
			}
		}
	}
	return 0, end - start
}

func entryAt(row []byte) cvarEntry {
	order := binary.NativeEndian
	name, value := order.Uint64(row[wordSize:]), order.Uint64(row[2*wordSize:])
	return cvarEntry{active: order.Uint32(row), name: name, value: value}
}

func (t cvarTable) enablesCMA(entry cvarEntry) bool {
	if entry.active != 1 || entry.value < t.data.Start || entry.value >= t.data.End {
		return false
	}
	on := binary.NativeEndian.AppendUint32(nil, 1)
	return t.holds(entry.name, []byte(cmaVariable+"\x00")) && t.holds(entry.value, on)
}

func (t cvarTable) holds(address uint64, want []byte) bool {
	got := make([]byte, len(want))
	_, err := t.memory.ReadAt(got, int64(address))
	return err == nil && bytes.Equal(got, want)
}
