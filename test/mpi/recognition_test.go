package mpi

import (
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// linkedWith builds a program whose libraries have nothing but their names.
func linkedWith(t *testing.T, name string, sonames ...string) string {
	gcc := testenv.Tool(t, "gcc")
	flags := []string{"-Wl,--no-as-needed,-rpath," + BinDir}
	for _, soname := range sonames {
		Compile(t, gcc, "stub", soname, "-DLIBRARY", "-shared", "-fPIC", "-Wl,-soname,"+soname)
		flags = append(flags, BinDir+"/"+soname)
	}
	return Compile(t, gcc, "stub", name, flags...)
}

func TestCraysLibrariesGetALaunchFile(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("tutti -n 2 %s", linkedWith(t, "plain", "libplain.so.12")).Succeeds().Prints("ran\nran\n")
	s.Run("tutti --dry-run -n 2 plain | grep PALS").Exits(1)

	for _, soname := range []string{"libmpi_gnu_99.so.12", "libmpi_cray.so.12", "libpals.so.0"} {
		program := linkedWith(t, "uses-"+soname, soname)
		s.Run("tutti --dry-run -n 2 %s", program).Succeeds().Shows("^  PALS_APINFO=")
	}
}

func TestOpenMPI6NeedsLibpmix(t *testing.T) {
	t.Parallel()
	s, program := NewShell(t), linkedWith(t, "six", "libmpi.so.0", "libopen-pal.so.0")
	s.Run("tutti -n 2 %s", program).Succeeds().Prints("ran\nran\n")
	s.Run("tutti --libpmix none -n 2 %s", program).Exits(125).Prints("").Says("uses Open MPI, which needs libpmix", "")
}

func TestTheStandardABI(t *testing.T) {
	t.Parallel()
	headers := testenv.Conda(t, string(MPICH5)) + "/include"
	for l, name := range map[Library]string{MPICH5: "an MPI with the standard ABI", IntelMPI: "Intel MPI"} {
		dir := testenv.Conda(t, string(l)) + "/lib"
		program := Compile(t, testenv.Tool(t, "gcc"), "mpitest", "abi."+string(l),
			"-DMPI_ABI", "-I"+headers, "-L"+dir, "-Wl,-rpath,"+dir, "-lmpi_abi")

		s := NewShell(t)
		s.Run("tutti -n 2 %s hello", program).Succeeds().PrintsLines(Hellos(2)...)
		s.Run("tutti doctor %s", program).Exits(0).Shows("^ok +mpi +" + name).Shows("^ok +MPI split")
	}
}
