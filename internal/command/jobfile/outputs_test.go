package jobfile

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/cli"
)

// clashOf returns the number of the line that is refused, or 0.
func clashOf(t rapid.TB, dir string, lines ...string) int {
	outputs := NewOutputs(dir)
	outputs.Reserve(dir+"/log.1", "the log")
	for i, line := range lines {
		parsed, err := cli.ParseLine(cli.Input{Name: "tutti", Dir: dir}, line+" true")
		if err != nil {
			t.Fatal(err)
		}
		outputs.Add(i+1, parsed)
	}
	line, _ := outputs.Clash()
	return line
}

func TestLinesClashJustIfTheyCanWriteOneFile(t *testing.T) {
	dir := t.TempDir()
	for link, target := range map[string]string{"here": ".", "alias": "a"} {
		err := os.Symlink(target, dir+"/"+link)
		if err != nil {
			t.Fatal(err)
		}
	}

	for lines, want := range map[string]int{
		"-outfile a; -outfile b; -errfile here/a":                          3,
		"-outfile a; --report alias":                                       2,
		"-outfile new/deep/a; -outfile here/new/./deep/a":                  2,
		"-outfile %s; -outfile stdout":                                     2,
		"-outfile a.%r.%r; -outfile a.%r.%r":                               2,
		"--output file=a; --output file=a":                                 2,
		"-n 11 -outfile case1%r; -outfile case11%r":                        2,
		"-outfile a.7; -n 0 -outfile a.%r":                                 2,
		"-outfile a.%h; -outfile a.%h":                                     2,
		"-host n1 -outfile a.%h; -outfile a.%h":                            2,
		"-host n1 -outfile a.%h; -host N1 -outfile a.%h":                   2,
		"-n 2 -outfile log.%r":                                             1,
		"-n 1 -outfile log.%r":                                             0,
		"-outfile a -errfile a; -outfile b -errfile b":                     0,
		"-n 10 -outfile case1%r; -outfile case11%r":                        0,
		"-n 9 -outfile a.%r; -outfile a.01":                                0,
		"-outfile a.%%r; -outfile a.0":                                     0,
		"-host n1 -outfile a.%h; -host n2 -outfile a.%h":                   0,
		"-outfile a.%P; -outfile a.%P":                                     0,
		"--output dir=a; --output dir=a":                                   0,
		"--output dir=a; --output-filename a":                              2,
		"--output dir=a -outfile b; --output dir=a -outfile b":             2,
		"-outfile /dev/null; -outfile /dev/null":                           0,
		"--report /dev/stdout -outfile a; --report /dev/stdout -errfile b": 0,
	} {
		got := clashOf(t, dir, strings.Split(lines, "; ")...)
		if got != want {
			t.Errorf("%s: got a clash in line %d, want %d", lines, got, want)
		}
	}
}

func TestNumberedFilesClashAsTheirListsDo(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		var lines []string
		writers, want := map[string]int{}, false
		for line := range 3 {
			pattern := rapid.StringMatching(`out[01]{0,2}(%r)?`).Draw(t, "pattern")
			ranks := rapid.IntRange(1, 120).Draw(t, "ranks")
			lines = append(lines, fmt.Sprintf("-n %d -outfile %s", ranks, pattern))
			for rank := range ranks {
				file := strings.Replace(pattern, "%r", fmt.Sprint(rank), 1)
				earlier, written := writers[file]
				want = want || written && earlier != line
				writers[file] = line
			}
		}

		got := clashOf(t, dir, lines...) != 0
		if got != want {
			t.Fatalf("%q: got a clash: %v, want %v", lines, got, want)
		}
	})
}
