package mpilib

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"

	"tutti/internal/sys/proc"
)

// Static is an MPI library that is linked into an executable.
type Static struct {
	// Library is Unknown if there is none. Nothing tells its version.
	Library Library
	// State is zero in a file without symbols.
	State Variable
}

// Variable is a part of an executable's memory that holds only zeros until MPI_Init begins.
type Variable struct {
	// Distance is counted from the executable's first mapping.
	Distance, Size uint64
}

// staticSigns holds each family's name for that variable, and a text from the error messages of its MPI_Init.
var staticSigns = []struct {
	library     Library
	state, text string
}{
	{MPICH, "MPIR_Process", "MPII_Init_thread"},
	{OpenMPI5, "ompi_mpi_state", "ompi_mpi_init: "},
}

// staticCache saves reading one file for each rank.
var staticCache = struct {
	sync.Mutex
	byFile map[fileVersion]Static
}{byFile: map[fileVersion]Static{}}

type fileVersion struct {
	device, inode uint64
	modified      syscall.Timespec
}

// StaticIn finds the MPI that is linked into a process's executable.
func StaticIn(pid int) Static {
	const maxCached = 1024
	if proc.RunsThisProgram(pid) { // It holds the texts by which the libraries are known.
		return Static{}
	}
	file, err := os.Open(fmt.Sprintf("/proc/%d/exe", pid))
	if err != nil {
		return Static{}
	}
	defer file.Close()

	var stat syscall.Stat_t
	_ = syscall.Fstat(int(file.Fd()), &stat) // It is open.
	version := fileVersion{stat.Dev, stat.Ino, stat.Mtim}

	staticCache.Lock()
	defer staticCache.Unlock()
	found, cached := staticCache.byFile[version]
	if cached {
		return found
	}

	if len(staticCache.byFile) == maxCached {
		clear(staticCache.byFile)
	}
	staticCache.byFile[version] = readStatic(file)
	return staticCache.byFile[version]
}

// readStatic reads the symbols only of a file that has a library's text, since there may be millions.
func readStatic(executable io.ReaderAt) Static {
	file, err := elf.NewFile(executable)
	if err != nil || file.Section(".rodata") == nil {
		return Static{}
	}

	// The pieces are small for speed, since the program may soon end. They overlap by more than a text's length.
	const piece, overlap, maxConstants = 128 << 10, 64, 256 << 20
	constants, buffer := file.Section(".rodata"), make([]byte, piece+overlap)
	for done := uint64(0); done < min(constants.Size, maxConstants); done += piece {
		n, _ := executable.ReadAt(buffer, int64(constants.Offset+done))
		inSection := buffer[:min(uint64(n), constants.Size-done)]
		for _, sign := range staticSigns {
			if bytes.Contains(inSection, []byte(sign.text)) {
				return Static{Library: sign.library, State: findVariable(file, sign.state)}
			}
		}
	}
	return Static{}
}

// findVariable gives zero unless the variable starts as zeros.
func findVariable(file *elf.File, name string) Variable {
	first := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })
	symbol := findSymbol(file, name)
	if first < 0 || int(symbol.Shndx) >= len(file.Sections) || file.Sections[symbol.Shndx].Type != elf.SHT_NOBITS {
		return Variable{}
	}

	start := file.Progs[first].Vaddr - file.Progs[first].Off
	return Variable{Distance: symbol.Value - start, Size: symbol.Size}
}

// findSymbol decodes only the one symbol, since a short program ends in the time that elf.File.Symbols takes.
func findSymbol(file *elf.File, name string) (symbol elf.Sym64) {
	table := file.SectionByType(elf.SHT_SYMTAB)
	if table == nil || file.Class != elf.ELFCLASS64 || int(table.Link) >= len(file.Sections) {
		return symbol
	}
	entries, _ := table.Data()
	names, _ := file.Sections[table.Link].Data()

	wanted := []byte(name + "\x00")
	for ; len(entries) >= elf.Sym64Size; entries = entries[elf.Sym64Size:] {
		offset := int(file.ByteOrder.Uint32(entries))
		if offset < len(names) && bytes.HasPrefix(names[offset:], wanted) {
			_, _ = binary.Decode(entries, file.ByteOrder, &symbol) // The entry is whole.
			break
		}
	}
	return symbol
}
