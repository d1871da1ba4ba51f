package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

const tomlForm = `write one flag to a line, as in tag-output = true or bind-to = "core"`

// ParseTOML reads a file with no tables. It gives each value as the command line would have it, and its errors start
// with "NAME:LINE". It takes the library's parser and not its decoder, which does not tell the line of a key.
func ParseTOML(name, text string) (entries []Entry, err error) {
	var parser unstable.Parser
	parser.Reset([]byte(text))
	lines := lineCounter{text: text}
	origins := map[string]string{}

	for parser.NextExpression() {
		expression := parser.Expression()
		key, offset := keyOf(expression)
		entry := Entry{Key: key, Origin: fmt.Sprintf("%s:%d", name, lines.at(offset))}

		switch earlier := origins[strings.ToLower(key)]; {
		case expression.Kind != unstable.KeyValue:
			err = job.Errorf("there are no tables such as [%s]", wording.Show(key)).Advise(tomlForm)
		case earlier != "":
			err = job.Errorf("%s is already set at %s", wording.Show(key), earlier).
				Advise("set it once, to a list if it may repeat")
		default:
			err = entry.add(expression.Value())
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Origin, err)
		}
		origins[strings.ToLower(key)] = entry.Origin
		entries = append(entries, entry)
	}

	if syntax, failed := errors.AsType[*unstable.ParserError](parser.Error()); failed {
		offset := min(cap(parser.Data())-cap(syntax.Highlight), len(strings.TrimRight(text, "\n")))
		return nil, job.Errorf("%s:%d: %s", name, lines.at(offset), describe(syntax, text[offset:])).Advise(tomlForm)
	}
	return entries, parser.Error()
}

// describe names a character beyond ASCII itself, since the library would show only its first byte.
func describe(syntax *unstable.ParserError, rest string) string {
	found, _ := utf8.DecodeRuneInString(rest)
	switch {
	case found < utf8.RuneSelf || found == utf8.RuneError:
		return wording.Show(syntax.Message)
	case found == '\u00a0' || found == '\u202f':
		return fmt.Sprintf("a no-break space (%U) cannot stand there; type a plain one", found)
	case unicode.IsPrint(found):
		return fmt.Sprintf("the character %c (%[1]U) cannot stand there", found)
	}
	return fmt.Sprintf("the invisible character %U cannot stand there", found)
}

func keyOf(expression *unstable.Node) (key string, offset int) {
	var parts []string
	for each := expression.Key(); each.Next(); {
		parts = append(parts, string(each.Node().Data))
		offset = int(each.Node().Raw.Offset)
	}
	return strings.Join(parts, "."), offset
}

func (e *Entry) add(value *unstable.Node) error {
	text := string(value.Data)
	switch value.Kind {
	case unstable.Array:
		return e.addAll(value)
	case unstable.InlineTable:
		return job.Errorf("%s cannot be a table", wording.Show(e.Key)).Advise(tomlForm)
	case unstable.Bool:
		e.Boolean = true
	case unstable.Float:
		text = strings.ReplaceAll(text, "_", "")
	case unstable.Integer:
		n, err := strconv.ParseInt(text, 0, 64)
		if err != nil {
			return job.Errorf("%q is not a whole number of 64 bits", text)
		}
		text = strconv.FormatInt(n, 10)
	}
	if strings.ContainsRune(text, 0) {
		return job.Errorf("the value of %s holds a NUL", wording.Show(e.Key))
	}
	e.Values = append(e.Values, text)
	return nil
}

func (e *Entry) addAll(array *unstable.Node) error {
	if e.List {
		return job.Errorf("%s cannot be a list of lists", wording.Show(e.Key)).
			Advise(`put two words in one string: ["KEY VALUE"]`)
	}
	e.List = true
	for each := array.Children(); each.Next(); {
		err := e.add(each.Node())
		if err != nil {
			return err
		}
	}
	return nil
}

// lineCounter gives the lines of offsets that only rise.
type lineCounter struct {
	text           string
	offset, passed int
}

func (c *lineCounter) at(offset int) int {
	offset = max(offset, c.offset)
	c.passed += strings.Count(c.text[c.offset:offset], "\n")
	c.offset = offset
	return c.passed + 1
}
