package proc

import "slices"

// Nearest returns the first process with one of some names, from pid upwards. It fails at one that /proc hides.
func Nearest(pid int, names ...string) (Info, bool) {
	const maxDepth = 1000 // A reused pid can make a loop.
	for range maxDepth {
		info, visible := Inspect(pid)
		if !visible || slices.Contains(names, info.Name) {
			return info, visible
		}
		pid = info.Parent
	}
	return Info{}, false
}
