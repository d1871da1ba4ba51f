package pool

import (
	"testing"

	. "tutti/test/harness"
)

// fourCores lets four jobs run at once on any machine.
const fourCores = "--topology 'core:4 pu:1'"

// A sweep's first line and its last match these.
const opening, closing = `^\S+: \d+ of \d+ lines? done, \d+ left`, `^\d+ cores?, \d+% busy for `

func TestAFileWithNoJobIsRefused(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	for _, text := range []string{"", "\ufeff# to do\r\n\r\n"} {
		s.Write("jobs", text)
		s.Run("tutti pool --jobs jobs --log log; echo $?; ls").Prints("125\njobs\n").Says("jobs holds no job", "")
	}
}

func TestTwoLinesCannotWriteOneFile(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	for text, want := range map[string]string{
		"-outfile out echo a\n-errfile ./out echo b\n":                  "^jobs:2: line 1 writes .*/out too",
		"--report r.json true\n--report r.json false\n":                 "^jobs:2: line 1 writes .*/r.json too",
		"--output-filename out echo a\n--output-filename out/ echo b\n": "^jobs:2: line 1 writes .*/out/1/rank.0/",
		"-n 2 -outfile-pattern out.%r echo a\n-outfile out.1 echo b\n":  "^jobs:2: line 1 writes .*/out.1 too",
		"--report log true\n": "^jobs:1: .*/log is the pool's --log",
		"-outfile-pattern out.%r echo a\n-outfile-pattern jobs echo b\n": "^jobs:2: .*/jobs is the file of jobs",
	} {
		s.Write("jobs", text)
		s.Run("tutti pool --jobs jobs --log log; echo $?; ls").Prints("125\njobs\n").Says(want, "")
	}

	s.Write("jobs", "-outfile a -errfile /dev/null echo 1\n-outfile b -errfile /dev/null echo 2\n")
	s.Run("tutti pool -q --jobs jobs && cat a b").Succeeds().Prints("1\n2\n")

	s.Write("jobs", "--output dir=out:nocopy echo 1\n--output dir=out:nocopy echo 2\n")
	s.Run("tutti pool -q --jobs jobs && cat out/*/rank.0/stdout").Succeeds().PrintsLines("1", "2")
}
