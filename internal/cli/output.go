package cli

import (
	"regexp"
	"strconv"
	"strings"

	"tutti/internal/job"
)

const tagLabel = "[%j,%r]<%s>: "

// output collects the flags that say where lines go and how they start.
type output struct {
	settings *job.Output
	// label and timestamp are kept apart, since their flags come in any order.
	label     string
	timestamp bool
}

// settle follows the dialect. ranks is the job's size, or 0 if the hosts will decide that.
func (o *output) settle(d dialect, ranks int) {
	if d == openMPI4 {
		o.followOpenMPI4(ranks)
	}
	o.settings.Label = o.labelPattern()
}

// followOpenMPI4 puts no space after a tag, and gives the ranks' folders as many digits as the job's size has.
func (o *output) followOpenMPI4(ranks int) {
	if o.label == tagLabel {
		o.label = strings.TrimSpace(tagLabel)
	}

	digits := len(strconv.Itoa(ranks))
	for stream, pattern := range o.settings.Files {
		name := "/" + job.Stream(stream).String()
		if folder, isOfRank := strings.CutSuffix(pattern, "/rank.%r"+name); isOfRank && digits > 1 {
			o.settings.Files[stream] = folder + "/rank.%" + strconv.Itoa(digits) + "%r" + name
		}
	}
}

func (o *output) labelPattern() string {
	if o.timestamp {
		return "%t " + o.label
	}
	return o.label
}

func label(pattern string) func(*parser, string) error {
	return func(p *parser, value string) error {
		on, err := boolean(value)
		switch {
		case on:
			p.output.label = pattern
		case p.output.label == pattern:
			p.output.label = ""
		}
		return err
	}
}

func outputOptions() []*option {
	file := func(stream job.Stream) func(*parser, string) error {
		return func(p *parser, v string) error {
			p.Command.Output.Files[stream] = v
			return nil
		}
	}
	return []*option{
		{names: "--tag-output/O", help: "start each line with [job,rank]<stream>:", set: label(tagLabel)},
		{names: "-l/HIP -prepend-rank/HI", help: "start each line with [rank]", set: label("[%r] ")},
		{names: "--label/P", help: "start each line with the host and rank", set: label("%h %r: ")},
		{names: "-prepend-pattern/HI", value: "PATTERN", help: "start each line with PATTERN, in which %r is the rank, %h the host and %t the time",
			set: func(p *parser, v string) error {
				p.output.label = v
				return nil
			}},
		{names: "--timestamp-output/O -prepend-timestamp/I", help: "start each line with the time",
			set: toggle(func(p *parser) *bool { return &p.output.timestamp })},
		{names: "--output-directory/O", value: "DIR[:nocopy,nojobid]",
			help: "also write each rank's output to DIR/K/rank.N/stdout and stderr, where K is the next free number",
			set:  func(p *parser, v string) error { return p.output.toFreeFolder(v) }},
		{names: "--output-filename/O", value: "DIR[:nocopy,nojobid]",
			help: "the same in DIR/1, whose files are overwritten",
			set:  func(p *parser, v string) error { return p.output.toDir(v) }},
		{names: "-outfile-pattern/HI -outfile/HI", value: "PATTERN",
			help: "write stdout to files instead, with %r for the rank and %h for the host", set: file(job.Stdout)},
		{names: "-errfile-pattern/HI -errfile/HI", value: "PATTERN", help: "the same for stderr",
			set: file(job.Stderr)},
		{names: "--merge-stderr-to-stdout/O", help: "send the ranks' stderr where their stdout goes", set: toggle(func(p *parser) *bool { return &p.Command.Output.Merge })},
		{names: "--output/O", repeats: true, value: "LIST",
			help: "any of tag, tag-detailed, rank, timestamp, merge, dir=DIR and file=NAME, with :nocopy",
			set:  func(p *parser, v string) error { return p.output.readList(v) }},
		{names: "--stream-buffering/O", value: "none|line|full",
			help: "how ranks buffer stdout; also 0, 1 or 2 (default: so that a crash loses nothing)",
			set: func(p *parser, v string) (err error) {
				p.Command.Settings.Buffering, err = buffering(v)
				return err
			}},
		{names: "--line-buffer/P", help: "have any program write each line at once, by giving it a terminal",
			set: func(p *parser, v string) (err error) {
				p.Command.Settings.Buffering, err = lineBuffering(v)
				return err
			}},
		{names: "--stdin/O", value: "RANK|all|none", help: "who reads stdin (default 0)",
			set: func(p *parser, v string) (err error) {
				p.Command.Stdin, err = stdinReader(v)
				return err
			}},
		{names: "-s", value: "[RANK|all|none]", help: "as --stdin; alone, Open MPI's flag to copy the program, which is ignored",
			takes: func(p *parser, next string) bool {
				return p.dialects.stated&openMPI == 0 && (next == "all" || next == "none" || next != "" && strings.Trim(next, "0123456789,-") == "")
			},
			set: func(p *parser, v string) error {
				if v == "" {
					return findOption("preload-binary").set(p, v)
				}
				p.dialects.observe("-s", intel)
				return findOption("stdin").set(p, v)
			}},
		{names: "-print-all-exitcodes/HI", help: "list how every rank ended", set: toggle(func(p *parser) *bool { return &p.Command.ShowExits })},
		{names: "-q --quiet", help: "print no warnings", set: toggle(func(p *parser) *bool { return &p.Command.Quiet })},
	}
}

func buffering(value string) (job.Buffering, error) {
	return choose(value, map[string]job.Buffering{
		"none": job.BufferNone, "line": job.BufferLines, "full": job.BufferFully,
		"0": job.BufferNone, "1": job.BufferLines, "2": job.BufferFully,
	})
}

func lineBuffering(value string) (job.Buffering, error) {
	on, err := boolean(value)
	if on {
		return job.BufferLines, nil
	}
	return job.BufferSafely, err
}

func stdinReader(value string) (int, error) {
	if isNumber(value) {
		return count(value, 0)
	}
	if value != "" && strings.Trim(value, "0123456789,-") == "" {
		return 0, job.Errorf("tutti does not support a list of ranks here").Advise("name one rank, all or none")
	}
	return choose(value, map[string]int{"all": job.AllRanks, "none": job.NoRank})
}

func (o *output) toDir(value string) error {
	to := destinationOf(value)
	if to.noJobID {
		return o.toFiles(to, "/rank.%r/stdout", "/rank.%r/stderr")
	}
	return o.toFiles(to, "/%j/rank.%r/stdout", "/%j/rank.%r/stderr")
}

func (o *output) toFreeFolder(value string) error {
	err := o.toDir(value)
	if to := destinationOf(value); !to.noJobID {
		o.settings.Folder = to.path
	}
	return err
}

func (o *output) toFiles(to destination, stdout, stderr string) error {
	if to.path == "" {
		return job.Errorf("the path is empty")
	}

	literal := strings.ReplaceAll(to.path, "%", "%%")
	o.settings.Files = [job.Streams]string{job.Stdout: literal + stdout, job.Stderr: literal + stderr}
	o.settings.Copy, o.settings.Folder = !to.noCopy, ""
	return nil
}

// destination is a path for the ranks' output, with Open MPI's qualifiers.
type destination struct {
	path            string
	noCopy, noJobID bool
}

// destinationOf takes only known qualifiers off the end, since a path may hold a colon too.
func destinationOf(value string) destination {
	const qualifier = `(nocopy|copy|nojobid|raw)`
	suffix := regexp.MustCompile(`(?i):` + qualifier + `([:,]` + qualifier + `)*$`)
	start := len(value)
	if found := suffix.FindStringIndex(value); found != nil {
		start = found[0]
	}

	qualifiers := strings.ToLower(value[start:])
	return destination{
		path: value[:start], noCopy: strings.Contains(qualifiers, "nocopy"),
		noJobID: strings.Contains(qualifiers, "nojobid"),
	}
}

func (o *output) readList(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		key, value, _ := strings.Cut(item, "=")
		key, _, _ = strings.Cut(strings.ToLower(key), ":")

		var err error
		switch key {
		case "tag", "tag-fullname":
			o.label = tagLabel
		case "tag-detailed":
			o.label = "[%j,%r][%h:%P]<%s>: "
		case "xml":
			err = job.Errorf("tutti does not support xml").Advise("use tag, or --report for JSON")
		case "rank":
			o.label = "[%r]<%s>: "
		case "timestamp":
			o.timestamp = true
		case "merge", "merge-stderr-to-stdout":
			o.settings.Merge = true
		case "dir", "directory":
			err = o.toFreeFolder(value)
		case "file", "filename":
			err = o.toFiles(destinationOf(value), ".%j.%r.out", ".%j.%r.err")
		default:
			err = UnknownValue(key, []string{"tag", "rank", "timestamp", "merge", "dir", "file"})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
