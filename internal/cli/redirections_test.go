package cli

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
)

func TestAScriptsFilesAreKnownOnlyWhereTheyAreCertain(t *testing.T) {
	for line, want := range map[string]string{
		"./a 1 >out":                            "/work/out",
		`a "$B" ${C} 'd >e' \>f > 'o t' 2>&1`:   "/work/o t",
		"a <in 2>/tmp/err | sort >out":          "/tmp/err /work/out",
		"./mesh >scratch && mpirun a >out":      "/work/out",
		"mkdir -p r && cd r && cd s && a >out":  "/work/r/s/out",
		"-wdir r --script a >out":               "/work/r/out",
		"-host n1 --script a >/tmp/out":         "",
		"-x CDPATH=/runs --script cd r && a >o": "",

		"a >>out": "", "a >out.$N": "", "a >~/out": "", "a >*.out": "", "a >/dev/null": "", "a >/proc/self/comm": "",
		"a >&2": "", "a # >out": "", "a <<E >out": "", "a || b >out": "", "a; b >out": "", "a >out &": "",
		"[[ a > b ]]": "", "(( a > b ))": "", "a $(cd r; b >out)": "", "a `b >out`": "", "a ${B:-c >out}": "",
		"cd $R && a >out": "", "cd .. && a >out": "", "cd - && a >out": "", "cd && a >out": "",
		"pushd r && a >out": "", ". ./env && a >out": "", "A=b/c cd r && a >out": "", "./a | cd r && b >out": "",
		"a >out && mv out $N": "", "a >(b)": "", "a <>out": "",
	} {
		got := strings.Join(mustParseLine(t, lineInput, line).Redirected, " ")
		if got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestAShellMakesEachFileThatItIsCertainTo(t *testing.T) {
	words := rapid.SampledFrom([]string{
		"a", "'b >c'", `\>d`, ">e", "> 'f g'", "2>h", ">>i", "2>&1", `"$N"`, ">$N",
		"| echo", "|| echo", "&& echo", ";", "#",
	})
	starts := rapid.SampledFrom([]string{"echo", "mkdir r && cd r && echo", "/bin/true && echo"})
	root := t.TempDir()

	rapid.Check(t, func(t *rapid.T) {
		text := starts.Draw(t, "start") + " " + strings.Join(rapid.SliceOfN(words, 0, 4).Draw(t, "words"), " ")
		dir, _ := os.MkdirTemp(root, "")
		paths := redirectedFiles(text, dir, nil)
		if len(paths) == 0 {
			return
		}

		shell := exec.Command("/bin/sh", "-c", text)
		shell.Dir, shell.Env = dir, job.Env{"N=n", "PATH=/usr/bin:/bin"}
		_ = shell.Run()
		for _, path := range paths {
			_, err := os.Stat(path)
			if err != nil {
				t.Fatalf("%s: %v", text, err)
			}
		}
	})
}
