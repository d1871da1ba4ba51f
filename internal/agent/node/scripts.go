package node

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/mpilib"
)

// sourceAdvice says how to run a file whose name shows it to be source code, or gives "".
func sourceAdvice(name string) string {
	compilers := map[string]string{
		".c": "mpicc", ".cc": "mpicxx", ".cpp": "mpicxx", ".cxx": "mpicxx", ".f": "mpifort", ".f90": "mpifort",
	}
	interpreters := map[string]string{".py": "python3", ".r": "Rscript", ".jl": "julia"}

	extension := filepath.Ext(name)
	if compiler := compilers[strings.ToLower(extension)]; compiler != "" {
		program := strings.TrimSuffix(name, extension)
		return "compile it first, as in `" + wording.CommandLine([]string{compiler, name, "-o", program}) + "`"
	}
	if interpreter := interpreters[strings.ToLower(extension)]; interpreter != "" {
		line := wording.CommandLine([]string{interpreter, name})
		return "run it as `" + line + "`, or give it a #! line and chmod +x"
	}
	return ""
}

// isBareSource tells the files with no #! line that sh would try to run, and that are not meant for it.
func isBareSource(path string) bool {
	if sourceAdvice(path) == "" {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()

	start, _ := io.ReadAll(io.LimitReader(file, int64(len(elf.ELFMAG))))
	return !bytes.HasPrefix(start, []byte("#!")) && string(start) != elf.ELFMAG
}

// isShell tells a program that most likely runs the real one as its child.
func isShell(program mpilib.Program) bool {
	if program.Library != mpilib.Unknown {
		return false
	}
	shells := job.Names("sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "time", "timeout")
	words := append(mpilib.Interpreter(program.Path), program.Path)
	return slices.ContainsFunc(words, func(word string) bool { return shells(filepath.Base(word)) })
}
