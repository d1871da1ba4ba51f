package table

import (
	"bufio"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func example() Table {
	return Table{
		{Head: "N", Number: true, Cells: []string{"7", "12"}},
		{Head: "HOSTS", Least: 9, Spare: 2, Cells: []string{"node[001-064]", ""}},
		{Head: "TIME", Spare: 1, Number: true, Cells: []string{"1.50s", "12m00s"}},
		{Head: "COMMAND", Least: 14, Cells: []string{"./heat --steps 1000 --dt 0.25", "./plot"}},
		{Head: "CAUSE", Below: true, Cells: []string{"", "rank 0 on n1 was killed by SIGSEGV"}},
	}
}

func fitted(t Table, width int) (string, []string) {
	var text strings.Builder
	out := bufio.NewWriter(&text)
	omitted := t.WriteFitted(out, width)
	_ = out.Flush()
	return text.String(), omitted
}

func whole(t Table) string {
	var text strings.Builder
	out := bufio.NewWriter(&text)
	t.Write(out)
	_ = out.Flush()
	return text.String()
}

func TestAWholeTableHasALineForEachRow(t *testing.T) {
	want := ` N  HOSTS            TIME  COMMAND                        CAUSE
 7  node[001-064]   1.50s  ./heat --steps 1000 --dt 0.25  -
12  -              12m00s  ./plot                         rank 0 on n1 was killed by SIGSEGV
`
	if got := whole(example()); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestOneHugeCellDoesNotWidenTheOtherRows(t *testing.T) {
	cells := slices.Repeat([]string{"x"}, 1000)
	cells[0] = strings.Repeat("y", 100_000)
	got := whole(Table{{Head: "A", Cells: cells}, {Head: "B", Cells: cells}})
	if len(got) > 400_000 || !strings.Contains(got, cells[0]) {
		t.Errorf("it has %d bytes", len(got))
	}
}

func TestANarrowTerminalLosesTheSpareColumnsAndTheMiddleOfTexts(t *testing.T) {
	want := ` N    TIME  COMMAND
 7   1.50s  ./heat -...--dt 0.25
12  12m00s  ./plot
      rank 0 on n...d by SIGSEGV
`
	got, omitted := fitted(example(), 32)
	if got != want || !slices.Equal(omitted, []string{"HOSTS"}) {
		t.Errorf("without %v, got\n%s", omitted, got)
	}
}

func TestNoLineIsWiderThanTheTerminal(t *testing.T) {
	text := rapid.StringOf(rapid.RuneFrom([]rune("ab é熱\u0301🔥")))
	rapid.Check(t, func(t *rapid.T) {
		table, width := example(), rapid.IntRange(11, 120).Draw(t, "width")
		for _, column := range []int{1, 3, 4} {
			table[column].Cells[0] = text.Draw(t, "cell")
		}

		got, _ := fitted(table, width)
		for line := range strings.SplitSeq(got, "\n") {
			if Width(line) > width || !utf8.ValidString(line) {
				t.Fatalf("%q does not fit", line)
			}
		}
	})
}

func TestWidthsAndCuts(t *testing.T) {
	if got := Width("a熱e\u0301🔥"); got != 6 {
		t.Errorf("the width is %d", got)
	}
	for got, want := range map[string]string{
		Cut("0123456789", 10):    "0123456789",
		Cut("0123456789", 9):     "012...789",
		Cut("熱熱熱熱熱熱", 10):        "熱...熱熱",
		CutBytes("ééééééééé", 9): "é...é",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
