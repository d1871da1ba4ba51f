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

func percent(part, whole float64) string {
	if whole <= 0 || part < 0 {
		return ""
	}
	return fmt.Sprintf("%.0f%%", min(100*part/whole, 1e9))
}
