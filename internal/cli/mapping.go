package cli

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

func levels() map[string]topo.Level {
	return map[string]topo.Level{
		"package": topo.Package, "socket": topo.Package, "numa": topo.NUMA, "l3cache": topo.L3, "l2cache": topo.L2,
		"l1cache": topo.L1, "core": topo.Core, "hwthread": topo.Thread, "thread": topo.Thread,
	}
}

// level reads an object's name. others are the further words that would have been right.
func level(word string, others ...string) (topo.Level, error) {
	// Hydra also names a cache by what it holds: data, instructions or both.
	name := strings.NewReplacer("dcache", "cache", "icache", "cache", "ucache", "cache").Replace(strings.ToLower(word))
	found, known := levels()[name]
	if !known {
		return 0, UnknownValue(word, append(slices.Sorted(maps.Keys(levels())), others...))
	}
	return found, nil
}

func (p *placement) mapBy(value string) (err error) {
	words := strings.FieldsFunc(value, func(r rune) bool { return r == ':' })
	if len(words) == 0 {
		return UnknownValue(value, []string{"slot", "node", "core"})
	}
	m := &p.policy.Map
	if !strings.HasPrefix(value, ":") {
		p.fromFiles = false
		if m.Per > 0 && m.Kind == job.ByNode && !strings.EqualFold(words[0], "ppr") {
			p.perNode = m.Per // -N before --map-by
		}
		*m, p.policy.Sequential = job.Mapping{PE: m.PE, NoLocal: m.NoLocal}, false
		p.wantsRankfile = false
		words, err = p.mapOver(words)
		if err != nil {
			return err
		}
	}
	for _, word := range words {
		// Open MPI 4 separates qualifiers with commas, which also occur within a list.
		qualifiers := []string{word}
		if !strings.HasPrefix(strings.ToLower(word), "pe-list=") && !strings.HasPrefix(strings.ToLower(word), "file=") {
			qualifiers = strings.Split(word, ",")
		}
		for _, qualifier := range qualifiers {
			err = p.mapQualifier(qualifier)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// mapOver reads what ranks are dealt over, and returns the qualifiers.
func (p *placement) mapOver(words []string) (rest []string, err error) {
	m := &p.policy.Map
	switch head := strings.ToLower(words[0]); {
	case head == "ppr":
		if len(words) < 3 {
			return nil, job.Errorf("ppr needs a count and an object").Advise("as in ppr:2:package")
		}
		m.Per, err = count(words[1], 1)
		if err != nil {
			return nil, err
		}
		words = words[2:]
	case strings.Contains(head, "="):
		return words, nil
	case head == "rankfile":
		p.wantsRankfile = true
		return words[1:], nil
	case head == "seq":
		p.policy.Sequential = true
		return words[1:], nil
	case head == "dist":
		return nil, job.Errorf("tutti does not support dist").Advise("use --gpus-per-rank, --nearest-nic or a rankfile")
	}
	switch strings.ToLower(words[0]) {
	case "slot", "none", "machine":
		m.Kind = job.BySlot
	case "node", "board":
		m.Kind = job.ByNode
	default:
		m.Kind = job.ByObject
		m.Level, err = level(words[0], "slot", "node", "ppr", "pe-list", "seq")
	}
	return words[1:], err
}

func (p *placement) mapQualifier(word string) (err error) {
	policy := p.policy
	switch key, value, _ := strings.Cut(word, "="); strings.ToLower(key) {
	case "pe":
		policy.Map.PE, err = count(value, 1)
	case "span":
		policy.Map.Span = true
	case "hwtcpus":
		policy.Threads = true
	case "corecpus":
		policy.Threads = false
	case "oversubscribe":
		policy.Oversubscribe, policy.Strict = true, false
	case "nooversubscribe":
		policy.Oversubscribe, policy.Strict = false, true
	case "nolocal":
		policy.Map.NoLocal = true
	case "ordered":
		policy.Ordered = true
	case "pe-list":
		policy.CPUSet, err = orderedList(value)
	case "file":
		if policy.Sequential {
			return p.useHostFile(value)
		}
		err = p.rankfile(value)
	case "inherit", "noinherit":
		p.warn(":%s has no effect in tutti", key)
	default:
		if !isNumber(word) {
			return UnknownValue(word, []string{"PE=N", "SPAN", "HWTCPUS", "CORECPUS", "OVERSUBSCRIBE", "NOOVERSUBSCRIBE", "NOLOCAL", "ORDERED"})
		}
		policy.Map.Width, err = count(word, 1)
	}
	return err
}

func (p *placement) rankBy(value string) (err error) {
	head, qualifier, _ := strings.Cut(value, ":")
	// Open MPI 4 ranked by objects too.
	p.policy.Rank, err = choose(head, map[string]job.Ranking{
		"slot": job.RankBySlot, "node": job.RankByNode, "fill": job.RankByFill, "span": job.RankBySpan,
		"core": job.RankByFill, "hwthread": job.RankByFill, "socket": job.RankBySlot, "package": job.RankBySlot, "numa": job.RankBySlot, "l3cache": job.RankBySlot,
	})
	if err == nil && qualifier != "" {
		p.policy.Rank, err = choose(qualifier, map[string]job.Ranking{"fill": job.RankByFill, "span": job.RankBySpan})
	}
	return err
}

func (p *placement) bindTo(value string) (err error) {
	if value == "" { // as from a variable that is not set
		return UnknownValue(value, []string{"none", "core", "numa", "package"})
	}

	b := &p.policy.Bind
	head, rest, _ := strings.Cut(value, ":")
	*b, p.fromFiles = job.Binding{}, false
	switch strings.ToLower(head) {
	case "": // only qualifiers
	case "none", "board", "machine":
		b.Kind = job.BindNone
	case "rr": // Hydra goes round the CPUs, of which the first are one of each core
		b.Kind, b.Level, b.Overload = job.BindObject, topo.Core, true
	case "cpu-list", "cpulist": // the list says what that is
	case "user":
		b.Kind = job.BindLists
		b.Lists, err = cpuLists(strings.Split(rest, ","), func(item string) (topo.Set, error) { return topo.ParseSet(strings.ReplaceAll(item, "+", ",")) })
		return err
	default:
		b.Kind = job.BindObject
		b.Level, err = level(head, "none", "user", "cpu-list")
	}
	for word := range strings.FieldsFuncSeq(rest, func(r rune) bool { return r == ':' || r == ',' }) {
		word = strings.ToLower(word)
		switch {
		case err != nil:
		case isNumber(word):
			b.Width, err = count(word, 1)
		case word == "overload-allowed" || word == "overload":
			b.Overload = true
		case word == "ordered":
			p.policy.Ordered = true
		case word == "report":
			*p.show = true
		case word != "if-supported" && word != "no-overload":
			err = UnknownValue(word, []string{"overload-allowed", "no-overload", "if-supported", "ordered", "report"})
		}
	}
	return err
}

func (p *placement) cpuBind(value string) (err error) {
	if value == "" {
		return UnknownValue(value, []string{"depth", "none", "core", "list", "mask"})
	}
	if rest, verbose := strings.CutPrefix(strings.ToLower(value), "verbose"); verbose {
		*p.show = true
		value = strings.TrimPrefix(rest, ",")
	}
	b := &p.policy.Bind
	p.fromFiles = false
	switch head, rest, _ := strings.Cut(strings.ToLower(value), ":"); head {
	case "", "depth":
		*b = job.Binding{}
	case "list", "mask":
		*b = job.Binding{Kind: job.BindLists}
		b.Lists, err = cpuLists(strings.Split(rest, ":"), map[string]func(string) (topo.Set, error){"list": topo.ParseSet, "mask": parseMask}[head])
	default:
		err = p.bindTo(strings.TrimSuffix(value, "s"))
	}
	return err
}

func cpuLists(items []string, parse func(string) (topo.Set, error)) ([]topo.Set, error) {
	if len(items) > job.MaxLocalRanks {
		return nil, fmt.Errorf("more lists than the limit of %d", job.MaxLocalRanks)
	}
	lists := make([]topo.Set, len(items))
	for i, item := range items {
		var err error
		if lists[i], err = parse(item); err != nil {
			return nil, err
		}
	}
	return lists, nil
}

func parseMask(text string) (topo.Set, error) {
	mask, valid := new(big.Int).SetString(strings.TrimPrefix(strings.ToLower(text), "0x"), 16)
	if !valid || mask.Sign() <= 0 || mask.BitLen() > topo.MaxCPU {
		return nil, fmt.Errorf("%q is not a hexadecimal CPU mask", text)
	}
	var cpus topo.Set
	for cpu := range mask.BitLen() {
		if mask.Bit(cpu) == 1 {
			cpus.Add(cpu)
		}
	}
	return cpus, nil
}

// orderedList reads "4-7,1" and keeps that order.
func orderedList(text string) ([]int, error) {
	var list []int
	for item := range strings.SplitSeq(text, ",") {
		set, err := topo.ParseSet(item)
		if err != nil {
			return nil, err
		}
		if list = slices.AppendSeq(list, set.All()); len(list) > topo.MaxCPU {
			return nil, fmt.Errorf("more CPUs than the limit of %d", topo.MaxCPU)
		}
	}
	return list, nil
}

func (p *placement) membind(value string) (err error) {
	memory := &p.policy.Memory
	head, domains, named := strings.Cut(value, ":")
	*memory = job.Memory{}
	memory.Mode, err = choose(head, map[string]job.MemoryMode{
		"none": 0, "firsttouch": 0, "local": job.MemoryBind, "bind": job.MemoryBind, "interleave": job.MemoryInterleave,
	})
	if err == nil && named {
		memory.Domains, err = topo.ParseSet(domains)
	}
	p.policy.FirstTouch = memory.Mode == 0
	return err
}
