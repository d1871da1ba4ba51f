package wording

import (
	"math"
	"strconv"
)

// Size gives a number of bytes in the largest unit that it fills, as in "1.5 GiB". It rounds down to two decimals.
func Size(bytes int64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	number, unit := float64(bytes), 0
	for number >= 1024 {
		number /= 1024
		unit++
	}
	return strconv.FormatFloat(math.Floor(number*100)/100, 'f', -1, 64) + " " + units[unit]
}
