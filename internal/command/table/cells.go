package table

import (
	"fmt"
	"strconv"

	"tutti/internal/job/wording"
)

// Printable is a cell for a user's text.
func Printable(text string) string {
	if text == "" {
		return ""
	}
	return wording.Show(text)
}

// Count is a cell that is empty for none.
func Count(n int) string {
	if n <= 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// Size is a cell for some bytes, and empty for none. It has no space, so that awk takes it for one field.
func Size(bytes int64) string {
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
