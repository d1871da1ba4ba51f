// Package help words all that describes the command line: the help, the manual page, completion and the version.
package help

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/cli"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/mpilib"
)

const (
	helpWidth = 80
	synopsis  = "tutti [flags] program [args] [: [flags] program [args]]...\n" +
		cli.PoolUsage + "\n" + cli.StatusUsage + "\n" + cli.TopUsage + "\n" + cli.CancelUsage + "\n" +
		cli.DrainUsage + "\n" + cli.ShowUsage + "\n" + cli.DoctorUsage + "\ntutti help [TOPIC]\n"
	summary = "Starts a parallel job, whichever MPI built the program. pool queues many jobs on the same nodes. " +
		"status and top show your running jobs, and cancel and drain steer them. " +
		"show prints how a pool's jobs or a launch went. doctor checks nodes and an MPI library."
	flagRules = "Flags take one dash or two, and a value after a space or =. Those of Open MPI, MPICH, Intel MPI " +
		"and PALS work too."
)

// Text returns the help on a topic, a flag or "all", or else the first screen. It is false for an unknown topic.
// Scripts search the help of mpirun for flags, so under that name the first screen is all.
func Text(name, subject string) (text string, known bool) {
	if subject == "" && filepath.Base(name) == cli.TorchrunName {
		subject = cli.TorchrunName
	}
	if subject == "" && isAnotherLaunchers(name) || strings.EqualFold(subject, "all") {
		return allHelp(), true
	}
	for _, t := range topics() {
		if slices.Contains(strings.Fields(t.Names), strings.ToLower(subject)) {
			return t.help(), true
		}
	}

	isSubject := func(spelling string) bool { return withoutDashes(spelling) == withoutDashes(subject) }
	for _, t := range topics() {
		for _, flag := range cli.FlagsOf(t.name()) {
			if slices.ContainsFunc(flag.Spellings, isSubject) {
				return listed(entryOf(flag)) + "\nSee also: tutti help " + t.name() + "\n", true
			}
		}
	}

	if isAnotherLaunchers(name) {
		return allHelp(), false
	}
	return firstScreen(), subject == ""
}

// UnknownTopic is the error for a topic that Text does not know.
func UnknownTopic(subject string) error {
	return fmt.Errorf("help: %w", cli.UnknownValue(subject, append(topicNames(), "all")))
}

func heading() string {
	return "usage: " + strings.ReplaceAll(strings.TrimSpace(synopsis), "\n", "\n       ") + "\n\n" + wrap(summary, "")
}

func firstScreen() string {
	more := "tutti help TOPIC gives the rest, and so does man tutti. A TOPIC is a flag, all, or one of: " +
		strings.Join(topicNames(), ", ") + "."
	const statuses = "The exit status is that of the first rank to fail, 124 at a time limit, 125 for an error of " +
		"tutti's own, and 126 or 127 if the program cannot run."
	return heading() + "\nExamples:\n" + columns(texts().Examples) + "\nCommon flags:\n" + columns(texts().Flags) +
		"\n" + wrap(flagRules+" "+statuses, "") + "\n" + wrap(more, "")
}

func allHelp() string {
	text := heading() + "\n" + wrap(flagRules, "")
	for _, t := range topics() {
		text += "\n" + t.Title + ":\n" + t.body()
	}
	return text
}

func columns(entries []entry) (text string) {
	width := 0
	for _, e := range entries {
		width = max(width, len(e.Head))
	}
	for _, e := range entries {
		text += fmt.Sprintf("  %-*s  %s\n", width, e.Head, e.Text)
	}
	return text
}

func (t topic) help() string {
	if t.usage() != "" {
		return "usage: " + t.usage() + "\n\n" + t.body() + hostFlagsOf(t)
	}
	return t.Title + ":\n" + t.body()
}

func hostFlagsOf(t topic) string {
	if !strings.Contains(t.usage(), "[host flags]") {
		return ""
	}
	return "\nHost flags:\n" + listed(topic{Names: "hosts"}.entries()...)
}

func (t topic) body() string {
	var parts []string
	for paragraph := range strings.SplitSeq(t.About, "\n\n") {
		if paragraph != "" {
			parts = append(parts, wrap(paragraph, ""))
		}
	}
	for _, entries := range [][]entry{t.entries(), t.Examples} {
		if len(entries) > 0 {
			parts = append(parts, listed(entries...))
		}
	}
	return strings.Join(parts, "\n")
}

func listed(entries ...entry) (text string) {
	for _, e := range entries {
		text += wrap(e.Head, "  ") + wrap(e.Text, "        ")
	}
	return text
}

func isAnotherLaunchers(name string) bool {
	return job.Names("mpirun*", "mpiexec*", "orterun", "prterun")(filepath.Base(name))
}

func wrap(text, indent string) string { return wording.Wrap(text, indent, indent, helpWidth) }

// Version returns what --version prints. Build scripts search mpirun's for the name of an MPI or of its launcher,
// so under that name it names those of the MPI on PATH, and no others.
func Version(name string, env job.Env) string {
	if !isAnotherLaunchers(name) {
		return "tutti " + cli.Release + "\n"
	}
	return fmt.Sprintf("%s (tutti) %s\n%s", filepath.Base(name), cli.Release, describeMPI(mpilib.OnPath(env)))
}

func describeMPI(p mpilib.Program) string {
	if p.Library == mpilib.Unknown {
		return "MPI found on PATH: none\n"
	}

	text := fmt.Sprintf("MPI found on PATH: %v (%s)\n", p.Library, p.MPI)
	launcher := map[mpilib.Library]string{
		mpilib.OpenMPI4: "OpenRTE", mpilib.MPICH40: "HYDRA", mpilib.MPICH: "HYDRA",
		mpilib.IntelMPI: "the Intel(R) MPI Library",
	}[p.Library]
	if launcher != "" {
		text += "Accepts the flags of " + launcher + ".\n"
	}
	return text
}

func withoutDashes(flag string) string { return strings.TrimPrefix(strings.TrimPrefix(flag, "-"), "-") }
