package verdict

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"tutti/internal/job"
)

// hidden stands for a variable's value.
const hidden = "..."

// redactor takes the values of variables out of a report, which is kept and shared as an environment is not.
// It goes by words and not by the parsed command, so that it also serves for a line that was refused.
type redactor struct {
	// given holds the variables that flags, files and wrappers set, and own those of tutti's environment.
	given, own job.Env
	isGiven    map[string]bool
	// assignments holds the words that are known to set a variable. If unparsed, any of that form may.
	assignments map[string]bool
	unparsed    bool
	assigned    *regexp.Regexp
}

func newRedactor(command job.Command) *redactor {
	r := &redactor{own: command.Spec.Env, isGiven: map[string]bool{}, assignments: map[string]bool{}}
	r.unparsed, r.assigned = len(command.Spec.Apps) == 0, assignedValue()
	for _, app := range command.Spec.Apps {
		for _, entry := range app.Env {
			name, value, _ := strings.Cut(entry, "=")
			r.note(name, value)
		}
		r.words(append([]string{"env"}, app.Argv...)) // a shell's habit puts NAME=value in a program's place
	}
	return r
}

func (r *redactor) note(name, value string) {
	r.given = append(r.given, name+"="+value)
	r.isGiven[name] = true
}

// flagName gives a word's flag without its dashes, or "" if it is none.
func flagName(word string) string {
	if !strings.HasPrefix(word, "-") {
		return ""
	}
	return strings.TrimLeft(word, "-")
}

// setsAVariable knows the flags of launchers, of container runtimes and of srun.
func setsAVariable(flag string) bool {
	flags := []string{
		"x", "set-env", "genv", "env", "genvlist", "envlist", "prepend-env", "append-env", "e", "setenv", "export",
	}
	return slices.Contains(flags, flag) || strings.HasSuffix(flag, "mca")
}

// isEnvFlagWithName holds for a container runtime's -eTOKEN, and not for a program's -eps.
func isEnvFlagWithName(flag string) bool {
	name, found := strings.CutPrefix(flag, "-e")
	return found && name == strings.ToUpper(name)
}

// valueFollows reports whether the word after a flag's first is the variable's value.
func valueFollows(flag, first string) bool {
	takesTwo := slices.Contains([]string{"genv", "env", "prepend-env", "append-env", "setenv"}, flag)
	return strings.HasSuffix(flag, "mca") || takesTwo && !strings.Contains(first, "=")
}

// words judges each by those before it alone, so that a word that only looks like a flag cannot shield a real one.
func (r *redactor) words(words []string) []string {
	shown := make([]string, len(words))
	var previous, earlier string
	underEnv := false

	for i, word := range words {
		flag, operand, isJoined := strings.Cut(word, "=")
		previousFlag, previousOperand, wasJoined := strings.Cut(previous, "=")
		assigns := isJoined && !strings.ContainsFunc(flag, partsWords)

		switch {
		case valueFollows(flagName(earlier), previous) && !strings.Contains(earlier, "="):
			shown[i] = r.value(previous, word)
		case wasJoined && valueFollows(flagName(previousFlag), previousOperand):
			shown[i] = r.value(previousOperand, word)
		case isJoined && setsAVariable(flagName(flag)):
			shown[i] = flag + "=" + r.assignment(operand)
		case setsAVariable(flagName(previous)) && !wasJoined, assigns && (underEnv || r.unparsed), r.assignments[word],
			isJoined && isEnvFlagWithName(flag):
			shown[i] = r.assignment(word)
		case strings.ContainsAny(word, " \t\n") || strings.Contains(word, "SetEnv="):
			shown[i] = r.withoutAssignedValues(word)
		default:
			shown[i] = word
		}

		belongsToEnv := assigns || flagName(word) != "" || flagName(previous) != ""
		underEnv = slices.Contains([]string{"env", "sudo"}, filepath.Base(word)) || underEnv && belongsToEnv
		previous, earlier = word, previous
	}
	return shown
}

func (r *redactor) value(name, value string) string {
	r.note(name, value)
	return hidden
}

// assignment leaves a bare name as it is.
func (r *redactor) assignment(word string) string {
	name, value, assigns := strings.Cut(word, "=")
	if !assigns {
		return word
	}
	r.assignments[word] = true
	return name + "=" + r.value(name, value)
}

// settings leaves the values of tutti's own flags, unless a variable for the ranks is their origin.
func (r *redactor) settings(settings []job.Setting) []job.Setting {
	shown := make([]job.Setting, len(settings))
	for i, s := range settings {
		first, second, isPair := strings.Cut(s.Value, " ")
		switch {
		case strings.HasSuffix(s.Name, "mca_base_env_list"):
			s.Value = r.assignment(s.Value)
		case r.isGiven[s.Origin]:
			s.Value = hidden
		case isPair && valueFollows(s.Name, first):
			s.Value = r.assignment(first) + " " + r.value(first, second)
		default:
			s.Value = r.words([]string{"-" + s.Name, s.Value})[1]
		}
		shown[i] = s
	}
	return shown
}

// assignedValue finds NAME=value in a script or a sentence: within quotes, or as a shell's word.
func assignedValue() *regexp.Regexp {
	const name, word = `[A-Za-z_]\w*\+?=`, `(?:[^\s;&|"'\\]|\\.|"(?:[^"\\]|\\.)*"|'[^']*')*`
	return regexp.MustCompile(`(?s)("` + name + `)(?:[^"\\]|\\.)*|('` + name + `)[^']*|` +
		`((?:^|[\s;&|(=]|-o)` + name + `)` + word)
}

func (r *redactor) withoutAssignedValues(text string) string {
	return r.assigned.ReplaceAllString(text, "${1}${2}${3}"+hidden)
}

// partsWords holds for all but the characters of a variable's name.
func partsWords(r rune) bool {
	return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

// message must follow words and settings, which find the values. A message that names a variable may quote any part of
// its value, so it loses all that it quotes.
func (r *redactor) message(text string) string {
	mentioned, namesAVariable := map[string]bool{}, false
	for word := range strings.FieldsFuncSeq(text, partsWords) {
		mentioned[word] = true
		namesAVariable = namesAVariable || r.isGiven[word] || looksLikeAVariable(word)
	}

	var values []string
	for _, entry := range r.given {
		name, value, _ := strings.Cut(entry, "=")
		if mentioned[name] || isDistinctive(value) || strings.Contains(text, strconv.Quote(value)) {
			values = append(values, value)
		}
	}
	for _, entry := range r.own {
		name, value, _ := strings.Cut(entry, "=")
		if mentioned[name] && looksLikeAVariable(name) {
			values = append(values, value)
		}
	}

	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // one may hold another
	for _, value := range values {
		text = strings.ReplaceAll(text, strconv.Quote(value), strconv.Quote(hidden))
		text = withoutWord(text, value)
	}
	if namesAVariable {
		text = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`).ReplaceAllString(text, strconv.Quote(hidden))
	}
	return r.withoutAssignedValues(text)
}

// looksLikeAVariable holds for PALS_PPN and OMPI_MCA_btl, and not for MPI_Init or SIGKILL.
func looksLikeAVariable(word string) bool {
	inCapitals := len(word) > 1 && word == strings.ToUpper(word)
	return inCapitals && strings.Contains(word, "_") || strings.Contains(word, "_MCA_")
}

// isDistinctive is false for values such as 1 or on, which a message may hold by chance and needs for its sense.
func isDistinctive(value string) bool {
	isNumber := strings.Trim(value, "0123456789") == ""
	return len(value) >= 8 || len(value) >= 3 && !isNumber
}

// withoutWord hides a value wherever it is not part of a longer word.
func withoutWord(text, value string) string {
	if value == "" || !strings.Contains(text, value) {
		return text
	}
	joins := func(left, right string) bool {
		return left != "" && right != "" && !strings.ContainsFunc(left[len(left)-1:]+right[:1], partsWords)
	}

	parts := strings.Split(text, value)
	var shown strings.Builder
	for i, part := range parts[:len(parts)-1] {
		shown.WriteString(part)
		if joins(part, value) || joins(value, parts[i+1]) {
			shown.WriteString(value)
		} else {
			shown.WriteString(hidden)
		}
	}
	return shown.String() + parts[len(parts)-1]
}
