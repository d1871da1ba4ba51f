package cli

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tutti/internal/job"
)

const (
	scriptFlag = "--script"
	// maxScript is the longest argument that Linux passes to a program.
	maxScript = 128<<10 - 1
	// onceOnlyFlags would do harm if they acted on a script and then again on its launches.
	onceOnlyFlags = "wdir timeout report outfile errfile output-filename output-directory"
	// scriptsOwnFlags act on a script as a whole. Its launches inherit their effect, and must not get them again.
	scriptsOwnFlags = onceOnlyFlags + " x genv env"
	// scriptSettingsVariable lists those that its launches will meet again, in a file or another launcher's variable.
	scriptSettingsVariable = "TUTTI_SCRIPT_SETTINGS"
)

// cutScript parts a line of the form FLAGS --script COMMAND. After a program's name, that word is only an argument.
func cutScript(line string) (flags []setting, text string, found bool) {
	head, text, found := strings.Cut(strings.ReplaceAll(" "+line, "\t", " "), " "+scriptFlag+" ")
	if !found || !strings.HasPrefix(line, "-") {
		return nil, "", false
	}

	words, syntax, err := scanWords(head)
	if err != nil || syntax.operator != "" {
		return nil, "", false
	}
	flags, err = settingsOf(words, lineOptions(new(Job))...)
	return flags, line[len(line)-len(text):], err == nil
}

// parseScript gives a shell command what one rank would get. What concerns several is left to its launches.
func parseScript(input Input, flags []setting, text string) (Job, error) {
	if len(text) > maxScript {
		return Job{}, job.Errorf("the shell command is longer than Linux's limit of %d KiB", (maxScript+1)>>10).
			Advise("put it in a file, and run that")
	}

	input.Args = nil
	for _, s := range flags {
		input.Args = append(input.Args, s.asFlag()...)
	}
	shell := shellOf(input.Env)
	input.Args = append(input.Args, shell)
	j, err := parseLaunch(input, text)
	if err != nil {
		return j, err
	}

	j.Script = true
	j.Variables = append(j.Variables, variablesPassedOn(text)...)
	c := &j.Command
	c.Argv = append(c.Argv, "-c", "--", text)
	c.Spec.Apps = c.Spec.Apps[len(c.Spec.Apps)-1:] // Any others are from a file of programs, for its launches.
	app := &c.Spec.Apps[0]
	app.Argv, app.Count, app.Filtered = []string{shell, "-c", "--", text}, 1, false
	app.Env = app.Env.With(job.Env{PoolFlagsEntry(flagsForLaunches(input.PoolFlags, flags))})
	app.Env = app.Env.With(job.Env{scriptSettingsVariable + "=" + joinWords(j.recurring)})
	c.Spec.Env = c.Spec.Env.Without(isScriptsOwnVariable)
	forOneProcess(c)

	if len(c.Hosts) == 0 { // On hosts of their own, two lines' paths may be on different disks.
		j.Redirected = redirectedFiles(text, cmp.Or(app.Dir, c.Spec.Dir), c.Spec.Env.With(app.Env))
	}
	return j, nil
}

// passingFlag may match a flag of another program's too, whose value then names no variable that is set.
var passingFlag = regexp.MustCompile(`\s--?(?:x|genvlist|envlist)[\s=]+["']?([A-Za-z_][\w,*]*)(=?)`)

// variablesPassedOn names those that the launches in a shell command take from its environment.
func variablesPassedOn(text string) (names []string) {
	for _, match := range passingFlag.FindAllStringSubmatch(text, -1) {
		list, assigns := match[1], match[2] != ""
		if !assigns {
			names = append(names, strings.Split(list, ",")...)
		}
	}
	return names
}

// shellOf takes the user's shell, as GNU parallel does, unless that has another syntax than sh.
func shellOf(env job.Env) string {
	shell := env.Get("SHELL")
	if filepath.IsAbs(shell) && slices.Contains([]string{"bash", "dash", "ksh", "zsh"}, filepath.Base(shell)) {
		return shell
	}
	return "/bin/sh"
}

func flagsForLaunches(ofPool []string, ofLine []setting) (words []string) {
	settings, _ := settingsOf(ofPool) // The script's own command has been read with them.
	for _, s := range append(settings, ofLine...) {
		isLaunchFlag := findOption(s.flag) == s.option
		switch {
		case !isLaunchFlag, s.option.isOneOf(scriptsOwnFlags):
		case s.option.isOneOf("output"):
			for _, item := range itemsWithoutFiles(s.words[0]) {
				words = append(words, "--output="+item)
			}
		default:
			words = append(words, s.asFlag()...)
		}
	}
	return words
}

// itemsWithoutFiles takes the value of --output. Its files are the script's own, and its labels are for the launches.
func itemsWithoutFiles(list string) []string {
	namesPath := func(item string) bool { return strings.Contains(item, "=") }
	return slices.DeleteFunc(strings.Split(list, ","), namesPath)
}

// recurs reports whether a setting acts on a whole script, and cannot be kept from its launches as a flag or one of
// tutti's variables can. onBehalf means that another setting has given it.
func (s setting) recurs(origin string, onBehalf bool) bool {
	isKeptBack := (origin == commandLine || origin == poolOrigin) && !onBehalf || isScriptsOwnVariable(origin)
	return !isKeptBack && (s.option.isOneOf(onceOnlyFlags) || s.option.isOneOf("output"))
}

// identity is the same for all spellings of a setting.
func (s setting) identity() string { return s.option.longName() + "=" + s.words[0] }

// applyRestOf takes a setting that has acted on the launch's script. Only the labels of --output are left.
func applyRestOf(p *parser, s setting) error {
	if !s.option.isOneOf("output") {
		return nil
	}
	for _, item := range itemsWithoutFiles(s.words[0]) {
		err := s.option.set(p, item)
		if err != nil {
			return err
		}
	}
	return nil
}

func isScriptsOwnVariable(name string) bool {
	flag, isOurs := strings.CutPrefix(name, "TUTTI_")
	if !isOurs {
		return false
	}
	o := findOption(strings.ReplaceAll(strings.ToLower(flag), "_", "-"))
	return o != nil && o.isOneOf(scriptsOwnFlags)
}

// forOneProcess takes back the settings that lay out, label, watch or restart ranks.
func forOneProcess(c *job.Command) {
	policy := &c.Spec.Policy
	policy.Map, policy.Bind = job.Mapping{PE: policy.Map.PE}, job.Binding{}
	policy.PerNode, policy.Turns, policy.Sequential = 0, nil, false
	policy.CPUSet, policy.Ordered, policy.Rankfile, policy.HostsOnly = nil, false, nil, false
	policy.Excluded = nil

	c.Output.Label, c.ShowBindings, c.ShowExits = "", false, false
	c.Settings.Debug, c.Settings.Framework = job.Debugging{}, ""
	c.Settings.PMI.PALS = false
	c.Settings.MaxRestarts, c.Settings.Tolerant, c.State.Series = 0, false, ""
}
