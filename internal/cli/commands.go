package cli

import (
	"cmp"
	"errors"
	"slices"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// Subcommands are the first words that never name a program.
const Subcommands = "cancel doctor drain help pool show status top version"

// Doctor is a parsed `tutti doctor`.
type Doctor struct {
	Invocation
	// Flags are those before the program, less --json.
	Flags     []string
	NoProgram bool
}

// ParseDoctor reads the arguments that follow the word doctor.
func ParseDoctor(input Input) (d Doctor, err error) {
	input.doctor = true
	d.Invocation, err = Parse(input)
	_, d.NoProgram = errors.AsType[noProgramError](err)
	if d.NoProgram {
		input.Args = append(slices.Clip(input.Args), "true") // agents prepare for a program, and this one has no MPI
		d.Invocation, err = Parse(input)
	}

	d.Topic = cmp.Or(d.Topic, "doctor")
	if err != nil || d.Mode != Run {
		return d, err
	}

	apps := d.Command.Spec.Apps
	flags := len(input.Args) - len(apps[0].Argv)
	if len(apps) > 1 || d.Command.DryRun || flags < 0 || !slices.Equal(input.Args[flags:], apps[0].Argv) {
		return d, job.Errorf("tutti doctor takes host flags and at most one program").Advise("usage: %s", DoctorUsage)
	}

	isNoHostFlag := func(word string) bool { return word == "--" || word == "--json" || word == "-json" }
	d.Flags = slices.DeleteFunc(slices.Clone(input.Args[:flags]), isNoHostFlag)
	return d, nil
}

// Status is a parsed `tutti status`.
type Status struct {
	diagnosis.Question
	JSON, Help bool
}

// ParseStatus reads the arguments that follow the word status.
func ParseStatus(args []string) (s Status, err error) {
	for _, arg := range args {
		target, isID := diagnosis.ParseTarget(arg)
		switch {
		case arg == "--stacks", arg == "-stacks":
			s.Stacks = true
		case arg == "--json", arg == "-json":
			s.JSON, s.Ranks, s.Usage = true, true, true
		case arg == "--help", arg == "-help", arg == "-h":
			s.Help = true
		case isID && s.ID == "":
			s.Target = target
		default:
			return s, job.Errorf("`tutti status` does not take %s", wording.Show(arg)).
				Advise("usage: %s; a program of that name is ./status", StatusUsage)
		}
	}
	return s, nil
}

// ParseVersion reads the arguments that follow the word version. Any at all suggest that a program was meant.
func ParseVersion(args []string) (Invocation, error) {
	if len(args) > 0 {
		return Invocation{}, job.Errorf("`tutti version` does not take %s", wording.Show(args[0])).
			Advise("a program of that name is ./version")
	}
	return Invocation{Mode: Version}, nil
}
