package cli

import (
	"slices"
	"strings"
)

// preview is what must be known of the first program's flags before the files and the variables are read.
type preview struct {
	// decided means that the flags ask for help or the version, or are wrong, whatever the other sources say.
	decided    bool
	skipsFiles bool
	report     string
	pool       string
	// parameters lists those that --mca sets, by the names of their variables.
	parameters []string
	// torchrun says why the line is read as that launcher's, or is "". options lists those that are on it.
	torchrun string
	options  []*option
}

// previewOf reads ahead with a copy of the parser.
func previewOf(p parser) (seen preview) {
	seen.skipsFiles, _ = boolean(p.Env.Get("TUTTI_NO_CONFIG"))
	seen.report = p.Env.Get("TUTTI_REPORT")
	seen.torchrun = whyTorchrun(p)
	p.preview.torchrun = seen.torchrun
	p.rest = slices.Concat(p.PoolFlags, p.rest)
	for len(p.rest) > 0 && strings.HasPrefix(p.rest[0], "-") && p.rest[0] != "--" {
		word, _ := p.take()
		s, err := p.readFlag(word)
		seen.options = append(seen.options, s.option)
		switch {
		case err != nil, s.option == findOption("help"), s.option == findOption("version"):
			seen.decided = true
		case s.option == findOption("no-config"):
			seen.skipsFiles, _ = boolean(s.words[0])
		case s.option == findOption("report"):
			seen.report = s.words[0]
		case s.option == findOption("pool"):
			seen.pool = s.words[0]
		case s.option == findOption("mca"):
			seen.parameters = append(seen.parameters, parameterVariable(s.flag, s.words[0]))
		}
	}
	seen.skipsFiles = seen.skipsFiles || seen.decided
	return seen
}
