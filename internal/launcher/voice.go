package launcher

import (
	"cmp"
	"io"

	"tutti/internal/console"
	"tutti/internal/job"
	"tutti/internal/verdict"
)

// voice is the console, with tutti's own lines formatted for it and not repeated.
type voice struct {
	*console.Console
	width func() int
	quiet bool
	said  map[string]bool
}

func newVoice(command job.Command, options Options, post func(console.Event)) *voice {
	v := &voice{width: options.Terminal.Width, quiet: command.Quiet, said: map[string]bool{}}
	if v.width == nil {
		v.width = func() int { return 0 }
	}
	v.Console = console.New(console.Config{
		Output: command.Output, Hosts: options.Cluster.Names(), Together: options.Together, Post: post,
		Stdout: cmp.Or(options.Stdout, io.Discard), Stderr: cmp.Or(options.Stderr, io.Discard),
	})
	return v
}

func (v *voice) say(lines ...string) { v.Say(verdict.Format(v.width(), lines...)) }

// sayOnce prints a message unless it has been printed before.
func (v *voice) sayOnce(lines ...string) {
	const maxRemembered = 1000
	if !v.said[lines[0]] && len(v.said) < maxRemembered {
		v.said[lines[0]] = true
		v.say(lines...)
	}
}

func (v *voice) warn(warnings []string) {
	for _, warning := range warnings {
		if !v.quiet {
			v.sayOnce("warning: " + warning)
		}
	}
}
