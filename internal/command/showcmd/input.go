package showcmd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tutti/internal/command/poollog"
	"tutti/internal/command/table"
	"tutti/internal/launcher/verdict"
)

// maxReport is several times the size of a report of a million ranks.
const maxReport = 1 << 30

// contents are a report, or else the records of a log. The log of a pool that has just begun has none.
type contents struct {
	report  *verdict.Report
	records []*poollog.Record
}

// read goes through its input once, so that it may be a pipe.
func read(from io.Reader) (found contents, err error) {
	from = transform.NewReader(from, unicode.BOMOverride(transform.Nop))
	var seen bytes.Buffer
	is := isReport(io.TeeReader(io.LimitReader(from, maxReport), &seen))
	from = io.MultiReader(&seen, from)

	if is {
		found.report, err = readReport(from)
		return found, err
	}
	_, err = poollog.Read(from, func(r poollog.Record) { found.records = append(found.records, &r) })
	return found, err
}

// isReport looks at the first JSON value, which in a report that has passed through jq has many lines.
func isReport(from io.Reader) bool {
	var first struct {
		Version, Phases json.RawMessage
		Status          *int
	}
	err := json.NewDecoder(from).Decode(&first)
	return err == nil && first.Version != nil && first.Phases != nil && first.Status != nil
}

func readReport(from io.Reader) (*verdict.Report, error) {
	var report verdict.Report
	decoder := json.NewDecoder(from)
	err := decoder.Decode(&report)
	if report.Version > verdict.ReportVersion {
		return nil, fmt.Errorf("it is a report of version %d, which needs a newer tutti", report.Version)
	}
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		return nil, fmt.Errorf("its field %s is not as in a report", wrong.Field)
	}
	if err != nil {
		return nil, fmt.Errorf("it is a damaged report: %s", table.Printable(err.Error()))
	}
	if report.Version < 1 {
		return nil, errors.New("it is no report of tutti's")
	}

	_, err = decoder.Token()
	if !errors.Is(err, io.EOF) {
		return nil, errors.New("it has more after its report")
	}
	return &report, nil
}
