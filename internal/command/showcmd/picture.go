package showcmd

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"tutti/internal/command/poollog"
	"tutti/internal/command/showcmd/chart"
	"tutti/internal/command/table"
	"tutti/internal/job/wording"
)

// The kinds of outcome that a page tells apart, in the order of its table and of a stack from the bottom.
const (
	kindFailed = iota
	kindStopped
	kindSucceeded
)

// letterWidth is that of the picture's text, in its units.
const letterWidth = 6.5

// classes has each kind's name in the page's styles.
var classes = [...]string{kindFailed: "failed", kindStopped: "stopped", kindSucceeded: "succeeded"}

func kindOf(outcome poollog.Outcome) int {
	switch outcome {
	case poollog.Succeeded:
		return kindSucceeded
	case poollog.Failed:
		return kindFailed
	}
	return kindStopped
}

// picture is a chart with its words.
type picture struct {
	Heading, Capacity      string
	Width, Height          int
	Times, Cores, Captions []chart.Tick
	Gaps                   []gap
	Bars                   []bar
	Slices                 []slice
	Notes                  []string
}

type gap struct {
	chart.Rect
	Title string
}

type bar struct {
	Class, Title string
	Rects        []chart.Rect
	// Row is 0 unless the table lists this attempt.
	Row int
	// Labels has the line's number for each part in which it fits.
	Labels []label
}

type label struct {
	X, Y float64
	Line int
}

type slice struct {
	X, W     float64
	Title    string
	Failures int
	Layers   []layer
}

type layer struct {
	chart.Rect
	Class string
}

// pictureOf is nil if no attempt has started.
func pictureOf(s study, listed []*line) *picture {
	runs, jobs, records := chartInput(s)
	if len(jobs) == 0 {
		return nil
	}

	c := chart.Draw(runs, jobs, len(classes))
	p := &picture{
		Heading: "The cores over time", Width: chart.Width, Height: chart.Height, Capacity: c.Capacity,
		Times: c.Times, Cores: c.Cores, Captions: captionsOf(s.runs, c.Runs), Notes: pictureNotes(s, c, records),
	}
	if c.Capacity == "" {
		p.Heading = "The jobs over time"
	}
	for i, rect := range c.Gaps {
		idle := s.runs[i+1].began.Sub(s.runs[i].ended).Seconds()
		p.Gaps = append(p.Gaps, gap{rect, wording.Seconds(idle) + " between runs"})
	}

	rows := map[*poollog.Record]int{}
	for i, l := range listed {
		rows[l.Record] = i + 1
	}
	for i, rects := range c.Bars {
		r := records[i]
		p.Bars = append(p.Bars, bar{classes[jobs[i].Kind], titleOf(r), rects, rows[r], labelsOf(r.Line, rects)})
	}
	for _, part := range c.Slices {
		p.Slices = append(p.Slices, sliceOf(part))
	}
	return p
}

// chartInput gives a job, and its record, for each attempt that has started.
func chartInput(s study) (runs []chart.Run, jobs []chart.Job, records []*poollog.Record) {
	for i, r := range s.runs {
		runs = append(runs, chart.Run{Seconds: r.seconds(), Cores: r.cores})
		for _, record := range r.records {
			if record.Started.IsZero() {
				continue
			}
			start := record.Started.Sub(r.began).Seconds()
			end := max(record.Ended.Sub(r.began).Seconds(), start)
			kind := kindOf(record.Outcome())
			jobs = append(jobs, chart.Job{Run: i, Start: start, End: end, Cores: heightOf(record), Kind: kind})
			records = append(records, record)
		}
	}
	return runs, jobs, records
}

// heldLess is true of a script, which has its most cores only while its launches run.
func heldLess(r *poollog.Record) bool {
	return r.CoreSeconds > 0 && r.CoreSeconds < 0.9*float64(r.Cores)*secondsOf(r)
}

func heightOf(r *poollog.Record) float64 {
	const least, most = 0.1, 1e9
	cores := float64(max(r.Cores, 1))
	if heldLess(r) {
		cores = r.CoreSeconds / secondsOf(r)
	}
	return min(max(cores, least), most)
}

func titleOf(r *poollog.Record) string {
	const maxCommand, maxCause, maxHosts = 100, 90, 30
	title := fmt.Sprintf("line %d, attempt %d: %s after %s", r.Line, r.Attempt, r.Outcome(), timeOf(r))
	if r.Cores > 0 {
		title += ", with " + wording.Count(r.Cores, "core")
	}
	if len(r.Hosts) > 0 {
		title += " on " + table.CutBytes(hostsOf(r), maxHosts)
	}

	title += "\n" + table.CutBytes(table.Printable(*r.Text), maxCommand)
	if r.Cause != nil {
		title += "\n" + table.CutBytes(causeOf(r), maxCause)
	}
	return title
}

func labelsOf(line int, rects []chart.Rect) (labels []label) {
	const letterHeight = 12
	for _, r := range rects {
		if r.H >= letterHeight && r.W >= letterWidth*float64(len(strconv.Itoa(line))+1) {
			labels = append(labels, label{math.Round(r.X + r.W/2), math.Round(r.Y + r.H/2), line})
		}
	}
	return labels
}

func sliceOf(part chart.Slice) slice {
	s := slice{X: part.X, W: part.W, Failures: part.Layers[kindFailed].Ended}
	var ended []string
	cores := 0.0
	for kind, l := range part.Layers {
		cores += l.Cores
		ended = append(ended, fmt.Sprintf("%d %s", l.Ended, classes[kind]))
		if l.H > 0 {
			s.Layers = append(s.Layers, layer{l.Rect, classes[kind]})
		}
	}
	s.Title = fmt.Sprintf("%.1f cores busy\nattempts that ended: %s", cores, strings.Join(ended, ", "))
	return s
}

// captionsOf names each run as far as there is room above it.
func captionsOf(runs []run, parts []chart.Rect) (captions []chart.Tick) {
	for i, r := range runs {
		number := fmt.Sprintf("run %d", i+1)
		for _, caption := range []string{number + ", " + r.began.Format("2 Jan 15:04"), number} {
			if letterWidth*float64(len(caption)) <= parts[i].W {
				captions = append(captions, chart.Tick{At: parts[i].X, Label: caption})
				break
			}
		}
	}
	return captions
}

func pictureNotes(s study, c chart.Chart, drawn []*poollog.Record) []string {
	notes := []string{
		"Each bar is an attempt, with its line's number. It is as high as its cores, and may be in several parts.",
		"Point at one for more.",
	}
	if c.Bars == nil {
		const form = "%d attempts are too many to draw one by one, so each column has the mean of the cores that they " +
			"held, by outcome."
		notes = []string{fmt.Sprintf(form, len(drawn))}
	}

	uneven, unknown := false, false
	for _, r := range drawn {
		uneven, unknown = uneven || heldLess(r), unknown || r.Cores <= 0
	}
	if uneven {
		notes = append(notes, "A job whose cores changed, as a script's do, is drawn with their mean.")
	}
	if unknown {
		notes = append(notes, "A job whose cores were not recorded is drawn with one.")
	}

	if len(s.runs) > 1 {
		notes = append(notes, "The time between runs is left out.")
	}
	if refused := s.effort().attempts - len(drawn); refused > 0 {
		notes = append(notes, fmt.Sprintf("Not drawn: %s that never started.", wording.Count(refused, "attempt")))
	}
	return notes
}
