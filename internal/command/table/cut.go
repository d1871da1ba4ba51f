package table

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

const ellipsis = "..."

// Width is the number of a terminal's columns that a printable text takes.
func Width(text string) (columns int) {
	for _, r := range text {
		columns += runeWidth(r)
	}
	return columns
}

func runeWidth(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Cut fits a text to some columns by putting an ellipsis in its middle. The start of a command names the program, and
// its end tells it from the other cases of a study.
func Cut(text string, columns int) string { return cut(text, columns, runeWidth) }

// CutBytes is Cut for a limit on the size.
func CutBytes(text string, size int) string { return cut(text, size, utf8.RuneLen) }

func cut(text string, limit int, measure func(rune) int) string {
	if len(prefix(text, limit, measure)) == len(text) {
		return text
	}

	room := max(limit-len(ellipsis), 0)
	return prefix(text, room/2, measure) + ellipsis + suffix(text, room-room/2, measure)
}

func prefix(text string, room int, measure func(rune) int) string {
	for i, r := range text {
		room -= measure(r)
		if room < 0 {
			return text[:i]
		}
	}
	return text
}

func suffix(text string, room int, measure func(rune) int) string {
	before := strings.TrimRightFunc(text, func(r rune) bool {
		room -= measure(r)
		return room >= 0
	})
	return text[len(before):]
}
