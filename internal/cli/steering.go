package cli

import (
	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/status"
	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/wording"
)

// Steering is a parsed `tutti cancel` or `tutti drain`.
type Steering struct {
	diagnosis.Target
	Help bool
}

// ParseSteering reads the arguments that follow the word cancel or drain.
func ParseSteering(action status.Action, args []string) (s Steering, err error) {
	usage := map[status.Action]string{status.Cancel: CancelUsage, status.Drain: DrainUsage}[action]
	const advice = "usage: %s; a program of that name is ./%s"

	for _, arg := range args {
		target, isID := diagnosis.ParseTarget(arg)
		switch {
		case arg == "--help", arg == "-help", arg == "-h":
			s.Help = true
		case isID && s.ID == "" && (target.Number == 0 || action == status.Cancel):
			s.Target = target
		default:
			return s, job.Errorf("`tutti %s` does not take %s", action, wording.Show(arg)).Advise(advice, usage, action)
		}
	}

	if s.ID == "" && !s.Help {
		return s, job.Errorf("`tutti %s` needs an id, as `tutti status` shows it", action).Advise(advice, usage, action)
	}
	return s, nil
}

func parsePoolID(word string) (diagnosis.Target, bool) {
	target, isID := diagnosis.ParseTarget(word)
	return target, isID && target.Number == 0
}

// PoolNamed returns the pool that a launch names by its id, and the flag or the variable that does so, or else "".
func PoolNamed(input Input) (pool diagnosis.Target, source string) {
	seen := previewOf(*newParser(input))
	word, source := seen.pool, "--pool"
	if word == "" {
		word, source = input.Env.Get(leasing.PoolVariable), leasing.PoolVariable
	}

	pool, isID := parsePoolID(word)
	if !isID || seen.decided {
		return diagnosis.Target{}, ""
	}
	return pool, source
}

// Joining returns the input of a launch that has found the pool which it names, and has been given its variables.
// One that was inside that pool anyway stays its command's.
func (input Input) Joining(variables job.Env) (Input, error) {
	input.joined = true
	input.added = input.Env.Get(leasing.PoolVariable) != variables.Get(leasing.PoolVariable)
	input.Env = input.Env.With(variables)
	err := input.TakePoolFlags()
	return input, err
}

// checkPool has nothing else to do, since the pool is found before any flag is applied.
func checkPool(p *parser, value string) error {
	_, isID := parsePoolID(value)
	switch {
	case !isID:
		return job.Errorf("%s is not the id of a pool", wording.Show(value)).Advise("`tutti status` shows the ids")
	case p.preview.decided:
	case !p.joined || value != p.preview.pool:
		return job.Errorf("it is for a launch on the command line, once and before its first program")
	}
	return nil
}
