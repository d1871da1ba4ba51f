package node

import (
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
)

// These bound the look-ups on PATH, since a program may be given thousands of files, and a job thousands of programs.
const (
	maxWords = 32
	maxApps  = 8
)

// mayRunOpenMPI decides only whether stdout is a terminal, as it is under Open MPI's own launcher. For a wrapper it
// goes by the name under which tutti was called, and by the programs that the command line names. Only a script's
// text would tell what that runs, so the MPI on PATH stands for it.
func (p *programs) mayRunOpenMPI(o order, settings job.Settings) bool {
	program := o.found.program
	if !program.MayBeWrapper() {
		return program.Library.IsOpenMPI()
	}
	if settings.Dialect.OpenMPIName {
		return true
	}

	named := p.namedIn(o.Spec, o.app)
	if slices.ContainsFunc(named, func(n mpilib.Program) bool { return n.Library.IsOpenMPI() }) {
		return true
	}
	namesOtherMPI := slices.ContainsFunc(named, func(n mpilib.Program) bool { return !n.MayBeWrapper() })
	if settings.Dialect.HydraNames || namesOtherMPI {
		return false
	}

	runsScript := isGivenScript(program, o.app.Argv) || slices.ContainsFunc(append(named, program), isUsersScript)
	return runsScript && mpilib.OnPath(slices.Concat(o.Spec.Env, o.app.Env)).Library.IsOpenMPI()
}

// namedIn returns the programs among a command's arguments.
func (p *programs) namedIn(spec job.Spec, app job.App) (named []mpilib.Program) {
	for _, word := range wordsOf(app.Argv[1:]) {
		app.Argv = []string{word}
		program, err := p.find(spec, app)
		if err == nil {
			named = append(named, program)
		}
	}
	return named
}

// isUsersScript leaves out the system's commands that happen to be shell scripts, as zcat is.
func isUsersScript(program mpilib.Program) bool {
	folder := filepath.Dir(program.Path)
	return folder != "/usr/bin" && folder != "/bin" && len(mpilib.Interpreter(program.Path)) > 0 && isShell(program)
}

// isGivenScript recognises `sh FILE`, whose file need not be executable.
func isGivenScript(program mpilib.Program, argv []string) bool {
	isCommandFlag := func(word string) bool { return strings.HasPrefix(word, "-") && strings.Contains(word, "c") }
	return strings.HasSuffix(program.Path, "sh") && isShell(program) &&
		len(argv) > 1 && !slices.ContainsFunc(argv[1:], isCommandFlag)
}

// wordsOf splits arguments as a shell would split a command, and leaves out repeats and flags.
func wordsOf(arguments []string) (words []string) {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|()=\"'`", r) }
	for word := range strings.FieldsFuncSeq(strings.Join(arguments, " "), isSeparator) {
		if len(words) == maxWords {
			break
		}
		if !strings.HasPrefix(word, "-") && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}
