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

// shellSyntax is what a shell would make more of than splitWords does.
type shellSyntax struct {
	// operator is the first unquoted one, or "".
	operator string
	// expands means that there may be a variable, a command, a pattern or a home directory to put in.
	expands bool
}

// scanWords is splitWords, but also says what only a shell would understand.
func scanWords(text string) ([]string, shellSyntax, error) {
	words, syntax, end := scan(text)
	if end.quote != "" {
		return nil, syntax, fmt.Errorf("the quote %s is not closed", end.quote)
	}
	return words, syntax, nil
}

// textEnd is how a text leaves off.
type textEnd struct {
	// quote is the one that is still open, or "".
	quote string
	// backslash means that the last character is one, which is neither escaped nor in a comment.
	backslash bool
}

func scan(text string) (words []string, syntax shellSyntax, end textEnd) {
	var word strings.Builder
	var quote byte
	started := false
	for i := 0; i < len(text); i++ {
		end.backslash = text[i] == '\\' && i+1 == len(text)
		switch c := text[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && i+1 < len(text) && (quote == 0 || quote == '"' && strings.IndexByte(`"\$`, text[i+1]) >= 0):
			i++
			word.WriteByte(text[i])
			started = true
		case quote != 0:
			syntax.expands = syntax.expands || quote == '"' && (c == '$' || c == '`')
			word.WriteByte(c)
		case c == '\'' || c == '"':
			quote, started = c, true
		case c == '#' && !started:
			return words, syntax, end
		case c > unicode.MaxASCII || !unicode.IsSpace(rune(c)):
			if syntax.operator == "" {
				syntax.operator = leadingOperator(text[i:])
			}
			syntax.expands = syntax.expands || strings.IndexByte("$*?[{~", c) >= 0
			word.WriteByte(c)
			started = true
		case started:
			words, started = append(words, word.String()), false
			word.Reset()
		}
	}
	if started {
		words = append(words, word.String())
	}
	if quote != 0 {
		end.quote = string(quote)
	}
	return words, syntax, end
}

func leadingOperator(text string) string {
	return text[:len(text)-len(strings.TrimLeft(text, operators))]
}
