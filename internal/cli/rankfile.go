package cli

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
	"tutti/internal/sys/textfile"
)

func (p *placement) rankfile(path string) error {
	text, err := textfile.Read(path)
	if err == nil {
		p.policy.Rankfile, err = parseRankfile(wording.Show(path), text)
	}
	return err
}

func parseRankfile(name, text string) ([]job.RankLine, error) {
	form := regexp.MustCompile(`(?i)^rank\s+(\d{1,9})\s*=\s*(\S+)\s+slots?\s*=\s*(\S.*)$`)
	byRank := map[int]job.RankLine{}
	number := 0
	for line := range strings.SplitSeq(text, "\n") {
		number++
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(strings.Map(plainSpace, line))
		if line == "" {
			continue
		}

		where, match := fmt.Sprintf("%s:%d", name, number), form.FindStringSubmatch(line)
		if match == nil {
			return nil, job.Errorf("%s: cannot read %.60q", where, line).Advise("a line looks like: rank 0=n1 slot=0-3")
		}
		rank, _ := strconv.Atoi(match[1])
		if _, again := byRank[rank]; again {
			return nil, job.Errorf("%s: rank %d is placed twice", where, rank)
		}
		var err error
		if byRank[rank], err = parseRankLine(match[2], strings.Join(strings.Fields(match[3]), "")); err != nil {
			return nil, within(where, err)
		}
	}
	lines := make([]job.RankLine, max(len(byRank), 1))
	for rank := range lines {
		var placed bool
		if lines[rank], placed = byRank[rank]; !placed {
			return nil, job.Errorf("%s has no line for rank %d", name, rank)
		}
	}
	return lines, nil
}

func plainSpace(r rune) rune {
	if hostlist.IsBlank(r) {
		return ' '
	}
	return r
}

// parseRankLine reads a host or +nN, and slots such as "0-3", "1:0-2" or "0:1,3;1:*".
func parseRankLine(host, slots string) (line job.RankLine, err error) {
	if index, relative := strings.CutPrefix(strings.ToLower(host), "+n"); relative {
		line.Node, err = count(index, 0)
	} else {
		line.Host, err = host, hostlist.Check(host)
	}
	for group := range strings.SplitSeq(slots, ";") {
		slot := job.Slot{Package: topo.Absent}
		for item := range strings.SplitSeq(group, ",") {
			if pack, cores, found := strings.Cut(item, ":"); found && err == nil {
				slot.Package, err = count(pack, 0)
				item = cores
			}
			if slot.Cores = nil; item != "*" && err == nil {
				slot.Cores, err = topo.ParseSet(item)
			}
			line.Slots = append(line.Slots, slot)
		}
	}
	return line, err
}
