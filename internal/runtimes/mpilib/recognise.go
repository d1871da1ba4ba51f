package mpilib

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// standardStem names the library of MPI 5's ABI, whoever makes it.
const standardStem = "libmpi_abi"

// identify tells the MPI among some libraries, which map sonames to paths. path is that of its libmpi, or "".
func identify(libraries map[string]string) (library Library, path string) {
	majors := map[string]string{}
	for _, soname := range slices.Sorted(maps.Keys(libraries)) {
		stem, major, _ := strings.Cut(soname, ".so.")
		majors[stem] = major

		found := recognise(soname, libraries[soname])
		// What a libmpi_abi passes its calls to says more than it does.
		if found != Unknown && library.mayHideOpenMPI() {
			library, path = found, libraries[soname]
		}
	}

	switch {
	case library.IsOpenMPI() || library == CrayMPICH:
		return library, path
	case majors["libopen-pal"] != "" || majors["libopen_mpi"] != "":
		return openMPIOf(majors), cmp.Or(path, libraries["libmpi.so."+majors["libmpi"]])
	case majors["libpals"] != "" && majors["libpmix"] == "":
		return CrayMPICH, path
	}
	return library, path
}

// openMPIOf goes by Open MPI's inner libraries, for a libmpi whose number says nothing. Version 6's is 0, as is
// MVAPICH's.
func openMPIOf(majors map[string]string) Library {
	switch {
	case majors["libopen_mpi"] != "":
		return OpenMPI6
	case majors["libopen-rte"] != "" || majors["libopen-pal"] == "40":
		return OpenMPI4
	case majors["libopen-pal"] == "80":
		return OpenMPI5
	}
	return OpenMPI6
}

// recognise judges one library. It goes by the version in the file's name, such as libmpi.so.40.30.4, since several
// libraries share a soname.
func recognise(soname, path string) Library {
	stem, major, _ := strings.Cut(soname, ".so.")
	if isCray(stem) {
		return CrayMPICH
	}
	if stem != "libmpi" && stem != "libmpich" && soname != standardStem+".so.1" {
		return Unknown
	}

	file := realPath(path)
	realStem, version, _ := strings.Cut(filepath.Base(file), ".so.")
	age := -1
	if rest, found := strings.CutPrefix(version, major+"."); found {
		minor, _, _ := strings.Cut(rest, ".")
		age, _ = strconv.Atoi(minor)
	}

	switch {
	case isCray(realStem): // cray-mpich-abi links MPICH's names to Cray's files
		return CrayMPICH
	case major == "40" && age < 40:
		return OpenMPI4
	case major == "40":
		return OpenMPI5
	case major != "12" && major != "0" && stem != standardStem:
		return Unknown
	case path != "" && isIntel(file):
		return IntelMPI
	case stem == standardStem:
		return StandardABI
	case major == "12" && age == 2:
		return MPICH40
	}
	return MPICH
}

// isCray knows that Cray names its builds after compilers, as in libmpi_gnu_123. Others have suffixes too, such as
// Intel's libmpi_mt.
func isCray(stem string) bool {
	name, suffix, _ := strings.Cut(stem, "_")
	compiler, _, _ := strings.Cut(suffix, "_")
	compilers := []string{"cray", "gnu", "intel", "nvidia", "pgi", "aocc", "amd"}
	return (name == "libmpi" || name == "libmpich") && slices.Contains(compilers, compiler)
}

// isIntel looks for a library that only Intel ships, beside libmpi or above its release directory.
func isIntel(libmpi string) bool {
	dir := filepath.Dir(libmpi)
	return beside(libmpi, dir+"/libmpi_ilp64.so") != "" || beside(libmpi, filepath.Dir(dir)+"/libmpi_ilp64.so") != ""
}
