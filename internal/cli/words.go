package cli

import (
	"fmt"
	"strings"
	"unicode"
)

// splitWords cuts text at white space, with a shell's quotes and backslashes. Nothing is expanded,
// and a # that starts a word starts a comment.
func splitWords(text string) ([]string, error) {
	words, _, err := scanWords(text)
	return words, err
}

// operators are the characters that, without quotes, a shell would never leave in a word.
const operators = "|&;<>()`"

// scanWords is splitWords, but also returns the first unquoted operator, or "".
func scanWords(text string) (words []string, operator string, err error) {
	var word strings.Builder
	var quote byte
	started := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && i+1 < len(text) && (quote == 0 || quote == '"' && strings.IndexByte(`"\$`, text[i+1]) >= 0):
			i++
			word.WriteByte(text[i])
			started = true
		case quote != 0:
			word.WriteByte(c)
		case c == '\'' || c == '"':
			quote, started = c, true
		case c == '#' && !started:
			return words, operator, nil
		case c > unicode.MaxASCII || !unicode.IsSpace(rune(c)):
			if operator == "" {
				operator = leadingOperator(text[i:])
			}
			word.WriteByte(c)
			started = true
		case started:
			words, started = append(words, word.String()), false
			word.Reset()
		}
	}
	if quote != 0 {
		return nil, "", fmt.Errorf("the quote %c is not closed", quote)
	}
	if started {
		words = append(words, word.String())
	}
	return words, operator, nil
}

func leadingOperator(text string) string {
	return text[:len(text)-len(strings.TrimLeft(text, operators))]
}
