package sampler

import (
	"cmp"
	"maps"
	"slices"

	"tutti/internal/debug/frames"
	"tutti/internal/debug/profile"
	"tutti/internal/debug/symbols"
)

const maxPlaces = 512

// places holds the time that a rank has worked at each address of its own code. The zero address has all the rest.
type places map[frames.Raw]float64

func (p places) add(place frames.Raw, s profile.Sample) {
	switch {
	case s.InMPI, s.Activity == profile.Transferring:
	case s.Asleep:
		p[place] += s.Seconds
	default:
		p[place] += s.CPU
	}
	if len(p) < maxPlaces {
		return
	}

	for _, rare := range p.byTime()[maxPlaces/2:] {
		seconds := p[rare]
		delete(p, rare)
		p[frames.Raw{}] += seconds
	}
}

func (p places) byTime() []frames.Raw {
	return slices.SortedFunc(maps.Keys(p), func(a, b frames.Raw) int { return cmp.Compare(p[b], p[a]) })
}

// hottest names the function with the largest share, and on request its line with the largest.
func (p places) hottest(names *symbols.Resolver, withLine bool) (name string, share float64) {
	var all, most float64
	var hottest frames.Frame
	seconds, first := map[string]float64{}, map[string]frames.Frame{}
	for _, place := range p.byTime() {
		all += p[place]
		if place.Object == "" {
			continue
		}

		frame := names.Name(place)
		function := cmp.Or(frame.Function, frame.String())
		if _, seen := first[function]; !seen {
			first[function] = frame
		}
		seconds[function] += p[place]
		if seconds[function] > most {
			most, hottest = seconds[function], first[function]
		}
	}
	if most == 0 {
		return "", 0
	}

	if withLine {
		inlined := names.Locate(hottest.Raw)
		hottest = inlined[len(inlined)-1]
	}
	return hottest.String(), most / all
}
