package cli

import (
	"cmp"
	"path/filepath"
	"strings"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
)

// dialect is a set of launchers. The lowest bit is the one preferred.
type dialect uint8

const (
	openMPI5 dialect = 1 << iota
	openMPI4
	hydra
	intel
	pals
	// pytorch is torchrun's. It is known before any flag is applied, since it changes how they are read.
	pytorch

	openMPI    = openMPI5 | openMPI4
	anyDialect = openMPI | hydra | intel | pals
)

func (d dialect) String() string {
	return map[dialect]string{
		openMPI5: "Open MPI 5", openMPI4: "Open MPI 4", hydra: "Hydra", intel: "Intel MPI", pals: "PALS",
		pytorch: TorchrunName,
	}[d]
}

// dialectClues gathers what says whose habits the user expects. The program's MPI plays no part,
// so that a wrapper script changes nothing.
type dialectClues struct {
	stated dialect
	// possible is the dialects that have all flags seen so far, and witness the last flag that narrowed them.
	possible dialect
	witness  string
}

func (c *dialectClues) observe(flag string, owners dialect) {
	if c.possible&owners != c.possible {
		c.possible, c.witness = c.possible&owners, flag
	}
}

// The parts of a launcher's name that imply a dialect.
var (
	dialectBySuffix = map[string]dialect{
		"hydra": hydra, "mpich": hydra, "intel": intel, "impi": intel, "openmpi": openMPI5, "pals": pals,
	}
	dialectByName = map[string]dialect{"orterun": openMPI4, "prterun": openMPI5}
)

// dialectNamed returns the dialect that a launcher's name implies, or 0.
func dialectNamed(name string) dialect {
	name = filepath.Base(name)
	_, suffix, _ := strings.Cut(name, ".")
	return dialectBySuffix[suffix] | dialectByName[name]
}

// LauncherNames lists those under which tutti stands in for any launcher.
func LauncherNames() []string {
	names := []string{"tutti", "mpirun", "mpiexec"}
	for suffix := range dialectBySuffix {
		names = append(names, "mpirun."+suffix, "mpiexec."+suffix)
	}
	for name := range dialectByName {
		names = append(names, name)
	}
	return names
}

// dialectReplaced returns that of the launcher for which tutti stands in: the one of the MPI on PATH, if that has
// a launcher of this name. Otherwise it returns 0.
func dialectReplaced(name string, env job.Env) dialect {
	candidates := map[string]dialect{
		"mpirun": anyDialect, "mpiexec": anyDialect, "mpiexec.hydra": hydra | intel,
		"mpirun.openmpi": openMPI, "mpiexec.openmpi": openMPI,
	}[filepath.Base(name)]
	if candidates == 0 {
		return 0
	}

	return candidates & map[mpilib.Library]dialect{
		mpilib.OpenMPI4: openMPI4, mpilib.OpenMPI5: openMPI5, mpilib.OpenMPI6: openMPI5,
		mpilib.MPICH40: hydra, mpilib.MPICH: hydra, mpilib.IntelMPI: intel,
	}[mpilib.OnPath(env).Library]
}

func (c *dialectClues) choose(name string, replaced dialect) (chosen dialect, why string) {
	byName := dialectNamed(name)
	switch {
	case c.stated != 0:
		return c.stated, "as asked"
	// Intel's launcher has PALS's --cpu-bind, which is no sign of it elsewhere.
	case replaced&c.possible != 0, replaced != 0 && byName != 0, replaced == intel && c.witness == "-cpu-bind":
		return replaced, "from the name " + filepath.Base(name) + " and the MPI on PATH"
	case byName != 0:
		return byName, "from the name " + filepath.Base(name)
	case c.possible == 0:
		return openMPI5, "the default, as the flags are of several"
	case c.witness != "":
		return c.possible & -c.possible, "from the flag " + c.witness
	}
	return openMPI5, "the default"
}

// mayBePALS also holds for flags that PALS shares with Hydra, such as --ppn, unless a dialect has been named.
func (c *dialectClues) mayBePALS(name string) bool {
	if named := cmp.Or(c.stated, dialectNamed(name)); named != 0 {
		return named == pals
	}
	return c.possible&pals != 0 && c.possible&openMPI == 0
}
