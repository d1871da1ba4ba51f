package showcmd

import (
	"fmt"
	"strconv"

	"tutti/internal/job/wording"
)

// The functions of this file give a cell that is printable, and empty if its value is not known. An amount has no
// space, so that awk takes it for one field.

func printable(text string) string {
	if text == "" {
		return ""
	}
	return wording.Show(text)
}

func count(n int) string {
	if n <= 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func size(bytes int64) string {
	if bytes <= 0 {
		return ""
	}

	amount, units := float64(bytes)/1024, "KMGTPE"
	for amount >= 999.5 {
		amount, units = amount/1024, units[1:]
	}
	if amount < 9.95 {
		return fmt.Sprintf("%.1f%c", amount, units[0])
	}
	return fmt.Sprintf("%.0f%c", amount, units[0])
}

func percent(part, whole float64) string {
	if whole <= 0 || part < 0 {
		return ""
	}
	return fmt.Sprintf("%.0f%%", min(100*part/whole, 1e9))
}
