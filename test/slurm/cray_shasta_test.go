package slurm

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "tutti/test/harness"
)

var palsLayouts = flag.Int("layouts", 4, "how many layouts TestTheLaunchFileIsSlurms draws")

// showPALS writes a line with a rank's host, its launch file and that one's modes, and its variables. Of those that
// differ between any two launches it gives the form. Each rank has a file, since srun would mix lines of such a length.
const showPALS = `#!/bin/sh
variables=$(env | grep -E '^(PALS_|PMI_)' | grep -vE '^(PALS_LOCAL_SIZE|PMI_PORT|PMI_ID)=' | sort | sed -E '
	s|^(PALS_APID)=[0-9]+\.[0-9]+$|\1=N.N|; s/^(PMI_JOBID|PMI_SHARED_SECRET)=[0-9]+$/\1=N/
	s/^(PMI_CONTROL_PORT)=[0-9,]+$/\1=N/; s|'"$PALS_SPOOL_DIR"'|SPOOL|')
echo $(hostname) $(stat -c %a $PALS_SPOOL_DIR $PALS_APINFO) $variables $(od -An -v -tx4 $PALS_APINFO) >shown.$PMI_RANK
`

// palsLayout is one job, as srun and as tutti are asked for it.
type palsLayout struct {
	allocation, srun, tutti string
	// programs is the text of srun's file of them.
	programs string
}

func drawPALSLayout(random *rand.Rand, kind int) palsLayout {
	nodes := 1 + random.IntN(3)
	ranks, cpus := nodes+1+random.IntN(nodes+1), 1+random.IntN(2)
	l := palsLayout{allocation: fmt.Sprintf("-w 'n[1-%d]' -n %d -c %d", nodes, ranks, cpus)}
	l.srun, l.tutti = fmt.Sprintf("-c %d ./show", cpus), "tutti --pals ./show"

	switch kind {
	case 1:
		l.allocation += " -m cyclic"
	case 2:
		spread := fmt.Sprintf("-c %d -m %s", cpus, Pick(random, "plane=2", "cyclic"))
		l.srun, l.tutti = spread+" ./show", "srun --mpi=pmi2 "+spread+" tutti --pals ./show"
	case 3:
		first := 1 + random.IntN(ranks-1)
		l.programs = fmt.Sprintf("0-%d ./show\n* ./show\n", first-1)
		l.srun = fmt.Sprintf("-c %d --multi-prog programs", cpus)
		l.tutti = fmt.Sprintf("tutti --pals -n %d ./show : -n %d ./show", first, ranks-first)
	}
	return l
}

func TestTheLaunchFileIsSlurms(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3, CurrentSlurm, "TESTCLUSTER_CONF=MpiParams=ports=20000-20099").With("TUTTI_QUIET=1")
	s.Write("show", showPALS)

	show := func(inside *Shell, command string) []string {
		return slices.Sorted(strings.Lines(inside.Run("%s && cat shown.* && rm shown.*", command).Succeeds().Stdout))
	}
	const oracle = "srun --mpi=cray_shasta --resv-ports=1 "

	random := rand.New(rand.NewPCG(*Seed, 0))
	for i := range *palsLayouts {
		layout := drawPALSLayout(random, i%4)
		s.Write("programs", layout.programs)
		inside, release := s.Allocate(layout.allocation)
		want, got := show(inside, oracle+layout.srun), show(inside, layout.tutti)
		release()

		if len(want) == 0 || !strings.Contains(want[0], " 00000005 ") || !slices.Equal(got, want) {
			t.Errorf("seed %d, %+v:\nsrun gives\n%v\ntutti gives\n%v", *Seed, layout, want, got)
		}
	}

	// As a control, the comparison must notice another layout, and what only the file shows.
	inside, release := s.Allocate("-w 'n[1-2]' --ntasks-per-node 2 -n 4 --exclusive")
	defer release()
	want := show(inside, oracle+"./show")
	for words, isSame := range map[string]bool{
		"./show": true, "--map-by node ./show": false, "-n 2 ./show : -n 2 ./show": false,
	} {
		if slices.Equal(show(inside, "tutti --pals "+words), want) != isSame {
			t.Errorf("for %q, that the two are the same should be %v", words, isSame)
		}
	}

	// The stand-in is worth something only if it reads Slurm's file too.
	inside.Run(oracle + CrayStandIn.Build(t, "greeter")).Succeeds().PrintsLines(Hellos(4)...)

	// As srun's tasks, the nodes meet on the port that Slurm has reserved, also if task 0 is not on the first.
	inside.Run(oracle + "tutti greeter.cray").Succeeds().PrintsLines(Hellos(4)...)
	inside.Run(oracle+"-m arbitrary -w n2,n1,n1,n2 tutti %s hello", MPICH5.Program(t)).Succeeds().
		PrintsLines(Hellos(4)...)
	inside.Run(oracle + "sh -c '[ $SLURM_NODEID = 1 ] || exec tutti --node-timeout 1 true'").
		Mentions("the first task on n2 did not start tutti")
}
