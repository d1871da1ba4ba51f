package cli

import (
	"cmp"
	"slices"
	"strings"

	"tutti/internal/job"
)

// StdinName as the value of --jobs stands for stdin.
const StdinName = "-"

// Pool is a parsed `tutti pool`.
type Pool struct {
	// Invocation has the flags that concern the pool itself, and Defaults those for its jobs.
	Invocation
	Defaults []string
	// Argv is the command. It is empty for the user's shell, and with Jobs.
	Argv                 []string
	Jobs, Log, Results   string
	Retries, MaxFailures int
	DryRun               bool
}

// options are those that only a pool has.
func (pool *Pool) options() []*option {
	path := func(to *string) func(*parser, string) error {
		return func(p *parser, v string) (err error) {
			*to, err = absolute(p.Dir, v)
			return err
		}
	}
	number := func(to *int, least int) func(*parser, string) error {
		return func(_ *parser, v string) (err error) {
			*to, err = count(v, least)
			return err
		}
	}
	setJobs := func(p *parser, v string) error {
		if v == StdinName {
			pool.Jobs = v
			return nil
		}
		return path(&pool.Jobs)(p, v)
	}

	return []*option{
		{names: "--jobs", value: "FILE", set: setJobs,
			help: "run each line of FILE, or with - of stdin: a launch if it starts with a flag, and else a shell command"},
		{names: "--log", value: "LOG", set: path(&pool.Log),
			help: "record each attempt, and skip the lines that LOG shows to have succeeded"},
		{names: "--results", value: "DIR", set: path(&pool.Results),
			help: "give each attempt a new folder there, with its stdout, stderr and any verdict"},
		{names: "--retries", value: "N", set: number(&pool.Retries, 0),
			help: "try a line that fails N more times, on other nodes if it can (default 0)"},
		{names: "--max-failures", value: "N", set: number(&pool.MaxFailures, 1),
			help: "start no more lines once N have failed"},
		{names: "--dry-run", set: toggle(func(*parser) *bool { return &pool.DryRun }),
			help: "only say how many lines are done, and how many are left"},
	}
}

// ParsePool reads the arguments that follow the word pool.
func ParsePool(input Input) (pool Pool, err error) {
	input.pool = true
	p := newParser(input)
	p.own = pool.options()
	err = p.readDefaults()
	for err == nil && p.Mode == Run && len(p.rest) > 0 && strings.HasPrefix(p.rest[0], "-") {
		word, _ := p.take()
		if word == "--" {
			break
		}
		err = pool.readOption(p, word)
	}
	if err != nil || p.Mode != Run {
		pool.Mode, pool.Topic = p.Mode, cmp.Or(p.Topic, "pool")
		return pool, err
	}

	pool.Argv, p.rest = p.rest, []string{"true"} // Daemons prepare for a program, and this one has no MPI.
	err = p.readSections()
	if err == nil {
		err = p.finish()
	}
	pool.Invocation = p.Invocation
	return pool, cmp.Or(err, pool.check(), pool.checkDefaults(input))
}

// readOption gives a flag to the pool, to its jobs, or to both.
func (pool *Pool) readOption(p *parser, word string) error {
	before := p.rest
	s, err := p.readFlag(word)
	if err != nil {
		return err
	}

	o := s.option
	isSame := func(other *option) bool { return other.names == o.names }
	isOfHosts := slices.ContainsFunc(slices.Concat(hostOptions(), rendezvousOptions()), isSame)
	switch {
	case o.isOneOf("report configfile stdin"):
		return job.Errorf("%s is for one job, and not for all of a pool's", s.shown()).
			Advise("give it to that launch; usage: %s", PoolUsage)
	case isOfHosts, slices.Contains(p.own, o), o.isOneOf("help version topology job-vni"):
	case o.isOneOf("q v grace tmpdir no-config"):
		pool.Defaults = append(pool.Defaults, s.asFlag()...)
	default:
		pool.Defaults = append(pool.Defaults, s.asFlag()...)
		return nil
	}

	p.rest = before
	return p.readOption(word)
}

func (pool *Pool) check() error {
	needsJobs := pool.Log != "" || pool.Results != "" || pool.Retries+pool.MaxFailures > 0 || pool.DryRun
	switch {
	case pool.Jobs != "" && len(pool.Argv) > 0:
		return job.Errorf("tutti pool takes a command or --jobs, and not both").Advise("usage: %s", PoolUsage)
	case pool.Jobs == "" && needsJobs:
		return job.Errorf("--log, --results, --retries, --max-failures and --dry-run need --jobs").
			Advise("usage: %s", PoolUsage)
	}
	return nil
}

// checkDefaults finds a bad value now, where otherwise every job would.
func (pool *Pool) checkDefaults(input Input) error {
	if len(pool.Defaults) == 0 {
		return nil
	}

	input.PoolFlags, input.Args = pool.Defaults, []string{"true"}
	return newParser(input).readDefaults()
}
