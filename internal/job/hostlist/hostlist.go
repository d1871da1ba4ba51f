// Package hostlist reads and writes lists of hosts in the form n[01-04,07],login.
package hostlist

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
)

// Limits on a list. Both are far above any real cluster's.
const (
	MaxHosts = 1 << 20
	maxName  = 320
	maxBytes = 32 << 20
)

// split cuts a list at the commas outside brackets.
func split(list string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, inside := 0, false
		for i, c := range list {
			switch {
			case c == '[' || c == ']':
				inside = c == '['
			case c == ',' && !inside:
				if !yield(list[start:i]) {
					return
				}
				start = i + 1
			}
		}
		yield(list[start:])
	}
}

// Expand returns the names of a list, in its order.
func Expand(list string) ([]string, error) {
	var names []string
	size := 0
	for item := range split(list) {
		if item == "" {
			continue
		}
		if len(item) > maxName && !strings.Contains(item, "[") {
			return nil, fmt.Errorf("%.20q... is longer than any host name", item)
		}
		expanded, err := expand(item, min(MaxHosts-len(names), (maxBytes-size)/min(len(item), maxName)))
		if err != nil {
			return nil, err
		}
		names, size = append(names, expanded...), size+len(expanded)*len(expanded[0])
	}
	return names, nil
}

type span struct{ first, last, width int }

// expand multiplies out the brackets of one item. It counts before it allocates.
func expand(item string, room int) ([]string, error) {
	var texts []string
	var groups [][]span
	total, length, rest := 1, 0, item
	for length <= maxName && total <= room {
		text, after, found := strings.Cut(rest, "[")
		if texts, length = append(texts, text), length+len(text); strings.Contains(text, "]") {
			return nil, fmt.Errorf("%.60q has a ] with no [", item)
		}
		if !found {
			break
		}
		var inside string
		if inside, rest, found = strings.Cut(after, "]"); !found {
			return nil, fmt.Errorf("%.60q has a [ with no ]", item)
		}
		spans, count, err := parseSpans(inside)
		if err != nil {
			return nil, fmt.Errorf("%.60q: %w", item, err)
		}
		groups, total, length = append(groups, spans), min(total*min(count, MaxHosts+1), MaxHosts+1), length+spans[0].width
	}
	if total > room {
		return nil, fmt.Errorf("%.60q makes more hosts than the limit of %d", item, MaxHosts)
	}
	if length > maxName {
		return nil, fmt.Errorf("%.20q... is longer than any host name", item)
	}
	names := texts[:1:1]
	for i, spans := range groups {
		var longer []string
		for _, name := range names {
			for _, s := range spans {
				for n := s.first; n <= s.last; n++ {
					longer = append(longer, fmt.Sprintf("%s%0*d%s", name, s.width, n, texts[i+1]))
				}
			}
		}
		names = longer
	}
	return names, nil
}

func parseSpans(text string) (spans []span, count int, err error) {
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 60)
		last, errLast := strconv.ParseUint(to, 10, 60)
		if errFirst != nil || errLast != nil || last < first || len(from) > 18 {
			return nil, 0, fmt.Errorf("%.40q is not a number or a rising range", part)
		}
		spans, count = append(spans, span{int(first), int(last), len(from)}), min(count+int(last-first)+1, MaxHosts+1)
		if count > MaxHosts {
			break
		}
	}
	return spans, count, nil
}

// Fold is the inverse of Expand. It keeps the order.
func Fold(names []string) string { return fold(names, true) }

// FoldEnds folds only numbers that end a name. Before 23.11, Slurm reads no text after a bracket.
func FoldEnds(names []string) string { return fold(names, false) }

func fold(names []string, suffixes bool) string {
	var items []string
	for len(names) > 0 {
		prefix, _, suffix := splitNumber(names[0])
		var spans []span
		taken := 0
		for _, name := range names {
			p, digits, s := splitNumber(name)
			if digits == "" || p != prefix || s != suffix || s != "" && !suffixes {
				break
			}
			n, _ := strconv.Atoi(digits)
			if last := len(spans) - 1; last >= 0 && fmt.Sprintf("%0*d", spans[last].width, spans[last].last+1) == digits {
				spans[last].last = n
			} else {
				spans = append(spans, span{n, n, len(digits)})
			}
			taken++
		}
		if taken <= 1 {
			items, names = append(items, names[0]), names[1:]
		} else {
			items, names = append(items, prefix+"["+formatSpans(spans)+"]"+suffix), names[taken:]
		}
	}
	return strings.Join(items, ",")
}

func formatSpans(spans []span) string {
	parts := make([]string, len(spans))
	for i, s := range spans {
		if parts[i] = fmt.Sprintf("%0*d", s.width, s.first); s.last > s.first {
			parts[i] += fmt.Sprintf("-%0*d", s.width, s.last)
		}
	}
	return strings.Join(parts, ",")
}

// splitNumber cuts a name around its last run of digits.
func splitNumber(name string) (prefix, digits, suffix string) {
	end := strings.LastIndexAny(name, "0123456789") + 1
	start := len(strings.TrimRight(name[:end], "0123456789"))
	start = max(start, end-18)
	return name[:start], name[start:end], name[end:]
}
