package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/mpilib"
)

// Release is tutti's version.
const Release = "0.1.0"

const (
	helpWidth   = 80
	statusUsage = "tutti status [--stacks] [--json] [JOBID]"
	doctorUsage = "tutti doctor [--json] [host flags] [program]"
	poolUsage   = "tutti pool [host flags] [command | --jobs FILE --log LOG]"
	synopsis    = "tutti [flags] program [args] [: [flags] program " +
		"[args]]...\n" + poolUsage + "\n" + statusUsage + "\n" +
		doctorUsage + "\ntutti help [TOPIC]\n"
	summary = "Starts a parallel job, whichever MPI built the program. pool queues many jobs on the same nodes. " +
		"status " +
		"shows where the ranks of your running jobs are. doctor checks nodes and an MPI library."
	flagRules = "Flags take one dash or two, and a value after a space or =. Those of Open MPI, MPICH, Intel MPI " +
		"and PALS work too."
)

// HelpText returns the help on a topic, a flag or "all", or else the first screen. It is false for an unknown topic.
// Scripts search the help of mpirun for flags, so under that name the first screen is all.
func HelpText(name, subject string) (text string, known bool) {
	if subject == "" && isAnotherLaunchers(name) || strings.EqualFold(subject, "all") {
		return allHelp(), true
	}
	for _, t := range topics() {
		if slices.Contains(strings.Fields(t.names), strings.ToLower(subject)) {
			return t.help(), true
		}
	}
	for _, t := range topics() {
		isNamed := func(o *option) bool { return slices.Contains(o.bareNames(), bare(subject)) }
		if i := slices.IndexFunc(t.options(), isNamed); i >= 0 {
			return listed(t.options()[i].entry()) + "\nSee also: tutti help " + t.name() + "\n", true
		}
	}

	if isAnotherLaunchers(name) {
		return allHelp(), false
	}
	return firstScreen(), subject == ""
}

// UnknownTopic is the error for a topic that HelpText does not know.
func UnknownTopic(subject string) error {
	return within("help", unknownValue(subject, append(topicNames(), "all")))
}

func heading() string {
	return "usage: " + strings.ReplaceAll(strings.TrimSpace(synopsis), "\n", "\n       ") + "\n\n" + wrap(summary, "")
}

func firstScreen() string {
	more := "tutti help TOPIC gives the rest, and so does man tutti. A TOPIC is a flag, all, or one of: " +
		strings.Join(topicNames(), ", ") + "."
	const statuses = "The exit status is that of the first rank to fail, 124 at a time limit, 125 for an error of " +
		"tutti's own, and 126 or 127 if the program cannot run."
	return heading() + "\nExamples:\n" + columns(commonExamples()) + "\nCommon flags:\n" + columns(commonFlags()) +
		"\n" + wrap(flagRules+" "+statuses, "") + "\n" + wrap(more, "")
}

func allHelp() string {
	text := heading() + "\n" + wrap(flagRules, "")
	for _, t := range topics() {
		text += "\n" + t.title + ":\n" + t.body()
	}
	return text
}

func columns(entries []entry) (text string) {
	width := 0
	for _, e := range entries {
		width = max(width, len(e.head))
	}
	for _, e := range entries {
		text += fmt.Sprintf("  %-*s  %s\n", width, e.head, e.text)
	}
	return text
}

func topics() []topic { return slices.Concat(launchTopics(), commandTopics(), referenceTopics()) }

func topicNames() (names []string) {
	for _, t := range topics() {
		names = append(names, t.name())
	}
	return names
}

func (t topic) name() string { return strings.Fields(t.names)[0] }

func (t topic) options() []*option {
	for _, g := range append(slices.Clip(groups()), group{"pool", new(Pool).options()}) {
		if g.topic == t.name() {
			return g.options
		}
	}
	return nil
}

// entries lists its terms and its flags.
func (t topic) entries() []entry {
	entries := t.terms
	for _, o := range t.options() {
		entries = append(entries, o.entry())
	}
	return entries
}

func (t topic) help() string {
	if t.usage != "" {
		return "usage: " + t.usage + "\n\n" + t.body() + hostFlagsOf(t)
	}
	return t.title + ":\n" + t.body()
}

func hostFlagsOf(t topic) string {
	if !strings.Contains(t.usage, "[host flags]") {
		return ""
	}
	return "\nHost flags:\n" + listed(topic{names: "hosts"}.entries()...)
}

func (t topic) body() string {
	var parts []string
	for paragraph := range strings.SplitSeq(t.about, "\n\n") {
		if paragraph != "" {
			parts = append(parts, wrap(paragraph, ""))
		}
	}
	for _, entries := range [][]entry{t.entries(), t.examples} {
		if len(entries) > 0 {
			parts = append(parts, listed(entries...))
		}
	}
	return strings.Join(parts, "\n")
}

func listed(entries ...entry) (text string) {
	for _, e := range entries {
		text += wrap(e.head, "  ") + wrap(e.text, "        ")
	}
	return text
}

func (o *option) bareNames() (names []string) {
	for _, spelling := range o.spellings() {
		names = append(names, bare(spelling))
	}
	return names
}

func (o *option) entry() entry { return entry{o.usage(), o.help} }

func isAnotherLaunchers(name string) bool {
	return job.Names("mpirun*", "mpiexec*", "orterun", "prterun")(filepath.Base(name))
}

func (o *option) usage() string {
	return strings.TrimSpace(strings.Join(o.spellings(), ", ") + " " + o.value)
}

func wrap(text, indent string) string { return wording.Wrap(text, indent, indent, helpWidth) }

// VersionText returns what --version prints. Build scripts search mpirun's for the name of an MPI or of its launcher,
// so under that name it names those of the MPI on PATH, and no others.
func VersionText(name string, env job.Env) string {
	if !isAnotherLaunchers(name) {
		return "tutti " + Release + "\n"
	}
	return fmt.Sprintf("%s (tutti) %s\n%s", filepath.Base(name), Release, describeMPI(mpilib.OnPath(env)))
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
