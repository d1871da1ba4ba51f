package errscan

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/tree/link"
)

func rank(n int) job.Proc { return job.Proc{Job: job.First, Rank: n} }

func say(d *Scanner, from int, text string) string {
	return string(d.Read(link.Chunk{Proc: rank(from), Stream: job.Stderr, Data: []byte(text)}))
}

const traceback = `Traceback (most recent call last):
  File "/work/run.py", line 3, in <module>
    solve()
  File "/work/solver.py", line %d, in solve
    raise ValueError("bad mesh")
%s
`

func TestRanksAreGroupedByTheirLastError(t *testing.T) {
	d := New(true)
	say(d, 4, "At line 7 of file /src/a.f90\nFortran runtime error: End of file\n")
	say(d, 0, fmt.Sprintf(traceback, 1, "KeyError: 1"))
	say(d, 5, "ValueError: only a word\n")
	for _, n := range []int{2, 0, 1} {
		say(d, n, fmt.Sprintf(traceback, 12, "\x1b[1;35mValueError\x1b[0m: bad mesh"))
	}

	want := []Said{
		{"ValueError: bad mesh (solver.py:12)", job.First, []int{0, 1, 2}},
		{"Fortran runtime error: End of file (a.f90:7)", job.First, []int{4}},
	}
	if got := d.Exceptions(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	d.Forget(job.First)
	if got := d.Exceptions(); got != nil || d.count != 0 {
		t.Errorf("got %+v", got)
	}
}

func fatalBlock(pid int, problem string) string {
	return strings.ReplaceAll(fmt.Sprintf(`P An error occurred in MPI_Recv
P reported by process [2136351081,%d]
P %s
P MPI_ERRORS_ARE_FATAL (processes in this communicator will now abort,
P    and potentially your MPI job)
`, pid, problem), "P ", fmt.Sprintf("[vm:%d] *** ", pid))
}

func TestALibrarysErrorIsQuoted(t *testing.T) {
	for text, want := range map[string]Abort{
		fatalBlock(1, "MPI_ERR_TRUNCATE: message truncated"): {Error: "MPI_Recv: MPI_ERR_TRUNCATE: message truncated"},
		warning("n1", "ib9") + fatalBlock(1, "Unknown error"): {
			Error: "MPI_Recv failed", Cause: "WARNING: An invalid value was given for btl_tcp_if_include (Value: ib9)",
		},
		"Abort(9) on node 0 (rank 0 in comm 0): Fatal error in internal_Init: Other MPI error, error stack:\n" +
			"internal_Init(4).: MPI_Init(argc=0x7) failed\nfind(3)...: no provider\nopen(2)..: \nmy line: x\nlate(1): y\n": {
			Error: "MPI_Init: no provider",
		},
		"Abort(3) on node 1 (rank 1 in comm 0): application called MPI_Abort(MPI_COMM_WORLD, 3)\n": {Deliberate: true},
	} {
		d := New(true)
		say(d, 0, text)
		if got := d.AbortOf(rank(0)); got != want {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func warning(host, value string) string {
	const form = "WARNING: An invalid value was given for btl_tcp_if_include.  This\nvalue will be ignored.\n\n" +
		"  Local host: %s\n  Value:      %s\n"
	return rule + fmt.Sprintf(form, host, value) + rule
}

func TestOnlyRepeatsOfOpenMPIsBannersAreTakenOut(t *testing.T) {
	d, own := New(true), rule+"step 1 of 3\n"+rule
	for from, c := range []struct{ text, want string }{
		{warning("n1", "ib9") + own, warning("n1", "ib9") + own},
		{"a\n" + warning("n2", "ib9") + own + fatalBlock(1, "x"), "a\n" + own + fatalBlock(1, "x")},
		{warning("n2", "ib8") + fatalBlock(2, "x") + "b\n", warning("n2", "ib8") + "b\n"},
	} {
		if got := say(d, from, c.text); got != c.want {
			t.Errorf("rank %d: got %s", from, got)
		}
	}

	folded := d.Folded()
	if len(folded) != 2 || folded[0].Times != 2 || !reflect.DeepEqual(folded[1].Ranks, []int{1, 2}) {
		t.Errorf("got %+v", folded)
	}
	twice := warning("n1", "x") + warning("n1", "x")
	if got := say(New(false), 0, twice); got != twice {
		t.Errorf("got %s", got)
	}
}

func losesNothingElse(t *rapid.T) {
	piece := rapid.OneOf(rapid.SampledFrom([]string{rule, "\n", traceback, "Abort(", "At line ", "*** "}), rapid.String())
	d := New(true)
	for _, pieces := range rapid.SliceOf(rapid.SliceOf(piece)).Draw(t, "chunks") {
		text := strings.Join(pieces, "")
		if got := say(d, 0, text); got != text && !newForms().genuine.MatchString(text) {
			t.Fatalf("%q became %q", text, got)
		}
	}
	for _, said := range d.Exceptions() {
		if strings.ContainsAny(said.Text, "\n\x1b") {
			t.Fatalf("%q is no plain line", said.Text)
		}
	}
}

func TestOtherTextPassesUnchanged(t *testing.T) { rapid.Check(t, losesNothingElse) }

func FuzzScanner(f *testing.F) { f.Fuzz(rapid.MakeFuzz(losesNothingElse)) }
