package wording

import "fmt"

// Seconds gives a measured time in three or four digits, as in "25.3s" or "3m23s". It has no space.
func Seconds(seconds float64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	whole := int64(min(seconds, 1e12) + 0.5)
	switch {
	case seconds < 9.995:
		return fmt.Sprintf("%.2fs", max(seconds, 0))
	case seconds < 59.95:
		return fmt.Sprintf("%.1fs", seconds)
	case whole < hour:
		return fmt.Sprintf("%dm%02ds", whole/minute, whole%minute)
	case whole < 4*day:
		return fmt.Sprintf("%dh%02dm", whole/hour, whole%hour/minute)
	}
	return fmt.Sprintf("%dd%02dh", whole/day, whole%day/hour)
}
