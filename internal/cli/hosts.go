package cli

import (
	"errors"
	"time"

	"tutti/internal/hostlist"
	"tutti/internal/job"
)

func hostOptions() []*option {
	return []*option{
		{names: "-H -host", value: "LIST", help: "run on these hosts, as in n1:4,n[02-16]:8", set: (*parser).hostList},
		{names: "-hostfile", value: "FILE", help: "run on the hosts in FILE", set: (*parser).hostFile},
		{names: "--launcher", value: "ssh|slurm|local", help: "how to start on other nodes (default: Slurm inside its allocations, otherwise ssh)",
			set: func(p *parser, v string) (err error) {
				p.Command.Method, err = choose(v, map[string]job.Method{"ssh": job.SSH, "slurm": job.Slurm, "local": job.LocalOnly})
				return
			}},
		{names: "--ssh", value: "COMMAND", help: "the command to use in place of ssh",
			set: func(p *parser, v string) (err error) {
				if p.Command.Remote.SSH, err = splitWords(v); err == nil && len(p.Command.Remote.SSH) == 0 {
					err = errors.New("the command is empty")
				}
				return
			}},
		{names: "--ssh-args", value: "ARGS", help: "arguments for ssh, before the host",
			set: func(p *parser, v string) (err error) { p.Command.Remote.SSHArgs, err = splitWords(v); return }},
		{names: "--fan-out", value: "N", help: "how many agents each agent starts (default 32)",
			set: func(p *parser, v string) (err error) { p.Command.Remote.FanOut, err = count(v, 1); return }},
		{names: "--node-timeout", value: "SECONDS", help: "how long a node may be silent before it counts as lost (default 60)",
			set: func(p *parser, v string) (err error) {
				if p.Command.Remote.Timeout, err = duration(v); err == nil && p.Command.Remote.Timeout < 100*time.Millisecond {
					err = errors.New("it must be at least 0.1 seconds")
				}
				return
			}},
		{names: "-iface", value: "NAME", help: "the network interface for tutti's own connections under Slurm",
			set: func(p *parser, v string) error { p.Command.Remote.Interface = v; return nil }},
	}
}

func (p *parser) hostList(list string) (err error) {
	p.Command.Hosts, err = hostlist.ParseList(list)
	for i := range p.Command.Hosts {
		p.Command.Hosts[i].Slots = max(p.Command.Hosts[i].Slots, 1)
	}
	return err
}

func (p *parser) hostFile(path string) error {
	text, err := readText(path)
	if err == nil {
		p.Command.Hosts, err = hostlist.ParseFile(job.Show(path), text)
	}
	return err
}
