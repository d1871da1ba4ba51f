package cli

import (
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
)

const commandLine = "command line"

// setting is an option with its value, from any source.
type setting struct {
	option *option
	// flag is the spelling, without its dashes.
	flag string
	// words holds the value, and then the second word of an option that takes two.
	words []string
}

// settingOf splits a variable's or a file's value for an option that takes two words.
func settingOf(o *option, flag, value string) setting {
	first, second, found := strings.Cut(value, " ")
	if found && o.takesSecond(first) {
		return setting{o, flag, []string{first, second}}
	}
	return setting{o, flag, []string{value}}
}

// describe gives it the name and the value that a file would.
func (s setting) describe(origin string) job.Setting {
	described := job.Setting{Name: s.flag, Value: strings.Join(s.words, " "), Origin: origin}
	if len(s.flag) == 1 {
		described.Name = s.option.longName()
	}
	if on, err := boolean(described.Value); err == nil && s.option.value == "" {
		described.Value = strconv.FormatBool(on)
	}
	return described
}

// record lists the settings that hold.
type record struct {
	entries []recorded
	// added counts all that were ever added.
	added int
	// origins has that of each option's last setting, so that a source's further ones need no search.
	origins map[*option]string
}

type recorded struct {
	job.Setting
	option *option
}

// add drops what the setting overrides. Within one source, each program may have its own.
func (r *record) add(o *option, s job.Setting) {
	if !o.repeats && r.origins[o] != s.Origin {
		r.drop(func(e recorded) bool { return e.option == o && e.Origin != s.Origin })
	}
	r.entries = append(r.entries, recorded{s, o})
	r.origins[o] = s.Origin
	r.added++
}

func (r *record) drop(overridden func(recorded) bool) {
	r.entries = slices.DeleteFunc(r.entries, overridden)
}

// dropHosts is for lists of hosts that were only defaults, and have given way.
func (r *record) dropHosts() {
	lists := []*option{findOption("host"), findOption("hosts"), findOption("hostfile")}
	r.drop(func(e recorded) bool {
		return slices.Contains(lists, e.option) && !strings.HasPrefix(e.Origin, commandLine) ||
			e.option == findOption("default-hostfile")
	})
}

// isStated reports whether the command line, a pool's flags or one of tutti's own variables has set a flag.
func (r *record) isStated(flag string) bool {
	return slices.ContainsFunc(r.entries, func(e recorded) bool {
		isOwn := e.Origin == commandLine || e.Origin == poolOrigin || strings.HasPrefix(e.Origin, "TUTTI_")
		return e.option == findOption(flag) && isOwn
	})
}

// settings leaves out the flags that ask to see them.
func (r *record) settings() (all []job.Setting) {
	for _, e := range r.entries {
		if e.Name != "dry-run" && e.Name != "json" {
			all = append(all, e.Setting)
		}
	}
	return all
}

// forRanks lists the command line's flags that place ranks or direct their streams.
func (r *record) forRanks() (flags []string) {
	for _, e := range r.entries {
		if e.Origin == commandLine && concernsRanks(e.option) {
			flags = append(flags, "--"+e.Name)
		}
	}
	return flags
}

func concernsRanks(o *option) bool {
	const others = "dry-run json report-bindings display topology share-topology oversubscribe " +
		"nooversubscribe stream-buffering line-buffer print-all-exitcodes quiet exclusive shared"
	for name := range strings.FieldsSeq(others) {
		if o == findOption(name) {
			return false
		}
	}
	return slices.ContainsFunc(groups(), func(g group) bool {
		return (g.topic == "placement" || g.topic == "output") && slices.Contains(g.options, o)
	})
}
