package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

const tomlForm = `write one flag to a line, as in tag-output = true or bind-to = "core"`

// stringOrComment is a pattern for the parts of a file in which any character may stand.
const stringOrComment = `"""(?s:\\.|[^\\])*?"{3,5}|'''(?s:.)*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#.*`

// maxKeys is far more than there are flags. The library's cost grows with the square of the number of keys.
const maxKeys = 1000

// ParseTOML reads a file with no tables. Its entries keep the file's order, since a later flag can override an earlier
// one. Each value is as the command line would have it, and errors start with "NAME:LINE".
func ParseTOML(name, text string) ([]Entry, error) {
	if mostKeysIn(text) > maxKeys {
		return nil, job.Errorf("%s has more keys than the limit of %d", name, maxKeys).Advise(tomlForm)
	}
	values, err := decode(text)
	if err != nil {
		return nil, locate(name, text, err)
	}

	var entries []Entry
	lines := strings.Split(text, "\n")
	for _, key := range keysInOrder(text) {
		line, _ := key.Position()
		entry := Entry{Key: strings.Join(key.Key(), "."), Origin: fmt.Sprintf("%s:%d", name, line)}

		if strings.HasPrefix(strings.TrimSpace(lines[line-1]), "[") {
			failure := job.Errorf("there are no tables such as [%s]", wording.Show(entry.Key)).Advise(tomlForm)
			return nil, fmt.Errorf("%s: %w", entry.Origin, failure)
		}
		err = refuseRepeat(entries, entry.Key)
		if err == nil {
			err = entry.add(valueAt(values, key.Key()))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Origin, err)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// decode checks the syntax of the text as the user wrote it, since quoting would hide some mistakes.
func decode(text string) (values map[string]any, err error) {
	err = toml.Unmarshal([]byte(text), &struct{}{})
	if err != nil {
		return nil, err
	}
	err = toml.Unmarshal([]byte(quoteTimesAndFractions(text)), &values)
	return values, err
}

// keysInOrder returns each key and table with its position. The library gives those only for the keys that a strict
// decoder does not know, so it is given a struct that knows none.
func keysInOrder(text string) []toml.DecodeError {
	err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&struct{}{})
	unknown, found := errors.AsType[*toml.StrictMissingError](err)
	if !found {
		return nil
	}
	return unknown.Errors
}

// mostKeysIn counts the marks that a key, a part of one or a table needs.
func mostKeysIn(text string) int {
	bare := regexp.MustCompile(stringOrComment).ReplaceAllString(text, "")
	return strings.Count(bare, "=") + strings.Count(bare, ".") + strings.Count(bare, "[")
}

// valueAt follows a key that may have dots.
func valueAt(value any, key toml.Key) any {
	for _, part := range key {
		table, _ := value.(map[string]any)
		value = table[part]
	}
	return value
}

// refuseRepeat is stricter than TOML, for which keys in different letter case are different keys.
func refuseRepeat(earlier []Entry, key string) error {
	i := slices.IndexFunc(earlier, func(entry Entry) bool { return strings.EqualFold(entry.Key, key) })
	if i < 0 {
		return nil
	}
	return job.Errorf("%s is already set at %s", wording.Show(key), earlier[i].Origin).
		Advise("set it once, to a list if it may repeat")
}

// locate words an error of the library's, with its line.
func locate(name, text string, err error) error {
	mistake, hasPosition := errors.AsType[*toml.DecodeError](err)
	if !hasPosition {
		return job.Errorf("%s: %v", name, err).Advise(tomlForm)
	}

	// A mistake at the end of the file belongs to the last line that has any text.
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	line, column := mistake.Position()
	rest := ""
	if line <= len(lines) {
		rest = lines[line-1][min(column-1, len(lines[line-1])):]
	}
	line = min(line, len(lines))

	// The library does not say where a repeated key was first set, but the lines above it do.
	if len(mistake.Key()) > 0 {
		above, _ := ParseTOML(name, strings.Join(lines[:line-1], "\n"))
		repeat := refuseRepeat(above, strings.Join(mistake.Key(), "."))
		if repeat != nil {
			return fmt.Errorf("%s:%d: %w", name, line, repeat)
		}
	}

	message := strings.TrimPrefix(mistake.Error(), "toml: ")
	return job.Errorf("%s:%d: %s", name, line, describe(message, rest)).Advise(tomlForm)
}

// describe names a character beyond ASCII itself, since the library would show only its first byte.
func describe(message, rest string) string {
	found, _ := utf8.DecodeRuneInString(rest)
	switch {
	case found < utf8.RuneSelf || found == utf8.RuneError:
		return wording.Show(message)
	case found == '\u00a0' || found == '\u202f':
		return fmt.Sprintf("a no-break space (%U) cannot stand there; type a plain one", found)
	case unicode.IsPrint(found):
		return fmt.Sprintf("the character %c (%[1]U) cannot stand there", found)
	}
	return fmt.Sprintf("the invisible character %U cannot stand there", found)
}

func (e *Entry) add(value any) error {
	switch value := value.(type) {
	case []any:
		return e.addAll(value)
	case map[string]any:
		return job.Errorf("%s cannot be a table", wording.Show(e.Key)).Advise(tomlForm)
	case bool:
		e.Boolean = true
	}

	text := fmt.Sprint(value)
	if strings.ContainsRune(text, 0) {
		return job.Errorf("the value of %s holds a NUL", wording.Show(e.Key))
	}
	e.Values = append(e.Values, text)
	return nil
}

func (e *Entry) addAll(list []any) error {
	if e.List {
		return job.Errorf("%s cannot be a list of lists", wording.Show(e.Key)).
			Advise(`put two words in one string: ["KEY VALUE"]`)
	}

	e.List = true
	for _, value := range list {
		err := e.add(value)
		if err != nil {
			return err
		}
	}
	return nil
}
