package cli

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// MaxLine is the size of the longest line in a file of jobs. By default Linux lets a program have half as much.
const MaxLine = 4 << 20

// Job is a parsed line of a file of jobs.
type Job struct {
	Command job.Command
	// Name is that of --name, or "".
	Name string
	// Script means that Command runs a shell, whose launches are to queue in the pool.
	Script bool
	// Variables names, for job.Names, those on whose values the line's work depends. Defaults holds the pool's flags
	// on which it does, as FLAG=VALUE.
	Variables []string
	Defaults  job.Env
	// Redirected lists the files that a script is certain to write, by their absolute paths.
	Redirected []string
	// recurring is the parser's.
	recurring []string
}

// lineOptions are those that only a line has.
func lineOptions(j *Job) []*option {
	return []*option{
		{names: "--name", value: "NAME", help: "on a line: the name of its folders under --results",
			set: func(_ *parser, v string) error {
				j.Name = v
				return checkName(v)
			}},
		{names: scriptFlag, help: "on a line: its rest is a shell command, and the flags before are defaults for that",
			set: func(*parser, string) error {
				return job.Errorf("a shell command must follow").Advise("write %s COMMAND after the line's flags", scriptFlag)
			}},
	}
}

func checkName(name string) error {
	const longest = 200
	isOdd := func(r rune) bool { return r == '/' || !unicode.IsPrint(r) || r == unicode.ReplacementChar }
	if name == "" || len(name) > longest || name[0] == '.' || strings.ContainsFunc(name, isOdd) {
		return job.Errorf("%s cannot name a folder", wording.Cut(wording.Show(name), 60)).
			Advise("use up to %d bytes of printable text, with no slash and no dot at the start", longest)
	}
	return nil
}

// ParseLine reads one line of a file of jobs. One that starts with a flag is a launch, and any other a shell command.
// A command that is no more than a call of a launcher needs no shell, and is that launch.
func ParseLine(input Input, line string) (Job, error) {
	if len(line) > MaxLine {
		return Job{}, job.Errorf("the line is longer than the limit of %d MiB", MaxLine>>20).
			Advise("give the program its input in a file")
	}

	flags, text, isScript := cutScript(line)
	if isScript {
		return parseScript(input, flags, text)
	}

	words, syntax, err := scanWords(line)
	startsWithFlag := strings.HasPrefix(line, "-")
	switch {
	case startsWithFlag && syntax.operator != "":
		return Job{}, errOperator(syntax.operator, line)
	case startsWithFlag && err != nil:
		return Job{}, err
	case startsWithFlag:
		input.Args = words
		j, err := parseLaunch(input, line)
		if err == nil {
			err = checkForInnerLauncher(j.Command)
		}
		return j, err
	case err == nil && syntax == shellSyntax{} && isLaunch(words):
		call := input
		call.Name, call.Args = words[0], words[1:]
		j, err := parseLaunch(call, line)
		if !errors.Is(err, errOnlyPrints) {
			return j, err
		}
	}
	return parseScript(input, nil, line)
}

// errOnlyPrints is for arguments such as --version.
var errOnlyPrints = errors.New("no program to run, since these flags only print something")

func errOperator(operator, line string) error {
	way := "start the line with mpirun to make it a shell command"
	if strings.Contains(" "+line, " --name") { // A launch in a shell command has no such flag.
		way = "write --name NAME --script and then a shell command"
	}
	return job.Errorf("no shell reads a line that starts with a flag, so %.3s would become an argument", operator).
		Advise("%s, or quote %.3s", way, operator)
}

// checkForInnerLauncher refuses a line such as --name a mpirun -n 8 app, whose ranks would share one core. A line that
// gives a count before the launcher asks for just that.
func checkForInnerLauncher(command job.Command) error {
	isOwnCount := func(s job.Setting) bool {
		o := findOption(s.Name)
		return o != nil && s.Origin == commandLine && o.isOneOf("n N ppn")
	}
	argv := command.Spec.Apps[0].Argv
	if !isLaunch(argv) || slices.ContainsFunc(command.Given, isOwnCount) {
		return nil
	}

	launcher := wording.Show(argv[0])
	return job.Errorf("a line that starts with a flag is a launch itself, so %s would run as its rank", launcher).
		Advise("leave out %s, or write %s before it", launcher, scriptFlag)
}

func isLaunch(words []string) bool {
	isSubcommand := len(words) > 1 && slices.Contains(strings.Fields(Subcommands), words[1])
	return len(words) > 0 && isLauncher(words[0]) && !isSubcommand
}

// parseLaunch takes the line only to find the variables that it names.
func parseLaunch(input Input, line string) (j Job, err error) {
	p := newParser(input)
	p.own = lineOptions(&j)
	err = p.parse()
	if err == nil && p.Mode != Run {
		err = errOnlyPrints
	}
	if err == nil && p.Command.Stdin != job.NoRank && slices.Contains(p.Command.ForRanks, "--stdin") {
		err = job.Errorf("--stdin: the jobs of a file have no stdin").Advise("write sh -c 'COMMAND <FILE'")
	}

	j.Command, j.recurring = p.Command, p.recurring
	j.Command.Spec.Policy.Single = !p.allSlots
	j.Variables, j.Defaults = dependencies(line, j.Command.Given)
	return j, err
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

// dependencies finds what decides a line's work beside its text: $NAME, for a shell that it runs; what its flags pass
// on; and the variables and counts that the pool's flags give it. TUTTI_WDIR moves it to another directory.
func dependencies(line string, given []job.Setting) (variables []string, defaults job.Env) {
	variables = []string{"TUTTI_WDIR"}
	for _, match := range dollarName.FindAllStringSubmatch(line, -1) {
		variables = append(variables, match[1])
	}

	for _, s := range given {
		o, ofPool := findOption(s.Name), s.Origin == poolOrigin
		switch {
		case o == nil, !ofPool && s.Origin != commandLine:
		case o.isOneOf("x genvlist envlist") && !strings.Contains(s.Value, "="):
			variables = append(variables, strings.Split(s.Value, ",")...)
		case ofPool && o.isOneOf("x genv env"):
			variables = append(variables, s.Value[:strings.IndexAny(s.Value+" ", "= ")])
		case ofPool && o.isOneOf("n N ppn"):
			defaults = append(defaults, "-"+o.longName()+"="+s.Value)
		}
	}
	return variables, defaults
}

var dollarName = regexp.MustCompile(`\$\{?([A-Za-z_]\w*)`)

// EnvironmentOfLines returns the variables that every line starts with: tutti's own, and those that files,
// variables and the pool's flags set for the ranks. TUTTI_WDIR stands for the working directory, wherever that was set.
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
