package cli

import (
	"cmp"
	"slices"
	"strings"

	"tutti/internal/job"
)

// Pool is a parsed `tutti pool`.
type Pool struct {
	// Invocation has the host flags.
	Invocation
	// Argv is the command. It is empty for the user's shell, and with Jobs.
	Argv                 []string
	Jobs, Log            string
	Retries, MaxFailures int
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
	return []*option{
		{names: "--jobs", value: "FILE", help: "run each line of FILE as the arguments of one launch", set: path(&pool.Jobs)},
		{names: "--log", value: "LOG", help: "record each attempt, and skip the lines that LOG shows to have succeeded", set: path(&pool.Log)},
		{names: "--retries", value: "N", help: "try a line that fails N more times (default 0)", set: number(&pool.Retries, 0)},
		{names: "--max-failures", value: "N", help: "start no more lines once N have failed", set: number(&pool.MaxFailures, 1)},
	}
}

// ParsePool reads the arguments that follow the word pool.
func ParsePool(input Input) (pool Pool, err error) {
	p := newParser(input)
	p.own = pool.options()
	err = p.readDefaults()
	for err == nil && p.Mode == Run && len(p.rest) > 0 && strings.HasPrefix(p.rest[0], "-") {
		word, _ := p.take()
		if word == "--" {
			break
		}
		err = p.readPoolOption(word)
	}
	if err != nil || p.Mode != Run {
		pool.Mode, pool.Topic = p.Mode, cmp.Or(p.Topic, "pool")
		return pool, err
	}

	pool.Argv, p.rest = p.rest, []string{"true"} // daemons prepare for a program, and this one has no MPI
	err = p.readSections()
	if err == nil {
		err = p.finish()
	}
	pool.Invocation = p.Invocation
	return pool, cmp.Or(err, pool.check())
}

func (p *parser) readPoolOption(word string) error {
	flag, _, _ := strings.Cut(word, "=")
	if o := findOption(bare(flag)); o != nil && !isForPools(o) {
		return job.Errorf("%s is for a job, and not for its pool", flag).
			Advise("give it to each launch; usage: %s", PoolUsage)
	}
	return p.readOption(word)
}

func isForPools(o *option) bool {
	same := func(other *option) bool { return other.names == o.names }
	named := func(flag string) bool { return findOption(flag) == o }
	return slices.ContainsFunc(hostOptions(), same) ||
		slices.ContainsFunc([]string{"help", "version", "q", "v", "grace", "tmpdir", "topology", "job-vni",
			"no-config"}, named)
}

func (pool *Pool) check() error {
	switch {
	case pool.Jobs != "" && len(pool.Argv) > 0:
		return job.Errorf("tutti pool takes a command or --jobs, and not both").Advise("usage: %s", PoolUsage)
	case pool.Jobs == "" && (pool.Log != "" || pool.Retries+pool.MaxFailures > 0):
		return job.Errorf("--log, --retries and --max-failures need --jobs").Advise("usage: %s", PoolUsage)
	}
	return nil
}
