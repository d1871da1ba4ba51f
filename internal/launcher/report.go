package launcher

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/trust"
)

// reportVersion changes only when a field's meaning does.
const reportVersion = 1

type report struct {
	Version int          `json:"version"`
	Status  int          `json:"status"`
	Cause   *reportCause `json:"cause"`
	Ranks   []reportRank `json:"ranks"`
	Phases  reportPhases `json:"phases"`
}

type reportCause struct {
	Kind    job.Cause `json:"kind"`
	Job     job.ID    `json:"job,omitempty"`
	Rank    *int      `json:"rank"`
	Host    string    `json:"host"`
	Message string    `json:"message"`
}

type reportRank struct {
	Job    job.ID `json:"job"`
	Rank   int    `json:"rank"`
	Host   string `json:"host"`
	End    string `json:"end"`
	Status *int   `json:"status"`
	Signal string `json:"signal,omitempty"`
}

// reportPhases is in seconds.
type reportPhases struct {
	Agents   float64 `json:"agents"`
	Start    float64 `json:"start"`
	Run      float64 `json:"run"`
	Teardown float64 `json:"teardown"`
}

// phases holds the times at which the launch moved on. Those that it never reached are zero.
type phases struct{ began, ready, started, finished time.Time }

func (p phases) seconds(end time.Time) reportPhases {
	marks := []time.Time{p.began, p.ready, p.started, p.finished, end}
	for i := len(marks) - 2; i >= 0; i-- {
		if marks[i].IsZero() || marks[i].After(marks[i+1]) {
			marks[i] = marks[i+1]
		}
	}
	span := func(i int) float64 { return marks[i+1].Sub(marks[i]).Round(time.Microsecond).Seconds() }
	return reportPhases{span(0), span(1), span(2), span(3)}
}

func newReport(failure *job.Failure) report {
	r := report{Version: reportVersion, Ranks: []reportRank{}}
	if failure != nil {
		r.Status, r.Cause = failure.Status, &reportCause{Kind: failure.Cause, Host: failure.Host, Message: failure.Message}
		if failure.Proc != nil {
			r.Cause.Job, r.Cause.Rank = failure.Proc.Job, &failure.Proc.Rank
		}
	}
	return r
}

func (l *launcher) report() report {
	r := newReport(l.core.Result().Failure)
	r.Phases = l.phases.seconds(time.Now())
	for rank := range l.core.Ranks() {
		entry := reportRank{Job: rank.Proc.Job, Rank: rank.Proc.Rank, Host: l.cluster.Nodes[rank.Node].Name, End: rank.End()}
		if rank.Signal != 0 {
			entry.Signal = job.SignalName(rank.Signal)
		} else if rank.Exited {
			entry.Status = new(rank.Status)
		}
		r.Ranks = append(r.Ranks, entry)
	}
	return r
}

// ReportRefusal writes the report, if one was asked for, of a launch that never began.
func ReportRefusal(command job.Command, err error) {
	if command.Report != "" {
		_ = newReport(job.AsFailure(err)).write(command.Report) // the refusal is the error to show
	}
}

func reportError(path string, err error) *job.Failure {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	advice := "name a file in a directory that you can write"
	if errors.Is(err, trust.ErrStranger) {
		advice = "tutti writes through no link or file that another user laid there; choose another name"
	}
	return job.Errorf("--report: cannot write %s: %v", job.Show(path), err).Advise("%s", advice)
}

// checkReportPath finds out before the job what would otherwise lose its report.
func checkReportPath(path string) error {
	if path == "" {
		return nil
	}
	destination, err := trust.Resolve(path)
	switch {
	case err != nil:
	case destination.Mode.IsDir():
		err = unix.EISDIR
	case destination.Mode.IsRegular():
		err = unix.Access(filepath.Dir(destination.Path), unix.W_OK|unix.X_OK)
	}
	if err != nil {
		return reportError(path, err)
	}
	return nil
}

// write replaces the file in one step, so that a reader sees the old report or the whole new one.
func (r report) write(path string) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	text = append(text, '\n')

	destination, err := trust.Resolve(path)
	if err != nil {
		return err
	}
	if !destination.Mode.IsRegular() { // a pipe, a device or /dev/stdout must not be replaced
		return appendTo(destination, text)
	}

	draft := trust.Destination{Path: filepath.Join(filepath.Dir(destination.Path), ".tutti-"+rand.Text())}
	err = appendTo(draft, text)
	if err == nil {
		err = os.Rename(draft.Path, destination.Path)
	}
	if err != nil {
		_ = os.Remove(draft.Path)
	}
	return err
}

func appendTo(destination trust.Destination, text []byte) error {
	file, err := destination.Open(os.O_APPEND)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}
