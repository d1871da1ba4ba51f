package stacks

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"tutti/internal/debug/frames"
)

// pythonThread is one of those in py-spy's JSON.
type pythonThread struct {
	ID     int    `json:"os_thread_id"`
	Name   string `json:"thread_name"`
	Frames []struct {
		Name, Filename string
		Line           int
	}
}

// pythonStacks gives nothing where py-spy is not installed.
func (r Reader) pythonStacks(ctx context.Context, pid int) map[int][]string {
	dump, _ := r.run(ctx, "py-spy", "dump", "--json", "--nonblocking", "--pid", strconv.Itoa(pid))
	return parsePython(dump, pid)
}

// parsePython gives the frames by the threads' ids. py-spy does not always know those, so the main thread is also
// found by other signs.
func parsePython(dump string, pid int) map[int][]string {
	var threads []pythonThread
	_ = json.Unmarshal([]byte(dump), &threads)
	if len(threads) == 0 {
		return nil
	}

	main := slices.IndexFunc(threads, func(t pythonThread) bool { return t.ID == pid || t.Name == "MainThread" })
	if main < 0 { // Python lists its oldest thread last.
		main = len(threads) - 1
	}
	threads[main].ID = pid

	stacks := map[int][]string{}
	for _, thread := range threads {
		stacks[thread.ID] = thread.stack()
	}
	return stacks
}

func (t pythonThread) stack() (shown []string) {
	for _, f := range t.Frames {
		if len(shown) == frames.MaxShown {
			return append(shown, "...")
		}
		shown = append(shown, frames.Frame{Function: f.Name, File: f.Filename, Line: f.Line}.String())
	}
	return shown
}
