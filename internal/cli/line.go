package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tutti/internal/job"
)

// MaxLine is the size of the longest line in a file of jobs. By default Linux lets a program have half as much.
const MaxLine = 4 << 20

// ParseLine reads one line of a file of jobs, which is the arguments of a launch, or a launcher's name and those.
func ParseLine(input Input, line string) (job.Command, error) {
	words, err := wordsOfLine(line)
	if err != nil {
		return job.Command{}, err
	}

	input.Args = words
	if len(words) > 0 && isLauncher(words[0]) {
		input.Name, input.Args = words[0], words[1:]
		err = refuseSubcommand(input)
	}
	if err != nil {
		return job.Command{}, err
	}

	p := newParser(input)
	err = p.parse()
	if err == nil && p.Mode != Run {
		err = errNoProgram()
	}
	if err == nil && p.Command.Stdin != job.NoRank && slices.Contains(p.Command.ForRanks, "--stdin") {
		err = job.Errorf("--stdin: the jobs of a file have no stdin").Advise("write sh -c 'COMMAND <FILE'")
	}
	p.Command.Spec.Policy.Single = !p.allSlots
	return p.Command, err
}

func wordsOfLine(line string) ([]string, error) {
	if len(line) > MaxLine {
		return nil, job.Errorf("the line is longer than the limit of %d MiB", MaxLine>>20).
			Advise("give the program its input in a file")
	}

	words, operator, err := scanWords(line)
	if operator != "" {
		return nil, job.Errorf("no shell reads this line, so %.3s would become an argument", operator).
			Advise("write sh -c 'COMMAND' in the program's place, or quote %.3s if it is meant as one", operator)
	}
	return words, err
}

// isLauncher takes a path only for tutti's own, so that the user's ./mpirun stays a program.
func isLauncher(word string) bool {
	name := filepath.Base(word)
	stem, suffix, _ := strings.Cut(name, ".")
	plain := slices.Contains([]string{"tutti", "mpirun", "mpiexec"}, stem)
	named := plain && name == stem || (plain || suffix == "") && dialectNamed(name) != 0
	return named && (name == word || isThisProgram(word))
}

func isThisProgram(path string) bool {
	named, errNamed := os.Stat(path)
	own, errOwn := os.Stat("/proc/self/exe")
	return errNamed == nil && errOwn == nil && os.SameFile(named, own)
}

func refuseSubcommand(input Input) error {
	if len(input.Args) == 0 || !slices.Contains(strings.Fields(Subcommands), input.Args[0]) {
		return nil
	}
	return job.Errorf("a line is a launch, and `tutti %s` is none", input.Args[0]).
		Advise("a program of that name is ./%s", input.Args[0])
}

// NamedVariables returns the names, for job.Names, of the variables on which a parsed line depends by its own words.
// Those are $NAME, for a shell that it runs, and what its flags pass on.
func NamedVariables(line string, command job.Command) (names []string) {
	for _, match := range dollarName.FindAllStringSubmatch(line, -1) {
		names = append(names, match[1])
	}

	for _, setting := range command.Given {
		passesOn := slices.Contains([]string{"x", "genvlist", "envlist"}, setting.Name)
		if passesOn && setting.Origin == commandLine && !strings.Contains(setting.Value, "=") {
			names = append(names, strings.Split(setting.Value, ",")...)
		}
	}
	return names
}

var dollarName = regexp.MustCompile(`\$\{?([A-Za-z_]\w*)`)

// EnvironmentOfLines returns the variables that every line starts with: tutti's own, and those that files and
// variables set for the ranks. TUTTI_WDIR stands for the working directory, wherever that was set.
func EnvironmentOfLines(input Input) job.Env {
	input.Args = nil
	p := newParser(input)
	_ = p.readDefaults() // ParseLine gives the error, unless the line overrides that setting

	env := input.Env.With(p.variables.everyone)
	if p.app.Dir != "" {
		env = env.With(job.Env{"TUTTI_WDIR=" + p.app.Dir})
	}
	return env
}
