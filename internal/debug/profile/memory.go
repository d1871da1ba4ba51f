package profile

import "slices"

const maxPoints = 64

type point struct {
	at    float64
	bytes int64
}

// curve keeps evenly spaced readings of a rank's memory, at most maxPoints.
type curve struct {
	points []point
	// gap is the least time between two.
	gap float64
}

func (c *curve) add(at float64, bytes int64) {
	if len(c.points) > 0 && at-c.points[len(c.points)-1].at < c.gap {
		return
	}
	c.points = append(c.points, point{at, bytes})
	if len(c.points) < maxPoints {
		return
	}

	c.gap = 2 * (at - c.points[0].at) / maxPoints
	for i := range maxPoints / 2 {
		c.points[i] = c.points[2*i]
	}
	c.points = c.points[:maxPoints/2]
}

// growth is found only if each fifth of the run has added to it. A program that fills its arrays at the start, or in a
// few steps, has none. Nor has one that frees its memory, unless at the very end.
func (c *curve) growth() (from, to int64, found bool) {
	const parts, leastPoints, leastBytes = 5, 8, 64 << 20
	if len(c.points) < leastPoints {
		return 0, 0, false
	}

	peak := slices.MaxFunc(c.points, func(a, b point) int { return int(a.bytes - b.bytes) })
	last := slices.Index(c.points, peak)
	from, to = c.points[0].bytes, peak.bytes
	if last < len(c.points)*4/5 || to-from < leastBytes {
		return 0, 0, false
	}

	// The first part holds the program's setting up, and so does not count.
	settled := c.points[last/parts].bytes
	for part := 1; part < parts; part++ {
		added := c.points[last*(part+1)/parts].bytes - c.points[last*part/parts].bytes
		if added < (to-settled)/(4*parts) {
			return 0, 0, false
		}
	}
	return from, to, to-settled >= max(leastBytes/2, settled/4)
}
