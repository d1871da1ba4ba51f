//go:build runtimes

package debugging

import (
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// Each run has a limit on its time, since other load can slow ranks that spin a hundredfold.

// meltInput is a Lennard-Jones liquid of 8,788 atoms.
const meltInput = `units lj
lattice fcc 0.85
region box block 0 13 0 13 0 13
create_box 1 box
create_atoms 1 box
mass 1 1
velocity all create 2 4711
pair_style lj/cut 2.5
pair_coeff 1 1 1 1
fix move all nve
thermo 200
timer timeout 0:00:40 every 10
run 2000
`

// waterSetup makes a box of 884 molecules.
const waterSetup = `set -e
printf '%s\n' '#include "oplsaa.ff/forcefield.itp"' '#include "oplsaa.ff/spce.itp"' \
	'[ system ]' water '[ molecules ]' >topol.top
printf '%s\n' 'nsteps = 2000' 'dt = 0.001' 'coulombtype = PME' 'rcoulomb = 0.9' 'rvdw = 0.9' \
	'gen-vel = yes' >water.mdp
gmx solvate -cs spc216.gro -box 3 3 3 -p topol.top -o conf.gro
gmx grompp -f water.mdp -maxwarn 3
`

// linpackSetup takes the example's 2 by 2 grid of processes down to 1 by 2.
const linpackSetup = `sed -e 's/^1000 *Ns/1500 Ns/' -e 's/^2 *Ps/1 Ps/' \
	/usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt`

func TestRealPackagesGetNoFalseFinding(t *testing.T) {
	for name, c := range map[string]struct{ program, input, command, success string }{
		"LAMMPS":  {"lmp", meltInput, "%s -n 2 %s -in ../input", "Total wall time"},
		"GROMACS": {"gmx_mpi", waterSetup, "sh ../input && %s -n 2 %s mdrun -ntomp 1 -maxh .01 && cat md.log", "Finished"},
		"HPCC":    {"hpcc", linpackSetup, "sh ../input && %s --timeout 90 -n 2 %s; cat hpccoutf.txt", "Begin of"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := NewShell(t).With(QuickInit...)
			s.Write("input", c.input)
			result, report := summarised(s, c.command, testenv.Tool(t, c.program))
			findsOnly(result.Exits(0).Shows(c.success).Mentions(`of it waiting in MPI$`), report, "", "")
		})
	}
}
