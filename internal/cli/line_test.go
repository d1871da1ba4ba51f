package cli

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job/place"
)

var lineInput = Input{Name: "tutti", Dir: "/work"}

func TestALineAsksForOneRankUnlessItSaysOtherwise(t *testing.T) {
	const all = 0
	for line, want := range map[string]int{
		"a": 1, "mpirun a": 1, "-host n1:4,n2:4 a": 1, "--gpus-per-rank 1 a": 1, "a : b": 2, "a : -n 2 b": 3,
		"-n 5 a": 5, "-n 0 a": all, "-ppn 2 a": all, "--map-by ppr:1:socket a": all,
	} {
		command, err := ParseLine(lineInput, line)
		if err != nil {
			t.Fatalf("%s: got %v, want no error", line, err)
		}
		got := place.DemandOf(command.Spec, command.Hosts).Needs[0].Ranks
		if got != want {
			t.Errorf("%s: got %d ranks, want %d", line, got, want)
		}
	}
}

func TestALineMayBeginWithALaunchersName(t *testing.T) {
	for line, want := range map[string]struct{ argv, dialect string }{
		"tutti -n 2 a":         {"a", "Open MPI 5"},
		"mpirun a b":           {"a b", "Open MPI 5"},
		"mpiexec -genv A 1 a":  {"a", "Hydra, from the flag"},
		"mpiexec.hydra a":      {"a", "Hydra, from the name"},
		"orterun a":            {"a", "Open MPI 4, from the name"},
		"./mpirun -n 2 a":      {"./mpirun -n 2 a", ""},
		"mpirun.sh a":          {"mpirun.sh a", ""},
		"solver.intel a":       {"solver.intel a", "Open MPI 5"},
		"-n 1 mpirun a":        {"mpirun a", ""},
		"status":               {"status", ""},
		"mpirun -n 1 status a": {"status a", ""},
	} {
		command, err := ParseLine(lineInput, line)
		if err != nil {
			t.Fatalf("%s: got %v, want no error", line, err)
		}
		argv := strings.Join(command.Spec.Apps[0].Argv, " ")
		if argv != want.argv || !strings.HasPrefix(command.Dialect, want.dialect) {
			t.Errorf("%s: got %q as %s, want %+v", line, argv, command.Dialect, want)
		}
	}
}

func TestALineThatIsNoLaunchIsRefused(t *testing.T) {
	for line, want := range map[string]string{
		"prog a > log 2>&1":            "so > would",
		"prog a 2>log":                 "so > would",
		"prog a &> log":                "so &> would",
		"prog a &":                     "so & would",
		"prog -input in | tee out":     "so | would",
		"prog <in":                     "so < would",
		"cd dir ; prog":                "so ; would",
		"( cd dir ; prog ) &> log":     "so ( would",
		"export A=1 && prog":           "so && would",
		"mpirun -n 2 prog $(date)":     "so ( would",
		"prog `date`":                  "so ` would",
		"sh -c 'prog a' || true":       "so || would",
		"prog 'a":                      "not closed",
		"mpirun":                       "no program",
		"tutti --version":              "no program",
		"tutti pool --jobs more":       "`tutti pool` is none",
		strings.Repeat("a", MaxLine+1): "limit of 4 MiB",
	} {
		_, err := ParseLine(lineInput, line)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", line, err, want)
		}
	}
}

func TestAnOperatorIsAnArgumentJustWhenItIsQuoted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line, want, bare := "prog", []string{"prog"}, false
		for range rapid.IntRange(1, 5).Draw(t, "words") {
			operator := rapid.SampledFrom(strings.Split(operators, "")).Draw(t, "operator")
			form := rapid.SampledFrom([]string{"a?b", "a'?'b", `"a?"b`, `a\?b`}).Draw(t, "form")
			line += " " + strings.Replace(form, "?", operator, 1)
			want = append(want, "a"+operator+"b")
			bare = bare || form == "a?b"
		}

		command, err := ParseLine(lineInput, line+" # > ;")
		if bare != (err != nil) {
			t.Fatalf("%s: got %v, want an error only for an unquoted operator", line, err)
		}
		if !bare && !slices.Equal(command.Spec.Apps[0].Argv, want) {
			t.Fatalf("%s: got %q, want %q", line, command.Spec.Apps[0].Argv, want)
		}
	})
}

func FuzzScanWords(f *testing.F) {
	f.Add(`a '>' "b\"|" \; c && d # e`)
	f.Fuzz(func(t *testing.T, text string) {
		_, operator, err := scanWords(text)
		hasQuoting := strings.ContainsAny(text, `'"\#`)
		if err == nil && !hasQuoting && strings.ContainsAny(text, operators) != (operator != "") {
			t.Fatalf("%q: got the operator %q, want one just if the text has one", text, operator)
		}
	})
}
