package cli

import (
	"strings"

	"tutti/internal/job"
)

// labels collects the flags that say how lines start.
type labels struct {
	rank      string
	timestamp bool
}

func (l labels) pattern() string {
	if l.timestamp {
		return "%t " + l.rank
	}
	return l.rank
}

func label(pattern string) func(*parser, string) error {
	return when(func(p *parser) error {
		p.labels.rank = pattern
		return nil
	})
}

func outputOptions() []*option {
	file := func(stream job.Stream) func(*parser, string) error {
		return func(p *parser, v string) error {
			p.Command.Output.Files[stream] = v
			return nil
		}
	}
	return []*option{
		{names: "--tag-output/O", help: "start each line with [job,rank]<stream>:", set: label("[%j,%r]<%s>: ")},
		{names: "-l/HIP -prepend-rank/HI", help: "start each line with [rank]", set: label("[%r] ")},
		{names: "--label/P", help: "start each line with the host and rank", set: label("%h %r: ")},
		{names: "-prepend-pattern/HI", value: "PATTERN", help: "start each line with PATTERN, in which %r is the rank, %h the host and %t the time",
			set: func(p *parser, v string) error { p.labels.rank = v; return nil }},
		{names: "--timestamp-output/O -prepend-timestamp/I", help: "start each line with the time", set: toggle(func(p *parser) *bool { return &p.labels.timestamp })},
		{names: "--output-filename/O", value: "DIR[:nocopy]", help: "also write each rank's output to DIR/1/rank.N/stdout and stderr", set: (*parser).outputDir},
		{names: "-outfile-pattern/HI", value: "PATTERN", help: "write stdout to files instead, with %r for the rank and %h for the host", set: file(job.Stdout)},
		{names: "-errfile-pattern/HI", value: "PATTERN", help: "the same for stderr", set: file(job.Stderr)},
		{names: "--merge-stderr-to-stdout/O", help: "send the ranks' stderr where their stdout goes", set: toggle(func(p *parser) *bool { return &p.Command.Output.Merge })},
		{names: "--output/O", value: "LIST", help: "any of tag, timestamp, merge, dir=DIR and file=NAME, with :nocopy", set: (*parser).outputList},
		{names: "--stream-buffering/O", value: "none|line|full", set: (*parser).buffering,
			help: "how ranks buffer stdout; also 0, 1 or 2 (default: so that a crash loses nothing)"},
		{names: "--line-buffer/P", help: "have any program write each line at once, by giving it a terminal",
			set: (*parser).lineBuffer},
		{names: "--stdin/O", value: "RANK|all|none", help: "who reads stdin (default 0)", set: (*parser).stdin},
		{names: "-s", value: "[RANK|all|none]", help: "as --stdin; alone, Open MPI's flag to copy the program, which is ignored",
			takes: func(p *parser, next string) bool {
				return p.dialects.stated&openMPI == 0 && (next == "all" || next == "none" || next != "" && strings.Trim(next, "0123456789,-") == "")
			},
			set: func(p *parser, v string) error {
				if v == "" {
					return findOption("preload-binary").set(p, v)
				}
				p.dialects.observe("-s", intel)
				return p.stdin(v)
			}},
		{names: "-print-all-exitcodes/HI", help: "list how every rank ended", set: toggle(func(p *parser) *bool { return &p.Command.ShowExits })},
		{names: "-q --quiet", help: "print no warnings", set: toggle(func(p *parser) *bool { return &p.Command.Quiet })},
	}
}

func (p *parser) buffering(value string) (err error) {
	p.Command.Settings.Buffering, err = choose(value, map[string]job.Buffering{
		"none": job.BufferNone, "line": job.BufferLines, "full": job.BufferFully,
		"0": job.BufferNone, "1": job.BufferLines, "2": job.BufferFully,
	})
	return err
}

func (p *parser) lineBuffer(value string) error {
	on, err := boolean(value)
	p.Command.Settings.Buffering = job.BufferSafely
	if on {
		p.Command.Settings.Buffering = job.BufferLines
	}
	return err
}

func (p *parser) stdin(value string) (err error) {
	if isNumber(value) {
		p.Command.Stdin, err = count(value, 0)
	} else {
		p.Command.Stdin, err = choose(value, map[string]int{"all": job.AllRanks, "none": job.NoRank})
	}
	return err
}

func (p *parser) outputDir(value string) error {
	return p.outputFiles(value, "/%j/rank.%r/stdout", "/%j/rank.%r/stderr")
}

func (p *parser) outputFiles(value, stdout, stderr string) error {
	output := &p.Command.Output
	if output.Copy = !strings.HasSuffix(strings.ToLower(value), ":nocopy"); !output.Copy {
		value = value[:len(value)-len(":nocopy")]
	}
	if value == "" {
		return job.Errorf("the path is empty")
	}
	literal := strings.ReplaceAll(value, "%", "%%")
	output.Files = [job.Streams]string{job.Stdout: literal + stdout, job.Stderr: literal + stderr}
	return nil
}

func (p *parser) outputList(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		key, value, _ := strings.Cut(item, "=")
		var err error
		switch key, _, _ = strings.Cut(strings.ToLower(key), ":"); key {
		case "tag", "tag-detailed", "tag-fullname":
			err = findOption("tag-output").set(p, "1")
		case "rank":
			err = findOption("l").set(p, "1")
		case "timestamp":
			p.labels.timestamp = true
		case "merge", "merge-stderr-to-stdout":
			p.Command.Output.Merge = true
		case "dir", "directory":
			err = p.outputDir(value)
		case "file", "filename":
			err = p.outputFiles(value, ".%j.%r.out", ".%j.%r.err")
		default:
			err = unknownValue(key, []string{"tag", "rank", "timestamp", "merge", "dir", "file"})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
