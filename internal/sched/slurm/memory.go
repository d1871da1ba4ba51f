package slurm

import (
	"fmt"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// parseMemoryBinding reads a value of Slurm's --mem-bind, such as "prefer,map_mem:0*2,1".
func parseMemoryBinding(text string) (job.Memory, error) {
	var memory job.Memory
	prefer := false
	for _, option := range memoryOptions(strings.ToLower(text)) {
		name, list, _ := strings.Cut(strings.Replace(option, "=", ":", 1), ":")
		valid := true
		switch name {
		case "v", "verbose", "q", "quiet", "sort", "nosort":
		case "p", "prefer":
			prefer = true
		case "no", "none":
			memory = job.Memory{}
		case "local":
			memory = job.Memory{Mode: job.MemoryBind}
		case "rank":
			memory = job.Memory{Mode: job.MemoryBind, ByRank: true}
		case "map_mem", "mapmem":
			memory = job.Memory{Mode: job.MemoryBind, Lists: repeatedSets(list, domainNumbered)}
			valid = memory.Lists != nil
		case "mask_mem", "maskmem":
			memory = job.Memory{Mode: job.MemoryBind, Lists: repeatedSets(list, domainsInMask)}
			valid = memory.Lists != nil
		default:
			valid = false
		}
		if !valid {
			return job.Memory{}, fmt.Errorf("tutti does not know the job's memory binding %.60q", text)
		}
	}

	if prefer && memory.Mode != 0 {
		memory.Mode = job.MemoryPrefer
	}
	return memory, nil
}

// memoryOptions splits at the commas that are not inside a list of numbers. No option's name is a number in hex.
func memoryOptions(text string) []string {
	var options [][]string
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		last := len(options) - 1
		isItem := strings.Trim(word, "0123456789abcdefx*") == ""
		if isItem && last >= 0 && strings.ContainsAny(options[last][0], ":=") {
			options[last] = append(options[last], word)
		} else {
			options = append(options, []string{word})
		}
	}

	joined := make([]string, len(options))
	for i, words := range options {
		joined[i] = strings.Join(words, ",")
	}
	return joined
}

func domainNumbered(text string) (topo.Set, bool) {
	number, err := strconv.ParseUint(text, 10, 10) // Linux has at most 1,024 domains
	return topo.SetOf(int(number)), err == nil
}

func domainsInMask(text string) (topo.Set, bool) {
	mask, err := strconv.ParseUint(strings.TrimPrefix(text, "0x"), 16, 64)
	return topo.SetOfMask([]uint64{mask}), err == nil && mask != 0
}
