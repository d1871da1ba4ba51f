package jobfile

import (
	"slices"
	"strings"
	"testing"

	"tutti/internal/cli"
	"tutti/internal/command/poollog"
)

// lineIn takes the pool's variables, and after a | its flags.
func lineIn(t *testing.T, text, setting string) Line {
	env, flags, _ := strings.Cut(setting, "|")
	input := cli.Input{Name: "tutti", Dir: "/work", Env: strings.Fields(env), PoolFlags: strings.Fields(flags)}
	parsed, err := cli.ParseLine(input, text)
	if err != nil {
		t.Fatal(err)
	}
	return NewLine(cli.Line{Text: text}, parsed, cli.EnvironmentOfLines(input))
}

func TestASuccessStandsForALineUnlessAValueThatItNamesHasChanged(t *testing.T) {
	now := newLog("/work").now
	for _, c := range []struct {
		line, then, now string
		stands          bool
	}{
		{"sh -c 'a $A'", "A=1 B=1", "A=1 B=2", true},
		{"sh -c 'b $A'", "A=1", "A=2", false},
		{"sh -c 'c ${A:-0}'", "", "A=1", false},
		{"sh -c 'd $A'", "A=1", "", false},
		{"sh -c 'e $AB'", "A=1", "A=2", true},
		{"-x A f", "A=1", "A=2", false},
		{"-x 'A*' g", "AB=1", "AB=2", false},
		{"-genvlist B,A h", "A=1", "A=2", false},
		{"-x A=3 i", "A=1", "A=2", true},
		{"j", "TUTTI_WDIR=/a", "TUTTI_WDIR=/b", false},
		{"sh -c 'm $A'", "TUTTI_GENV=A=1", "TUTTI_GENV=A=2", false},
		{"sh -c 'n $A'", "A=1", "OMPI_MCA_mca_base_env_list=A=1", true},
		{"o", "PALS_WDIR=/a", "PALS_WDIR=/b", false},
		{"-x PATH sh -c 'k $SLURM_JOB_ID'", "PATH=/a SLURM_JOB_ID=1", "PATH=/b SLURM_JOB_ID=2", true},
		{"sh -c 'l $SLURM_ARRAY_TASK_ID'", "SLURM_ARRAY_TASK_ID=1", "SLURM_ARRAY_TASK_ID=2", false},
		{"-n 2 p", "|--timeout 1h --bind-to none", "|--timeout 2h", true},
		{"-n 2 q", "|-n 4", "|-n 8", true},
		{"mpirun r", "|-n 4", "|-n 8", false},
		{"cd s && mpirun s", "|-ppn 4", "|-ppn 8", false},
		{"t", "|-x A=1", "|-x A=2", false},
		{"u", "|-genv A 1", "|-genv A 2", false},
		{"v", "A=1|-x A", "A=2|-x A", false},
		{"w", "|-wdir /a", "|-wdir /b", false},
	} {
		h := newHistory()
		then := now.of(lineIn(t, c.line, c.then))
		h.read(poollog.Record{Text: &c.line, Status: new(0), Dir: then.dir, Variables: then.variables})
		got := h.divide([]Line{lineIn(t, c.line, c.now)}, now).Done == 1
		if got != c.stands {
			t.Errorf("%s, with %q and then %q: got %v, want %v", c.line, c.then, c.now, got, c.stands)
		}
	}
}

func TestEqualValuesCannotBeMatchedAcrossNamesOrDirectories(t *testing.T) {
	line := lineIn(t, "sh -c 'a $A $B'", "A=same B=same")
	here, there := newLog("/here").now.of(line), newLog("/there").now.of(line)
	if here.variables["A"] == here.variables["B"] || here.variables["A"] == there.variables["A"] {
		t.Errorf("got %v and %v, want four different hashes", here.variables, there.variables)
	}
}

func TestLinesOfOneTextAreToldApartByTheirNumbers(t *testing.T) {
	const numbered = "sim$TUTTI_JOB_LINE"
	for _, c := range []struct {
		text           string
		succeeded, due []int
	}{
		{"sim", []int{1, 2, 4}, []int{3}},
		{"sim", []int{4, 5, 6}, []int{3}},
		{numbered, []int{1, 2, 4}, []int{3}},
		{numbered, []int{4, 5, 6}, []int{1, 2, 3}},
	} {
		log := newLog("/work")
		for _, number := range c.succeeded {
			log.earlier.read(poollog.Record{Text: &c.text, Line: number, Status: new(0), Dir: "/work"})
		}

		var due []int
		for _, line := range log.Divide("jobs", linesOf(strings.Repeat(c.text+" ", 4))).Due {
			due = append(due, line.Number)
		}
		if !slices.Equal(due, c.due) {
			t.Errorf("%s after %v: got %v, want %v", c.text, c.succeeded, due, c.due)
		}
	}
}
