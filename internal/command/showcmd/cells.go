package showcmd

import "fmt"

// percent is empty if its value is not known.
func percent(part, whole float64) string {
	if whole <= 0 || part < 0 {
		return ""
	}
	return fmt.Sprintf("%.0f%%", min(100*part/whole, 1e9))
}

func share(part float64) string { return percent(part, 1) }
