// Package cli turns a command line and the environment into a job.Command.
// One table of options drives the parser and the help.
package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tutti/internal/job"
)

// Mode is what an invocation asks for.
type Mode uint8

// The modes.
const (
	Run Mode = iota
	Help
	Version
)

// Invocation is a parsed command line.
type Invocation struct {
	Mode    Mode
	Command job.Command
}

// Input is what the process was started with.
type Input struct {
	Args []string
	Env  job.Env
	Dir  string
}

type parser struct {
	Input
	Invocation
	// rest is the words not yet read.
	rest []string
	// app collects the options of the program being read. Each starts from defaults.
	app, defaults job.App
	// exported is the variables of -x, which reach this program and the later ones.
	exported job.Env
	noMPMD   bool
}

// Parse reads a command line. Its errors are of type *job.Failure.
func Parse(input Input) (Invocation, error) {
	p := &parser{Input: input, rest: input.Args}
	p.Command = job.Command{Spec: job.Spec{Env: input.Env, Dir: input.Dir}, Grace: 10 * time.Second}
	p.Command.Remote = job.Remote{SSH: []string{"ssh"}, FanOut: 32, Timeout: time.Minute}
	if err := p.readEnvironment(); err != nil {
		return Invocation{}, err
	}
	p.defaults = p.app
	for more := true; more; {
		var err error
		if more, err = p.readSection(); err != nil {
			return Invocation{}, err
		}
	}
	return p.Invocation, nil
}

func (p *parser) readEnvironment() error {
	for _, o := range options() {
		for _, variable := range o.variables() {
			if value := p.Env.Get(variable); value != "" {
				if err := p.apply(o, variable, value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// readSection reads options, a program and its arguments, and reports whether another section follows.
func (p *parser) readSection() (more bool, err error) {
	p.app = p.defaults
	for len(p.rest) > 0 && strings.HasPrefix(p.rest[0], "-") {
		word, _ := p.take()
		if word == "--" {
			break
		}
		if err := p.readOption(word); err != nil || p.Mode != Run {
			return false, err
		}
	}
	end := slices.Index(p.rest, ":")
	if more = end >= 0 && !p.noMPMD; !more {
		end = len(p.rest)
	}
	if end == 0 && len(p.Command.Spec.Apps) == 0 && !more {
		return false, job.Errorf("no program to run").Advise("usage: tutti [flags] program [args]; see tutti --help")
	} else if end == 0 {
		return false, job.Errorf("a lone ':' needs a program on each side").Advise("to pass ':' to the program, use --no-mpmd")
	}
	p.app.Argv, p.app.Env = p.rest[:end], p.exported.With(p.app.Env)
	p.Command.Spec.Apps = append(p.Command.Spec.Apps, p.app)
	p.rest = p.rest[min(end+1, len(p.rest)):]
	return more, nil
}

func (p *parser) take() (string, bool) {
	if len(p.rest) == 0 {
		return "", false
	}
	word := p.rest[0]
	p.rest = p.rest[1:]
	return word, true
}

func (p *parser) readOption(word string) error {
	flag, value, joined := strings.Cut(word, "=")
	o := findOption(bare(flag))
	switch {
	case o == nil:
		return job.Errorf("unknown flag %s", job.Show(flag)).Advise("see tutti --help")
	case joined:
	case o.value == "":
		value = "1"
	default:
		var present bool
		if value, present = p.take(); !present {
			return job.Errorf("%s needs a value", flag).Advise("usage: %s %s", flag, o.value)
		}
	}
	return p.apply(o, flag, value)
}

// apply sets an option from a flag or variable, and names that source in any error.
func (p *parser) apply(o *option, source, value string) error {
	err := o.set(p, value)
	if err == nil {
		return nil
	}
	failure := job.AsFailure(err)
	failure.Message = fmt.Sprintf("%s: %s", source, failure.Message)
	return failure
}

// bare strips the one or two dashes of a flag.
func bare(flag string) string { return strings.TrimPrefix(strings.TrimPrefix(flag, "-"), "-") }
