package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// example is a "$ command" of a page, and the lines below it.
type example struct{ command, output string }

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + name)
	Must(t, err)
	return string(text)
}

func examplesIn(text string) (examples []example) {
	found := regexp.MustCompile(`(?m)^    \$ (.*)\n((?:\n?    [^$].*\n)*)`).FindAllStringSubmatch(text, -1)
	for _, match := range found {
		examples = append(examples, example{match[1], regexp.MustCompile(`(?m)^    `).ReplaceAllString(match[2], "")})
	}
	return examples
}

// pattern lets a line of "..." stand for any lines, and those dots within a line for any text. A drawing has dots of its own.
func (e example) pattern() string {
	var pattern string
	for line := range strings.Lines(e.output) {
		switch {
		case line == "...\n":
			pattern += `(?:.*\n)*`
		case strings.Contains(line, "#"):
			pattern += regexp.QuoteMeta(line)
		default:
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, `.*`)
		}
	}
	return `\A` + pattern + `\z`
}

// followPage runs a page's examples in one shell, as a reader would. Showing a file that is not there yet writes it.
func followPage(s *Shell, text string) {
	s.T.Helper()
	const mark = "@@ next @@\n"
	examples := examplesIn(strings.ReplaceAll(text, "/opt/", s.Dir+"/opt/"))
	script := "exec 2>&1 </dev/null; [ ! -e prelude ] || . ./prelude\n"
	for _, e := range examples {
		if file, shown := strings.CutPrefix(e.command, "cat "); shown && !strings.Contains(file, " ") {
			script += fmt.Sprintf("cat >%s <<'END'\n%sEND\n", file, e.output)
		}
		script += e.command + "\nstatus=$?; printf '" + mark + "'; (exit $status)\n"
	}

	ran := s.Start(script).WaitFor(5 * HangLimit) // One page has a study of hundreds of launches.
	outputs := strings.Split(ran.Stdout, mark)
	if len(examples) == 0 || len(outputs) != len(examples)+1 {
		s.T.Fatalf("%d examples ran as\n%v", len(examples), ran)
	}
	for i, e := range examples {
		if !regexp.MustCompile(e.pattern()).MatchString(outputs[i]) {
			s.T.Errorf("$ %s\ngot:\n%swant:\n%s", e.command, outputs[i], e.output)
		}
	}
}

// asReader has Open MPI as its mpicc, and hears nothing of the few cores that tests may have.
func asReader(s *Shell) *Shell {
	s.Write("bin/mpicc", "#!/bin/sh\nexec "+testenv.Tool(s.T, "mpicc.openmpi")+` "$@"`)
	return s.With("PATH="+s.Dir+"/bin:"+s.Env.Get("PATH"), "TUTTI_QUIET=1")
}

func TestTheManualsExamples(t *testing.T) {
	for _, page := range []string{"placement.md", "migrating.md", "settings.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			followPage(NewShell(t), readPage(t, page))
		})
	}
}

func TestTheWalkThrough(t *testing.T) {
	t.Parallel()
	followPage(asReader(NewCluster(t, 2)), readPage(t, "start.md"))
}

func TestTheStudy(t *testing.T) {
	t.Parallel()
	_, study, _ := strings.Cut(readPage(t, "pools.md"), "## A study, step by step\n")
	study, _, _ = strings.Cut(study, "\n## ")
	source, err := os.ReadFile("../../examples/heat.c")
	Must(t, err)

	s := asReader(NewCluster(t, 3)).With(QuickInit...)
	s = s.With("TUTTI_QUIET=0", "OMPI_MCA_mpi_yield_when_idle=1") // The nodes share the machine's cores.
	s.Write("examples/heat.c", string(source))
	s.Run("mkdir apps").Succeeds()
	s.On("n3").Run("mount -t tmpfs none %s/apps", s.Dir).Succeeds()
	followPage(s, study)

	// Each case has an answer of its own, which is that of a launch outside the pool.
	s.Run("cat out/*/stdout | grep answer | sort -u | wc -l").Prints("240\n")
	s.Run("tutti -n 2 apps/heat 240 >alone; cat out/line-240.*/stdout | cmp - alone").Succeeds()
}

func TestTheAdministratorsPage(t *testing.T) {
	t.Parallel()
	const modules = "/usr/share/modules/init/bash"
	_, err := os.Stat(modules)
	testenv.Need(t, err == nil, "environment-modules")

	s := NewPlugInCluster(t, 2, "TESTCLUSTER_AFFINITY=1", "TESTCLUSTER_CPUS=2").With(QuickInit...)
	const prelude = ". %s; mkdir build; ln -s %s/tutti build/; ln -s %[2]s/%s locality"
	s.Write("prelude", fmt.Sprintf(prelude, modules, BinDir, OpenMPI4.Build(t, "locality")))
	followPage(s, readPage(t, "admin.md"))
}

func TestTheRecipes(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	Must(t, err)
	for _, recipe := range strings.Split(readPage(t, "recipes.md"), "\n## ")[1:] {
		title, _, _ := strings.Cut(recipe, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			var s *Shell
			switch {
			case strings.Contains(recipe, "$ sbatch"):
				s = NewCluster(t, 3)
			case strings.Contains(recipe, "apptainer exec"):
				s = AsUser(t, 1).WithImage()
			case strings.Contains(recipe, "--gpus-per-rank"):
				s = NewShell(t)
				s = s.With("TUTTI_TOPOLOGY=" + strings.Fields(s.WithGPUs())[1])
			case strings.Contains(recipe, "python"):
				s = NewShell(t)
				s = s.With("PATH=" + s.Env.Get("PATH") + ":" + testenv.Conda(t, "openmpi5") + "/bin")
			default:
				s = NewShell(t)
			}

			s = asReader(s)
			for _, name := range []string{"heat.c", "locality.c"} {
				source, err := os.ReadFile(examples + "/" + name)
				Must(t, err)
				s.Write("examples/"+name, string(source))
			}
			if strings.Contains(recipe, "./locality") {
				s.Run("mpicc -o locality examples/locality.c").Succeeds()
			}
			followPage(s, recipe)
		})
	}
}
