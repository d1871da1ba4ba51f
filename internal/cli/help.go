package cli

import (
	"fmt"
	"path/filepath"
	"strings"

	"tutti/internal/job"
	"tutti/internal/mpilib"
)

// Release is tutti's version.
const Release = "0.1.0"

const (
	helpWidth = 80
	synopsis  = "tutti [flags] program [args] [: [flags] program [args]]...\ntutti status [--stacks]\ntutti doctor [--json] [host flags] [program]\n"
	summary   = "Starts a parallel job, whichever MPI built the program. status shows where the ranks of your running jobs are. doctor checks nodes and an MPI library."
	flagRules = "Flags take one dash or two. A long flag can also be set in the environment: --grace 30 is TUTTI_GRACE=30."
)

// HelpText returns what --help prints.
func HelpText() string {
	var text strings.Builder
	text.WriteString("usage: " + strings.Replace(synopsis, "\n", "\n       ", 2) + "\n" + wrap(summary, ""))
	for _, g := range groups() {
		fmt.Fprintf(&text, "\n%s:\n", g.title)
		for _, o := range g.options {
			text.WriteString(wrap(o.usage(), "  ") + wrap(o.help, "        "))
		}
	}
	text.WriteString("\n" + wrap(flagRules, ""))
	return text.String()
}

func (o *option) usage() string {
	return strings.TrimSpace(strings.Join(o.spellings(), ", ") + " " + o.value)
}

func wrap(text, indent string) string { return job.Wrap(text, indent, indent, helpWidth) }

// VersionText returns what --version prints. Tools that call mpirun look there for the names of the launchers
// whose flags they know, so under that name it says which those are.
func VersionText(name string, env job.Env) string {
	if name = filepath.Base(name); !job.Names("mpirun*", "mpiexec*", "orterun", "prterun")(name) {
		return "tutti " + Release + "\n"
	}
	found := "none"
	if p := mpilib.OnPath(env); p.Library != mpilib.Unknown {
		found = fmt.Sprintf("%v (%s)", p.Library, p.MPI)
	}
	return fmt.Sprintf("%s (tutti) %s\nMPI found on PATH: %s\nAccepts the flags of Open MPI, MPICH (HYDRA), Intel(R) MPI and Cray PALS.\n", name, Release, found)
}
