package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tutti/internal/job"
)

type fateKind uint8

const (
	isObeyed fateKind = iota + 1
	isHarmless
	// isIgnored is only for what changes nothing but speed or messages, such as the order of CPUs within a node.
	isIgnored
	isRefused
)

// fate is what becomes of another launcher's setting, whether it is a flag, a variable or a line of a file.
type fate struct {
	kind fateKind
	obey func(p *parser, value string) error
	// flag, if set, is the one of tutti's own that obey stands in for.
	flag string
	// pins marks Intel's variables for binding.
	pins bool
	// note says how it is obeyed, or what to use in its place.
	note string
	// fine lists the values that ask for what tutti does anyway.
	fine string
	// valid, if set, is a pattern for all that its own launcher takes. It is for a setting that obey does not check.
	valid string
	// matters, if set, limits a refusal to the launches whose result the setting could change. Others earn a warning.
	matters func(p *parser, value string) bool
}

// validSwitch is the pattern of all that switchWord and boolean read.
const validSwitch = `\d+|true|false|t|f|yes|no|y|n|on|off|(en|dis)abled?`

var harmless = fate{kind: isHarmless}

func ignored(advice string) fate { return fate{kind: isIgnored, note: advice} }

func refused(advice string) fate { return fate{kind: isRefused, note: advice} }

func obeyed(how string, obey func(*parser, string) error) fate {
	return fate{kind: isObeyed, note: how, obey: obey}
}

// as gives the value to one of tutti's flags.
func as(flag string) fate { return asWith(flag, "%s") }

// asWith gives it in the place of the %s in a form.
func asWith(flag, form string) fate {
	f := like(flag, func(p *parser, value string) error {
		if findOption(flag).value == "" {
			value = switchWord(value)
		}
		return p.give(flag, strings.ReplaceAll(form, "%s", value))
	})
	f.note += strings.TrimSuffix(" "+strings.ReplaceAll(form, "%s", "VALUE"), " VALUE")
	return f
}

// like is for a setting that does the work of one of tutti's flags, with values of another form.
func like(flag string, obey func(*parser, string) error) fate {
	dashes := "--"[:min(len(flag), 2)]
	return fate{kind: isObeyed, note: "as " + dashes + flag, obey: obey, flag: flag}
}

// asSwitch is for a switch that does what another does.
func asSwitch(how string, set func(*parser, string) error) fate {
	return obeyed(how, func(p *parser, value string) error { return set(p, switchWord(value)) })
}

func (f fate) but(fine string) fate {
	f.fine = fine
	return f
}

func (f fate) taking(valid string) fate {
	f.valid = valid
	return f
}

func (f fate) when(matters func(p *parser, value string) bool) fate {
	f.matters = matters
	return f
}

func (f fate) isFine(value string) bool {
	if f.kind == isHarmless {
		return f.isValid(value)
	}

	fine := strings.Fields(f.fine)
	on, err := boolean(switchWord(value))
	return slices.Contains(fine, strings.ToLower(value)) || err == nil && slices.Contains(fine, fmt.Sprint(on))
}

func (f fate) isValid(value string) bool { return f.valid == "" || matches(f.valid, value) }

// switchWord reads the further words and numbers that other launchers take for on and off.
func switchWord(value string) string {
	switch word := strings.ToLower(value); {
	case word == "enable", word == "enabled", word == "t", word == "y", isNumber(word) && strings.Trim(word, "0") != "":
		return "1"
	case word == "disable", word == "disabled", word == "f", word == "n":
		return "0"
	}
	return value
}

// matches compares a whole value with a pattern, in any letter case.
func matches(pattern, value string) bool {
	return regexp.MustCompile(`(?i)^(` + pattern + `)$`).MatchString(value)
}

// doubt is a setting whose refusal depends on the rest of the launch.
type doubt struct {
	fate          fate
	called, value string
}

// meet gives a setting its fate. called is its name in a warning.
func (f fate) meet(p *parser, called, value string) error {
	switch {
	case f.isFine(value):
	case !f.isValid(value):
		return job.Errorf("unknown value %q", value).Advise("%s", f.note)
	case f.kind == isObeyed:
		return f.obey(p, value)
	case f.kind == isIgnored:
		p.warnOfNoEffect(called, f.note)
	case f.matters != nil:
		p.doubts = append(p.doubts, doubt{f, p.located(called), value})
	default:
		return unsupported(f.note)
	}
	return nil
}

// settleDoubts comes after all else that could make a setting matter.
func settleDoubts(p *parser) error {
	for _, d := range p.doubts {
		if d.fate.matters(p, d.value) {
			return within(d.called, unsupported(d.fate.note))
		}
		p.warn("%s has no effect on this launch", d.called)
	}
	return nil
}

func unsupported(advice string) error {
	return job.Errorf("tutti does not support this").Advise("%s", advice)
}
