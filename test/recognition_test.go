package test

import (
	"testing"

	"tutti/test/testenv"
)

// linkedWith builds a program whose libraries have nothing but their names.
func linkedWith(t *testing.T, name string, sonames ...string) string {
	gcc := testenv.Tool(t, "gcc")
	flags := []string{"-Wl,--no-as-needed,-rpath," + binDir}
	for _, soname := range sonames {
		compile(t, gcc, "stub", soname, "-DLIBRARY", "-shared", "-fPIC", "-Wl,-soname,"+soname)
		flags = append(flags, binDir+"/"+soname)
	}
	return compile(t, gcc, "stub", name, flags...)
}

func TestCrayMPICHIsRefused(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("tutti -n 2 %s", linkedWith(t, "plain", "libplain.so.12")).succeeds().prints("ran\nran\n")

	for _, soname := range []string{"libmpi_gnu_123.so.12", "libmpi_cray.so.12", "libpals.so.0"} {
		program := linkedWith(t, "uses-"+soname, soname)
		s.run("tutti -n 2 %s", program).exits(125).prints("").
			says(`uses Cray MPICH \(`+soname+`\), which tutti cannot start`, "srun or PALS's mpiexec")
		s.run("tutti doctor %s", program).exits(1).shows("Cray MPICH")
	}
}

func TestOpenMPI6NeedsLibpmix(t *testing.T) {
	t.Parallel()
	s, program := newShell(t), linkedWith(t, "six", "libmpi.so.0", "libopen-pal.so.0")
	s.run("tutti -n 2 %s", program).succeeds().prints("ran\nran\n")
	s.run("tutti --libpmix none -n 2 %s", program).exits(125).prints("").says("uses Open MPI, which needs libpmix", "")
}

func TestTheStandardABI(t *testing.T) {
	t.Parallel()
	headers := testenv.Conda(t, string(mpich5)) + "/include"
	for l, name := range map[library]string{mpich5: "an MPI with the standard ABI", intelMPI: "Intel MPI"} {
		dir := testenv.Conda(t, string(l)) + "/lib"
		program := compile(t, testenv.Tool(t, "gcc"), "mpitest", "abi."+string(l),
			"-DMPI_ABI", "-I"+headers, "-L"+dir, "-Wl,-rpath,"+dir, "-lmpi_abi")

		s := newShell(t)
		s.run("tutti -n 2 %s hello", program).succeeds().printsLines(hellos(2)...)
		s.run("tutti doctor %s", program).exits(0).shows("^ok +mpi +" + name).shows("^ok +MPI split")
	}
}
