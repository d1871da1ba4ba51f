package cli

import (
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
)

const (
	// poolOrigin is that of the launch flags that were given to a pool.
	poolOrigin = "the pool's flags"
	// poolFlagsVariable brings them to the launches of its command and its scripts.
	poolFlagsVariable = "TUTTI_POOL_FLAGS"
)

// PoolFlagsEntry gives the NAME=VALUE through which a process's launches get some flags as defaults.
func PoolFlagsEntry(flags []string) string { return poolFlagsVariable + "=" + joinWords(flags) }

// joinWords is the reverse of splitWords.
func joinWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// TakePoolFlags moves those out of the environment, so that no rank inherits them. They hold only inside a pool.
func (input *Input) TakePoolFlags() (err error) {
	value, set := input.Env.Lookup(poolFlagsVariable)
	if !set {
		return nil
	}

	taken := input.Env.Get(scriptSettingsVariable)
	input.Env = input.Env.Without(job.Names(poolFlagsVariable, scriptSettingsVariable))
	if input.Env.Get(leasing.PoolVariable) == "" {
		return nil
	}

	input.PoolFlags, err = splitWords(value)
	if err != nil {
		return within(poolFlagsVariable, err)
	}
	input.takenByScript, err = splitWords(taken)
	return within(scriptSettingsVariable, err)
}

// readPoolFlags lets none of them choose the dialect, which is for each launch's own flags to do.
func (p *parser) readPoolFlags() error {
	settings, err := settingsOf(p.PoolFlags)
	if err != nil {
		return within(poolFlagsVariable, err)
	}

	p.origin = poolOrigin
	for _, s := range settings {
		err = p.apply(s)
		if err != nil {
			return within(s.shown(), err)
		}
	}
	return nil
}

// settingsOf reads words that are all flags or their values. A subcommand's own options may be among them.
func settingsOf(words []string, own ...*option) (settings []setting, err error) {
	p := parser{rest: words, own: own}
	for len(p.rest) > 0 {
		word, _ := p.take()
		if !strings.HasPrefix(word, "-") {
			return nil, job.Errorf("%q is no flag", word)
		}

		s, err := p.readFlag(word)
		if err != nil {
			return nil, err
		}
		settings = append(settings, s)
	}
	return settings, nil
}

// shown is the flag as the help spells it.
func (s setting) shown() string {
	spellings := s.option.spellings()
	return spellings[max(slices.IndexFunc(spellings, func(spelling string) bool { return bare(spelling) == s.flag }), 0)]
}

// asFlag joins the value to the flag, so that the words mean the same whatever follows them.
func (s setting) asFlag() []string {
	return slices.Concat([]string{s.shown() + "=" + s.words[0]}, s.words[1:])
}

// isOneOf takes the names of flags without their dashes, and parted by spaces.
func (o *option) isOneOf(flags string) bool {
	return slices.ContainsFunc(strings.Fields(flags), func(flag string) bool { return findOption(flag) == o })
}
