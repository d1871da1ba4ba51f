package showcmd

import (
	"bytes"
	"errors"
	"io"
	"os"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/sys/trust"
)

// savePage keeps the page from other users, since it holds the text of a log's lines.
func savePage(path string, page []byte, log *os.File) error {
	err := save(path, page, log)
	if err != nil {
		return job.Errorf("--html: cannot write %s: %v", wording.Show(path), wording.WithoutPath(err)).
			Advise("name another file")
	}
	return nil
}

func save(path string, page []byte, log *os.File) error {
	if isSameFile(path, log) {
		return errors.New("it is the log itself")
	}
	destination, err := trust.Resolve(path)
	if err != nil {
		return err
	}
	if !destination.Mode.IsRegular() { // a pipe, a device or /dev/stdout must not be replaced
		return destination.Append(page)
	}

	if destination.Exists {
		err = checkReplaceable(destination.Path)
		if err != nil {
			return err
		}
	}
	return destination.ReplacePrivately(page)
}

func isSameFile(path string, file *os.File) bool {
	named, errNamed := os.Stat(path)
	open, errOpen := file.Stat()
	return errNamed == nil && errOpen == nil && os.SameFile(named, open)
}

// checkReplaceable spares another log, or the file of jobs, which a slip such as `--html *.log` would name.
func checkReplaceable(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()

	const doctype = "<!doctype html"
	start, err := io.ReadAll(io.LimitReader(file, int64(len(doctype))))
	if err == nil && len(start) > 0 && !bytes.EqualFold(start, []byte(doctype)) {
		return errors.New("it exists, and is no HTML page")
	}
	return err
}
