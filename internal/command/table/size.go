package table

import "fmt"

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
