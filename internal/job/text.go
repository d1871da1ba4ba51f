package job

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"tutti/internal/job/topo"
)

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

// Groups folds ranks of which the same is said into ranges. Ranks must be added in rising order.
type Groups struct {
	order []groupKey
	ranks map[groupKey][]int
}

type groupKey struct {
	text string
	job  ID
}

// Add says something of a rank.
func (g *Groups) Add(text string, proc Proc) {
	key := groupKey{text, proc.Job}
	if g.ranks == nil {
		g.ranks = map[groupKey][]int{}
	}
	if g.ranks[key] == nil {
		g.order = append(g.order, key)
	}
	g.ranks[key] = append(g.ranks[key], proc.Rank)
}

// Lines gives "ranks 0-62: text" for each thing said, in the order of their first ranks.
func (g *Groups) Lines() []string {
	var lines []string
	for _, key := range g.order {
		lines = append(lines, RankList(key.job, g.ranks[key])+": "+key.text)
	}
	return lines
}

// RankList names rising ranks of one job, as in "ranks 0-3,8". A very long list is cut short.
func RankList(id ID, ranks []int) string {
	const maxLength = 200
	if len(ranks) == 1 {
		return Proc{Job: id, Rank: ranks[0]}.String()
	}
	list := topo.Ranges(slices.Values(ranks))
	if len(list) > maxLength {
		list = fmt.Sprintf("%s,... (%d in all)", list[:strings.LastIndex(list[:maxLength], ",")], len(ranks))
	}
	if id > First {
		return fmt.Sprintf("ranks %s of spawned job %d", list, id)
	}
	return "ranks " + list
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

// Shorten takes the middle out of a message that quotes a huge input. The start says where, and the end says why.
func Shorten(message string) string {
	const head, tail = 1000, 500
	if len(message) <= head+tail {
		return message
	}
	start, end := strings.ToValidUTF8(message[:head], ""), strings.ToValidUTF8(message[len(message)-tail:], "")
	return fmt.Sprintf("%s[%d bytes left out]%s", start, len(message)-head-tail, end)
}
