package steercmd

import (
	"fmt"

	"tutti/internal/cli"
	"tutti/internal/debug/status"
	"tutti/internal/job"
)

// Parse is cli.Parse for a launch that may name a pool by its id. That launch gets the variables of the pool's own,
// which hold the pool's address and its defaults.
func Parse(input cli.Input) (cli.Invocation, error) {
	joined, refusal := join(input)
	invocation, err := cli.Parse(joined) // even a refused launch names its report
	if refusal != nil {
		return invocation, refusal
	}
	return invocation, err
}

func join(input cli.Input) (cli.Input, error) {
	named, source := cli.PoolNamed(input)
	if source == "" {
		return input, nil
	}

	variables, err := variablesOf(errand{Action: status.Join, Target: named})
	if err != nil {
		return input, fmt.Errorf("%s: %w", source, err)
	}
	return input.Joining(variables)
}

func variablesOf(e errand) (variables job.Env, err error) {
	found, err := find(e.Target)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, job.Errorf("%s is no pool of yours on this machine", e.Target.ID).
			Advise("add jobs from the machine on which the pool runs; `tutti status` lists its pools")
	}
	pool, err := e.choose(found)
	if err != nil {
		return nil, err
	}

	receipt, err := pool.Tell(status.Order{Action: status.Join})
	for _, variable := range receipt.Variables {
		variables = append(variables, string(variable))
	}
	return variables, err
}
