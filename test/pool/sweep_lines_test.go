package pool

import (
	"testing"

	. "tutti/test/harness"
)

// fourCores lets four jobs run at once on any machine.
const fourCores = "--topology 'core:4 pu:1'"

func TestALineRunsOnceUnlessItGivesACount(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("jobs", "echo once\n-x A=1 echo flag\nmpirun -np 2 echo mpirun\ntutti echo tutti\n"+
		"mpiexec.hydra -n 1 echo hydra\n-ppn 2 echo pattern\n-n 0 echo all\n"+BinDir+"/tutti -n 3 echo path\n")

	s.Run("tutti pool %s --jobs jobs | sort | uniq -c | xargs", fourCores).Succeeds().
		Prints("4 all 1 flag 1 hydra 2 mpirun 1 once 3 path 2 pattern 1 tutti\n")
}

func TestAShellOperatorStartsNoLine(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("jobs", "touch ran\n-n 1 echo first > first.log 2>&1\n")
	s.Run("tutti pool --jobs jobs --log log; echo $?; ls").Prints("125\njobs\n").
		Says("^jobs:2: .*>", `sh -c`)

	s.Write("jobs", "sh -c 'echo first >first.log && echo second'\necho '>' \\; \"a|b\" # && false\n")
	s.Run("tutti pool --jobs jobs && cat first.log").Succeeds().PrintsLines("second", "> ; a|b", "first")
}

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
	s.Run("tutti pool --jobs jobs && cat a b").Succeeds().Prints("1\n2\n")

	s.Write("jobs", "--output dir=out:nocopy echo 1\n--output dir=out:nocopy echo 2\n")
	s.Run("tutti pool --jobs jobs && cat out/*/rank.0/stdout").Succeeds().PrintsLines("1", "2")
}

func TestALineThatThePoolRefusesReplacesItsReport(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("jobs", "--report r.json -n 3 true\n")
	const status = `grep -o '^{"version":1,"status":[0-9]*' r.json | cut -d: -f3`

	s.Run("tutti pool %s --jobs jobs; %s", fourCores, status).Prints("0\n")
	s.Run("tutti pool --topology 'core:2 pu:1' --jobs jobs 2>/dev/null; %s", status).Prints("125\n")
}
