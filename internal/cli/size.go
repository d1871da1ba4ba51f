package cli

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// maxSize is far above any node's memory, and low enough that the sum for a node's ranks cannot overflow.
const maxSize = 64 << 40

var sizeForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d+\.?\d*|\.\d+) ?(?:([kmgt])(?:i?b|i)?)?$`)
})

// size reads bytes from a number and a unit. As in Slurm, each unit is 1,024 of the one before, however it is spelt.
// Only 0 needs no unit.
func size(value string) (int64, error) {
	const advice = "give a number and K, M, G or T, as in 512M or 1.5G"
	parts := sizeForm().FindStringSubmatch(strings.ToLower(strings.TrimSpace(value)))
	if parts == nil {
		return 0, job.Errorf("%q is not a size", value).Advise(advice)
	}

	number, _ := strconv.ParseFloat(parts[1], 64) // too large a number gives infinity
	unit := parts[2]
	if number == 0 {
		return 0, nil
	}
	if unit == "" {
		return 0, job.Errorf("%s has no unit", parts[1]).Advise(advice)
	}

	bytes := number * float64(int64(1024)<<(10*strings.Index("kmgt", unit)))
	if bytes > maxSize {
		return 0, job.Errorf("%s is more than the limit of %s", value, wording.Size(maxSize))
	}
	return max(int64(bytes), 1), nil
}
