package cli

import (
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

func debuggingOptions() []*option {
	return []*option{
		{names: "--backtrace", help: "show where a rank crashed, with any MPI and any program",
			set: toggle(func(p *parser) *bool { return &p.Command.Settings.Debug.Backtrace })},
		{names: "--summary", help: "say at the end where the time went, and why the job was slow",
			set: toggle(func(p *parser) *bool { return &p.Command.Settings.Debug.Summary })},
		{names: "--wrap", repeats: true, value: "RANKS COMMAND",
			help: "run these ranks under a tool, with %r for the rank and %h for the host: --wrap 0,5-7 'strace " +
				"-o log.%r'",
			set: func(p *parser, ranks string) error {
				command, present := p.take()
				if !present {
					return job.Errorf("%s needs a command", wording.Show(ranks)).Advise(wrapUsage)
				}
				return addTool(&p.Command.Settings.Debug, ranks, command)
			}},
		{names: "-gtool/I", repeats: true, value: "COMMAND:RANKS", help: "the same; several may be joined by ';'",
			set: func(p *parser, v string) error { return addIntelTools(&p.Command.Settings.Debug, v) }},
		{names: "--stop-in-init --stop-on-exec/O", help: "hold the ranks at their start, for a debugger to attach",
			set: toggle(func(p *parser) *bool { return &p.Command.Settings.Debug.Hold })},
		{names: "--idle-timeout", value: "SECONDS",
			help: "as --timeout, once the job has written nothing for this long; --max-restarts then starts it again",
			set: func(p *parser, v string) (err error) {
				p.Command.Settings.Debug.IdleTimeout, err = duration(v)
				return err
			}},
		{names: "--watch", repeats: true, value: "FILE",
			help: "for --idle-timeout, count changes to FILE as output; may be repeated",
			set: func(p *parser, v string) error {
				path, err := absolute(p.Dir, v)
				p.Command.Settings.Debug.Watch = append(p.Command.Settings.Debug.Watch, path)
				return err
			}},
		{names: "-v --verbose", help: "show the commands that tutti runs, and the time of each phase",
			set: toggle(func(p *parser) *bool { return &p.Command.Verbose })},
	}
}

const wrapUsage = "usage: --wrap 0,5-7 'COMMAND', or --wrap all 'COMMAND'"

func addTool(debug *job.Debugging, ranks, command string) error {
	var tool job.Tool
	var err error
	tool.Ranks, err = rankRanges(ranks)
	if err != nil {
		return err
	}
	tool.Argv, err = splitWords(command)
	if err != nil {
		return err
	}
	if len(tool.Argv) == 0 {
		return job.Errorf("the command is empty").Advise(wrapUsage)
	}

	debug.Tools = append(debug.Tools, tool)
	return nil
}

// rankRanges gives nil for all.
func rankRanges(list string) (ranges []job.RankRange, err error) {
	if strings.EqualFold(list, "all") {
		return nil, nil
	}
	for item := range strings.SplitSeq(list, ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}

		var r job.RankRange
		r.First, err = count(strings.TrimSpace(first), 0)
		if err == nil {
			r.Last, err = count(strings.TrimSpace(last), r.First)
		}
		if err != nil {
			return nil, job.Errorf("%q is not a list of ranks", list).Advise(wrapUsage)
		}
		ranges = append(ranges, r)
	}
	return ranges, nil
}

func addIntelTools(debug *job.Debugging, list string) error {
	for item := range strings.SplitSeq(strings.TrimRight(list, "; "), ";") {
		colon := strings.LastIndexByte(item, ':')
		if colon < 0 {
			return job.Errorf("%q names no ranks", item).Advise("usage: -gtool 'COMMAND:0,5-7'")
		}
		ranks := strings.TrimSpace(item[colon+1:])
		if mode := strings.IndexAny(ranks, "=@"); mode >= 0 {
			return job.Errorf("tutti does not support %q", ranks[mode:]).
				Advise("name only ranks; to attach a debugger, use --stop-in-init")
		}

		err := addTool(debug, ranks, item[:colon])
		if err != nil {
			return err
		}
	}
	return nil
}

func checkDebugging(debug job.Debugging) error {
	switch {
	case len(debug.Watch) > 0 && debug.IdleTimeout == 0:
		return job.Errorf("--watch needs --idle-timeout")
	case debug.Hold && debug.Backtrace:
		return job.Errorf("--backtrace would keep a debugger from attaching").Advise("leave it out with --stop-in-init")
	}
	return nil
}
