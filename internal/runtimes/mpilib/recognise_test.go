package mpilib

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRecognise(t *testing.T) {
	for _, c := range []struct {
		soname, file, beside string
		want                 Library
	}{
		{"libmpi.so.40", "libmpi.so.40.30.4", "", OpenMPI4},
		{"libmpi.so.40", "libmpi.so.40.40.8", "", OpenMPI5},
		{"libmpich.so.12", "libmpich.so.12.2.2", "", MPICH40},
		{"libmpi.so.12", "libmpi.so.12.6.2", "", MPICH},
		{"libmpi.so.12", "libmpi.so.12.1.1", "", MPICH}, // MVAPICH2, which must not get HWLOC_XMLFILE
		{"libmpi.so.0", "libmpi.so.0.0.0", "", MPICH},
		{"libmpi_gnu_123.so.12", "libmpi_gnu_123.so.12.0.0", "", CrayMPICH},
		{"libmpi_cray.so.12", "libmpi_cray.so.12.0.0", "", CrayMPICH},
		{"libmpi.so.12", "libmpi_intel.so.12.0.0", "", CrayMPICH},
		{"libmpi_mt.so.12", "libmpi_mt.so.12.0", "", Unknown},
		{"libmpi.so.12", "libmpi.so.12.0.0", "libmpi_ilp64.so", IntelMPI},
		{"libmpi_abi.so.1", "libmpi_abi.so.1.0.0", "", StandardABI},
		{"libmpi_abi.so.1", "libmpi_abi.so.1", "libmpi_ilp64.so", IntelMPI},
		{"libmpir.so.23", "libmpir.so.23.0.3", "", Unknown},
	} {
		dir := t.TempDir()
		_ = os.WriteFile(filepath.Join(dir, c.beside), nil, 0o600)

		got := recognise(c.soname, filepath.Join(dir, c.file))
		if got != c.want {
			t.Errorf("%s: got %v, want %v", c.file, got, c.want)
		}
	}
}

func TestAProgramsOtherLibrariesSettleItsMPI(t *testing.T) {
	for sonames, want := range map[string]Library{
		"libmpi.so.0 libc.so.6":                          MPICH,
		"libmpi.so.0 libopen-pal.so.0":                   OpenMPI6,
		"libmpi.so.99 libopen_mpi.so.7":                  OpenMPI6,
		"libmpi_abi.so.1 libopen_mpi.so.0":               OpenMPI6,
		"libmpi_abi.so.1 libmpich.so.12":                 MPICH,
		"libmpi_abi.so.1 libopen-pal.so.80":              OpenMPI5,
		"libmpi.so.12 libpals.so.0":                      CrayMPICH,
		"libmpi.so.12 libpals.so.0 libpmix.so.2":         MPICH,
		"libmpi.so.40 libopen-pal.so.40 libpals.so.0":    OpenMPI4,
		"libmpi_gtl_cuda.so.0 libmpi_nvidia.so.12":       CrayMPICH,
		"libmpi_mpifh.so.40 libmpi_cxx.so.40 libc.so.6 ": Unknown,
	} {
		libraries := map[string]string{}
		for soname := range strings.FieldsSeq(sonames) {
			libraries[soname] = "/absent/" + soname
		}

		got, _ := identify(libraries)
		if got != want {
			t.Errorf("%s: got %v, want %v", sonames, got, want)
		}
	}
}

func TestTheNameDecidesForTheStandardABI(t *testing.T) {
	ofOpenMPI := func(string) uintptr { return 0x7f00 }
	standard, own := ABIOf("/lib/libmpi_abi.so.1", ofOpenMPI), ABIOf("/lib/libmpi.so.0", ofOpenMPI)
	if standard.World != 0x101 || own.World != 0x7f00 {
		t.Errorf("MPI_COMM_WORLD is %#x and %#x", standard.World, own.World)
	}
}
