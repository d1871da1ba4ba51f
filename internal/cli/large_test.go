package cli

import (
	"fmt"
	"strings"
	"testing"

	"tutti/test/testenv"
)

func TestTheCostOfManyFlagsIsLinear(t *testing.T) {
	amongFiles(t, nil)
	for _, form := range []string{
		"-x V%d=1", "-x V%d", "-x UNSET%d", "-genv V%d 1", "-env V%d 1", "--mca key%d 1", "-envlist V%d", "-host n%d",
	} {
		cost := func(count int) int {
			input := Input{}
			for i := range count {
				input.Args = append(input.Args, strings.Fields(fmt.Sprintf(form, i))...)
				input.Env = append(input.Env, fmt.Sprintf("V%d=0", i))
			}
			input.Args = append(input.Args, "app")
			return testenv.Allocated(func() {
				_, err := Parse(input)
				if err != nil {
					t.Error(err)
				}
			})
		}

		if few, many := cost(500), cost(4000); many > 16*few {
			t.Errorf("%s: 8 times the flags take %d times the memory, want at most 16", form, many/few)
		}
	}
}

func TestAHugeFileIsRefusedWithoutBeingSplit(t *testing.T) {
	const size = 4 << 20
	amongFiles(t, map[string]string{
		"lines": strings.Repeat("-q=x\n", size/5), "continued": "-q=x " + strings.Repeat("\\\n", size/32),
	})
	for _, line := range []string{"-rf lines", "-configfile lines", "-configfile continued"} {
		cost := testenv.Allocated(func() { refuses(t, map[string]string{line: ":1: "}) })
		if cost > 2*size {
			t.Errorf("%s: took %d MiB, want at most %d", line, cost>>20, 2*size>>20)
		}
	}
}

func TestTheNumberOfProgramsHasALimit(t *testing.T) {
	amongFiles(t, map[string]string{"apps": strings.Repeat("-n 1 a\n", maxPrograms+1)})
	refuses(t, map[string]string{"-configfile apps": "apps:131073: more programs than the limit of 131072"})
}

func TestAFileOfTooManyWordsIsRefusedBeforeAnyIsKept(t *testing.T) {
	amongFiles(t, map[string]string{
		"lines": strings.Repeat("-l\n", maxWords+1), "words": strings.Repeat("a=1 ", maxWords+1),
	})
	const want = "more words than the limit of 2097152"
	for _, line := range []string{"-configfile words", "-configfile lines", "--tune words", "-gtoolfile lines"} {
		cost := testenv.Allocated(func() { refuses(t, map[string]string{line: want}) })
		if limit := 8 * maxWords; cost > limit {
			t.Fatalf("%s: took %d MiB, want at most %d", line, cost>>20, limit>>20)
		}
	}
}
