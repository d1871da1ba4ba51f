package pmi

import (
	"strings"
	"testing"

	"tutti/test/testenv"
)

func TestASpawnsArgumentOfManyLinesIsReadWholeAtLinearCost(t *testing.T) {
	argument := "a" + strings.Repeat("\nb", 20000) + "\n\n\nc"
	request := "mcmd=spawn\ntotspawns=1\nspawnssofar=1\narg1=" + argument + "\narg2=d\nendcmd\n"

	var got Command
	var err error
	cost := testenv.Allocated(func() { got, err = NewReader(strings.NewReader(request)).Next() })
	if err != nil {
		t.Fatal(err)
	}

	fields := got.Blocks[0].Fields
	if len(fields) != 4 || fields[2].Value != argument || fields[3].Value != "d" {
		t.Errorf("got %d fields and an argument of %d bytes, want 4 and %d",
			len(fields), len(fields[2].Value), len(argument))
	}
	if cost > 100*len(request) {
		t.Errorf("took %d bytes for each of the request, want at most 100", cost/len(request))
	}
}
