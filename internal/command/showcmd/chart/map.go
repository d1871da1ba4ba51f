package chart

import "math"

// Levels is the number of shades in a Map.
const Levels = 11

// The size of a Map, in the picture's units.
const (
	MapWidth   = 880
	mapHeight  = 256
	tallestRow = 32
)

// Map shows some rows of values over time, by their shades.
type Map struct {
	Height, RowHeight float64
	Cells             []Cell
	Times             []Tick
}

// Cell is some steps of a row that have one shade.
type Cell struct {
	Rect
	Row, Level int
	// From and To are in seconds.
	From, To, Mean float64
}

// DrawMap takes rows of one length above 0, with nil where nothing is known. The last shade is that of top and above.
func DrawMap(rows [][]*float64, stepSeconds, top float64) (m Map) {
	m.RowHeight = min(math.Floor(mapHeight/float64(len(rows))), tallestRow)
	m.Height = m.RowHeight * float64(len(rows))
	steps := len(rows[0])
	m.Times = mapTicks(stepSeconds * float64(steps))

	x := func(step int) float64 { return round(MapWidth * float64(step) / float64(steps)) }
	for row, values := range rows {
		for from := 0; from < steps; {
			level, to, sum := levelOf(values[from], top), from, 0.0
			for ; to < steps && levelOf(values[to], top) == level; to++ {
				if values[to] != nil {
					sum += *values[to]
				}
			}

			if level != unknown {
				m.Cells = append(m.Cells, Cell{
					Rect: rect(x(from), m.RowHeight*float64(row), x(to)-x(from), m.RowHeight), Row: row, Level: level,
					From: stepSeconds * float64(from), To: stepSeconds * float64(to), Mean: sum / float64(to-from),
				})
			}
			from = to
		}
	}
	return m
}

const unknown = -1

func levelOf(value *float64, top float64) int {
	if value == nil {
		return unknown
	}
	return int(math.Round(min(max(*value/top, 0), 1) * (Levels - 1)))
}

func mapTicks(seconds float64) (ticks []Tick) {
	step, unit := chooseStep(seconds * tickSpacing / MapWidth)
	for at := 0.0; at <= seconds; at += step {
		ticks = append(ticks, Tick{round(MapWidth * at / seconds), unit.label(at)})
	}
	return ticks
}
