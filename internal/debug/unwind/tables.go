package unwind

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/frame"

	"tutti/internal/debug/frames"
	"tutti/internal/debug/symbols"
)

// table says how each function of an object keeps its caller's registers. It is empty if it could not be read.
type table struct {
	segments []*elf.Prog
	entries  frame.FrameDescriptionEntries
	// rows holds those that have been worked out, by their addresses.
	rows map[uint64]row
}

// objectKey is the same for all processes that have mapped one file.
type objectKey struct {
	path string
	id   frames.FileID
}

func (w walker) tableOf(raw frames.Raw) table {
	key := objectKey{raw.Object, raw.ID}
	t, known := w.process.tables[key]
	if known {
		return t
	}

	t, err := tableInFile(raw)
	if err != nil {
		t = w.tableInMemory(raw)
	}
	t.rows = map[uint64]row{}

	if w.process.tables == nil {
		w.process.tables = map[objectKey]table{}
	}
	w.process.tables[key] = t
	return t
}

func tableInFile(raw frames.Raw) (table, error) {
	opened, err := symbols.Open(raw)
	if err != nil {
		return table{}, err
	}
	defer opened.Close()
	file, err := elf.NewFile(opened)
	if err != nil {
		return table{}, err
	}

	t := table{segments: file.Progs}
	if section := file.Section(".eh_frame"); section != nil {
		data, _ := section.Data()
		t.entries = parseTable(data, file.ByteOrder, section.Addr)
	}

	// Code that is compiled with -g and without unwind tables has its rules only here.
	if section := file.Section(".debug_frame"); section != nil {
		data, _ := section.Data()
		more, _ := frame.Parse(data, file.ByteOrder, 0, wordSize, 0)
		t.entries = t.entries.Append(more)
	}
	return t, nil
}

func parseTable(section []byte, order binary.ByteOrder, address uint64) frame.FrameDescriptionEntries {
	dropKeyLetters(section, order)
	entries, _ := frame.Parse(section, order, 0, wordSize, address)
	return frame.FrameDescriptionEntries{}.Append(entries) // Append sorts them.
}

// tableInMemory is for an object that has no file: the kernel's vDSO, or a library that was replaced while it ran.
func (w walker) tableInMemory(raw frames.Raw) table {
	start, found := w.startOf(raw)
	if !found {
		return table{}
	}
	segments := w.segmentsAt(start)
	first, loaded := symbols.Linked(segments, 0)
	index := slices.IndexFunc(segments, func(s *elf.Prog) bool { return s.Type == elf.PT_GNU_EH_FRAME })
	if !loaded || index < 0 {
		return table{}
	}

	shift := start - first
	address, data, err := w.recordsOf(segments[index].Vaddr + shift)
	if err != nil {
		return table{}
	}
	return table{segments: segments, entries: parseTable(data, binary.NativeEndian, address-shift)}
}

// startOf gives the address at which the process has an object's first byte.
func (w walker) startOf(raw frames.Raw) (address uint64, found bool) {
	for _, m := range w.process.space.Maps {
		if m.Path == raw.Object && frames.FileID(m.File) == raw.ID && m.Offset == 0 {
			return m.Start, true
		}
	}
	return 0, false
}

// segmentsAt does not use elf.NewFile, which needs the headers of the sections. Those are not loaded.
func (w walker) segmentsAt(start uint64) (segments []*elf.Prog) {
	var header elf.Header64
	err := w.read(start, &header)
	if err != nil || string(header.Ident[:len(elf.ELFMAG)]) != elf.ELFMAG {
		return nil
	}

	listed := make([]elf.Prog64, header.Phnum)
	err = w.read(start+header.Phoff, listed)
	if err != nil {
		return nil
	}
	for _, s := range listed {
		fields := elf.ProgHeader{Type: elf.ProgType(s.Type), Off: s.Off, Vaddr: s.Vaddr, Filesz: s.Filesz}
		segments = append(segments, &elf.Prog{ProgHeader: fields})
	}
	return segments
}

// recordsOf finds .eh_frame by its index, .eh_frame_hdr. It ends with the last record that the index points to.
func (w walker) recordsOf(index uint64) (address uint64, data []byte, err error) {
	const maxFunctions, maxSize = 4 << 20, 256 << 20
	// These are the version and the three encodings that linkers write, which the structs below stand for.
	usual := [4]byte{1, 0x1b, 0x03, 0x3b}
	var header struct {
		Format    [4]byte
		Records   int32
		Functions uint32
	}
	err = w.read(index, &header)
	if err != nil || header.Format != usual || header.Functions > maxFunctions {
		return 0, nil, errors.New("the index of the unwind table cannot be read")
	}
	address = index + uint64(len(header.Format)) + uint64(header.Records)

	functions := make([]struct{ Start, Record int32 }, header.Functions)
	err = w.read(index+uint64(binary.Size(header)), functions)
	if err != nil {
		return 0, nil, err
	}
	last := address
	for _, function := range functions {
		last = max(last, index+uint64(function.Record))
	}

	var length uint32
	err = w.read(last, &length)
	size := last - address + uint64(binary.Size(length)) + uint64(length)
	if err != nil || size > maxSize {
		return 0, nil, errors.New("the end of the unwind table cannot be found")
	}
	data = make([]byte, size)
	return address, data, w.read(address, data)
}

func (w walker) read(address uint64, into any) error {
	source := io.NewSectionReader(w.memory, int64(address), int64(binary.Size(into)))
	return binary.Read(source, binary.NativeEndian, into)
}
