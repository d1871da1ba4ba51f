package symbols

import (
	"encoding/json"
	"io"

	"tutti/internal/debug/frames"
)

// Stacks resolves some stacks, and gives the result twice: first with only the functions, in case there is no time
// for more, and then with the lines.
func Stacks(stacks [][]frames.Raw, give func([][]frames.Frame)) {
	var resolver Resolver
	give(resolver.NameAll(stacks))
	give(resolver.LocateAll(stacks))
}

// NameAll is Name for whole stacks.
func (r *Resolver) NameAll(stacks [][]frames.Raw) [][]frames.Frame {
	return each(stacks, func(raw frames.Raw) []frames.Frame { return []frames.Frame{r.Name(raw)} })
}

// LocateAll is Locate for whole stacks.
func (r *Resolver) LocateAll(stacks [][]frames.Raw) [][]frames.Frame { return each(stacks, r.Locate) }

func each(stacks [][]frames.Raw, resolve func(frames.Raw) []frames.Frame) [][]frames.Frame {
	known := map[frames.Raw][]frames.Frame{}
	resolved := make([][]frames.Frame, len(stacks))
	for i, stack := range stacks {
		for _, raw := range stack {
			if known[raw] == nil {
				known[raw] = resolve(raw)
			}
			resolved[i] = append(resolved[i], known[raw]...)
		}
	}
	return resolved
}

// Serve is Stacks for another process, in JSON.
func Serve(question io.Reader, answers io.Writer) error {
	var stacks [][]frames.Raw
	err := json.NewDecoder(question).Decode(&stacks)
	if err != nil {
		return err
	}
	Stacks(stacks, func(resolved [][]frames.Frame) { err = json.NewEncoder(answers).Encode(resolved) })
	return err
}
