package mpilib

import (
	"bytes"
	"debug/elf"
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
	// State is the distance from the executable's first mapping to a variable that is zero until MPI_Init. It is 0
	// in a file without symbols.
	State uint64
}

// staticSigns holds each family's name for that variable, and a text from the error messages of its MPI_Init.
var staticSigns = []struct {
	library     Library
	state, text string
}{
	{MPICH, "MPIR_world_model_state", "MPII_Init_thread"},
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
	const maxConstants = 64 << 20
	file, err := elf.NewFile(executable)
	if err != nil || file.Section(".rodata") == nil {
		return Static{}
	}
	constants, _ := io.ReadAll(io.LimitReader(file.Section(".rodata").Open(), maxConstants))

	for _, sign := range staticSigns {
		if bytes.Contains(constants, []byte(sign.text)) {
			return Static{Library: sign.library, State: distanceTo(file, sign.state)}
		}
	}
	return Static{}
}

// distanceTo gives how far a variable lies from the start of a file's first mapping, or 0.
func distanceTo(file *elf.File, variable string) uint64 {
	symbols, _ := file.Symbols()
	symbol := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == variable && s.Value != 0 })
	first := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })
	if symbol < 0 || first < 0 {
		return 0
	}
	return symbols[symbol].Value - (file.Progs[first].Vaddr - file.Progs[first].Off)
}
