// Package wording makes users' text and counts fit for messages.
package wording

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Count gives "1 rank" or "2 ranks".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Show makes users' text safe for a one-line message. Ordinary words and paths stay as they are.
func Show(text string) string {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}

// WithoutPath gives the cause of a file's error, for a message that names the file in its own way.
func WithoutPath(err error) error {
	inner, hasPath := errors.AsType[*fs.PathError](err)
	if hasPath {
		return inner.Err
	}
	return err
}

// unbreakable is a word, or a short command in backquotes with whatever touches it.
var unbreakable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("[^\\s`]*`[^`]{1,50}`\\S*|\\S+") })

// Wrap fills lines of a width. The first starts with first, and the others with rest.
func Wrap(text, first, rest string, width int) string {
	var lines strings.Builder
	line, empty := first, true
	for _, word := range unbreakable().FindAllString(text, -1) {
		if !empty && utf8.RuneCountInString(line+word) >= width {
			lines.WriteString(line + "\n")
			line, empty = rest, true
		}
		if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	return lines.String() + line + "\n"
}

// CommandLine shows words as they would be typed to a shell.
func CommandLine(words []string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("%+,-./:=@_", r)
	}
	shown := make([]string, len(words))
	for i, word := range words {
		shown[i] = Show(word)
		if shown[i] == word && strings.ContainsFunc(word, special) {
			shown[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(shown, " ")
}

// Cut shortens text to some characters. It marks the cut, so that what is left cannot be read as the whole.
func Cut(text string, most int) string {
	const mark = "..."
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s%s", max(most-len(mark), 0), text, mark)
}

// Shorten takes the middle out of a message that quotes a huge input. The start says where, and the end says why.
func Shorten(message string) string {
	const head, tail = 1000, 500
	if len(message) <= head+tail {
		return message
	}
	start, end := strings.ToValidUTF8(message[:head], ""), strings.ToValidUTF8(message[len(message)-tail:], "")
	return fmt.Sprintf("%s[%d bytes left out]%s", start, len(message)-head-tail, end)
}
