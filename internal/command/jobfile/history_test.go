package jobfile

import (
	"strings"
	"testing"

	"tutti/internal/cli"
)

func lineIn(t *testing.T, text, env string) Line {
	input := cli.Input{Name: "tutti", Dir: "/work", Env: strings.Fields(env)}
	command, err := cli.ParseLine(input, text)
	if err != nil {
		t.Fatal(err)
	}
	return NewLine(cli.Line{Text: text}, command, cli.EnvironmentOfLines(input))
}

func TestASuccessStandsForALineUnlessAValueThatItNamesHasChanged(t *testing.T) {
	h := newHistory("/work")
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
	} {
		h.remember(c.line, h.circumstancesOf(lineIn(t, c.line, c.then)))
		got := h.claim(lineIn(t, c.line, c.now))
		if got != c.stands {
			t.Errorf("%s, with %q and then %q: got %v, want %v", c.line, c.then, c.now, got, c.stands)
		}
	}
}

func TestEqualValuesCannotBeMatchedAcrossNamesOrDirectories(t *testing.T) {
	line := lineIn(t, "sh -c 'a $A $B'", "A=same B=same")
	here, there := newHistory("/here").circumstancesOf(line), newHistory("/there").circumstancesOf(line)
	if here.variables["A"] == here.variables["B"] || here.variables["A"] == there.variables["A"] {
		t.Errorf("got %v and %v, want four different hashes", here.variables, there.variables)
	}
}
