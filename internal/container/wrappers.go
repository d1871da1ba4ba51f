package container

import (
	"regexp"
	"strings"
)

// behindWrapper assumes the worst of a runtime that a command's arguments or its script mention.
func behindWrapper(argv []string, script string) Use {
	var words []string
	for _, argument := range argv {
		words = append(words, withoutComments(argument))
	}
	text := strings.Join(words, " ") + "\n" + script

	isApptainer := func(rest string) bool {
		return mentions(text, "apptainer", rest) || mentions(text, "singularity", rest)
	}
	if isApptainer(`(.*\s)?(exec|run)\s`) || mentions(text, "run-singularity", "") {
		confined := isApptainer(`(.*\s)?(--contain|--compat|-[a-z]*[cC][a-z]*\s)`)
		return Use{prefixes: prefixesOf("singularity"), apart: true, clean: true, confined: confined}
	}
	if mentions(text, "ch-run", "") {
		return Use{apart: true, ownTemp: true}
	}
	for _, e := range engines {
		if mentions(text, string(e), ` *(container +)?`+e.action()+`\s`) {
			return e.use(text, 0)
		}
	}
	return Use{}
}

// mentions reports whether a program's name is a whole word of some text, or the end of a path, and is followed by
// what matches a pattern.
func mentions(text, program, rest string) bool {
	if !strings.Contains(text, program) {
		return false
	}
	const before, after = `(^|[^\w.-]|:-)`, `([^\w./\n-]|(?m:$))`
	return regexp.MustCompile(before + program + after + rest).MatchString(text)
}

// withoutComments keeps a #! line, since that of an image names its runtime.
func withoutComments(script string) string {
	var kept strings.Builder
	for line := range strings.Lines(script) {
		start := commentIn(line)
		isInterpreter := kept.Len() == 0 && strings.HasPrefix(line, "#!")
		if start >= 0 && !isInterpreter {
			line = line[:start] + "\n"
		}
		kept.WriteString(line)
	}
	return kept.String()
}

// commentIn returns where a shell would see a comment begin, or -1. Quotes count within the line only, so that one in
// a here-document cannot affect the rest of the script.
func commentIn(line string) int {
	var quote byte
	for i := 0; i < len(line); i++ {
		char := line[i]
		startsWord := i == 0 || strings.IndexByte(" \t;&|()", line[i-1]) >= 0
		switch {
		case char == '\\' && quote != '\'':
			i++
		case quote != 0:
			if char == quote {
				quote = 0
			}
		case char == '\'', char == '"':
			quote = char
		case char == '#' && startsWord:
			return i
		}
	}
	return -1
}
