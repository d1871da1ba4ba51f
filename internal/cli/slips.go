package cli

import (
	"fmt"
	"regexp"
	"strings"

	"tutti/internal/job/wording"
)

// slip guesses why a word that is no program stands in a program's place, from it and the words of the flag before.
func slip(program string, flag []string) string {
	last := ""
	if len(flag) > 0 {
		last = flag[len(flag)-1]
	}
	name, _, assigns := strings.Cut(program, "=")

	switch {
	case strings.IndexAny(program, "‐‑‒–—−") == 0:
		return "its dash is a typographic one, as when pasted from a document; type it again as -"
	case strings.HasSuffix(last, ","):
		return fmt.Sprintf("a list has no space after its commas: %s %s%s", flag[0], wording.Show(last), wording.Show(program))
	case assigns && regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(name):
		return "to set a variable for the ranks, write " + wording.CommandLine([]string{"-x", program})
	case len(flag) == 2 && bare(flag[0]) == "x" && !strings.Contains(last, "=") && !strings.HasPrefix(program, "./"):
		return "if that is the value of " + wording.Show(last) + ", write " + wording.CommandLine([]string{"-x",
			last + "=" + program})
	case strings.ContainsAny(program, " \t"):
		return "if those are a program and its arguments, leave out the quotes around them"
	}
	return ""
}

// withoutProgram names a flag that seems to have taken the program for its value.
func withoutProgram(flag []string) error {
	failure := errNoProgram()
	if len(flag) < 2 {
		return failure
	}

	name, _, _ := strings.Cut(flag[0], "=")
	o, last := findOption(bare(name)), flag[len(flag)-1]
	if len(flag) > 2 || strings.HasPrefix(last, "./") {
		const form = "%s took %s as its value; usage: %[1]s %[3]s program"
		failure.Failure = failure.Advise(form, name, wording.CommandLine([]string{last}), o.value)
	}
	return failure
}

// strangersFlag says what to use for another launcher's flag that looks like one of tutti's, or gives "".
func strangersFlag(name string) string {
	return map[string]string{
		"ntasks":          "it is srun's; here it is -n",
		"ntasks-per-node": "it is srun's; here it is -ppn",
		"cpus-per-task":   "it is srun's; here it is --cpus-per-rank",
		"gpus-per-task":   "it is srun's; here it is --gpus-per-rank",
		"mem":             "it is srun's, for a node; here it is --mem-per-rank, for each rank",
		"mem-per-cpu":     "it is srun's; here it is --mem-per-rank, for each rank",
		"nodelist":        "it is srun's; here it is -host",
		"nodes":           "it is srun's; tutti uses the nodes that its ranks need, and -ppn sets the ranks on each",
		"mpi":             "it is srun's; leave it out, since tutti serves PMIx and PMI together",
		"name":            "it is for a line of `tutti pool --jobs`, whose folders it names under --results",
	}[name]
}

// joinedCount reads -n2 and -np2, as srun's users write.
func joinedCount(word string) (flag, count string, joined bool) {
	flag = strings.TrimRight(word, "0123456789")
	return flag, word[len(flag):], flag != word && (flag == "-n" || flag == "-np")
}
