package cli

import (
	"cmp"
	"path/filepath"
	"strings"
)

// dialect is a set of launchers. The lowest bit is the one preferred.
type dialect uint8

const (
	openMPI5 dialect = 1 << iota
	openMPI4
	hydra
	intel
	pals

	openMPI    = openMPI5 | openMPI4
	anyDialect = openMPI | hydra | intel | pals
)

func (d dialect) String() string {
	return map[dialect]string{openMPI5: "Open MPI 5", openMPI4: "Open MPI 4", hydra: "Hydra", intel: "Intel MPI", pals: "PALS"}[d]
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

// dialectNamed returns the dialect that a launcher's name implies, or 0.
func dialectNamed(name string) dialect {
	name = filepath.Base(name)
	_, suffix, _ := strings.Cut(name, ".")
	bySuffix := map[string]dialect{
		"hydra": hydra, "mpich": hydra, "intel": intel, "impi": intel, "openmpi": openMPI5, "pals": pals,
	}
	return bySuffix[suffix] | map[string]dialect{"orterun": openMPI4, "prterun": openMPI5}[name]
}

func (c *dialectClues) choose(name string) (chosen dialect, why string) {
	byName := dialectNamed(name)
	switch {
	case c.stated != 0:
		return c.stated, "as asked"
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
