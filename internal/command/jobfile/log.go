package jobfile

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"tutti/internal/command/poollog"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/sys/trust"
)

// Log is the file that records a sweep's attempts. Without a file it forgets all.
type Log struct {
	*history
	file *os.File
	// size is that of the whole records in the file.
	size int64
	// cut means that a part of a record follows them.
	cut bool
	// unwritten holds the records for which there was no room. Only the jobs that ran at the time add to them.
	unwritten [][]byte
}

// OpenLog reads what is there, and keeps other runs from using it. dir is the directory of this run.
func OpenLog(path, dir string) (*Log, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err == nil {
		dir = resolved
	}
	l := &Log{history: newHistory(dir)}
	if path == "" {
		return l, nil
	}

	err = l.open(path)
	if err != nil {
		_ = l.Close()
		failure := job.Errorf("--log: cannot use %s: %v", wording.Show(path), withoutPath(err))
		return nil, failure.Advise("name another file")
	}
	return l, nil
}

func withoutPath(err error) error {
	if inner, is := errors.AsType[*os.PathError](err); is {
		return inner.Err
	}
	return err
}

func (l *Log) open(path string) error {
	destination, err := trust.Resolve(path)
	if err != nil {
		return err
	}
	if !destination.Mode.IsRegular() {
		return errors.New("it is not a regular file")
	}
	l.file, err = openPrivately(destination)
	if err != nil {
		return err
	}
	err = syscall.Flock(int(l.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) { // other errors mean a file system without locks
		return errors.New("another pool is writing it")
	}

	earlier, err := os.Open(destination.Path)
	if err != nil {
		return err
	}
	defer earlier.Close()
	found, err := poollog.Read(earlier, l.history.read)
	if err != nil {
		return err
	}

	l.size, l.cut = found.Whole, found.Cut
	if found.Open {
		l.unwritten = [][]byte{{'\n'}}
	}
	return l.flush()
}

// openPrivately makes a new log that only its owner can read, since lines may hold secrets.
func openPrivately(destination trust.Destination) (*os.File, error) {
	if destination.Exists {
		return destination.Open(os.O_APPEND)
	}
	return os.OpenFile(destination.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o600)
}

// add records an attempt. After an error the record is kept, and goes before the next.
func (l *Log) add(a attempt) error {
	if l.file == nil || a.dryRun {
		return nil
	}
	text, err := recordOf(a, l.circumstancesOf(a.Line)).Encode()
	if err != nil {
		return err
	}
	l.unwritten = append(l.unwritten, text)
	return l.flush()
}

func recordOf(a attempt, in circumstances) poollog.Record {
	r := poollog.Record{
		Text: &a.Text, Line: a.Number, Attempt: a.number, Status: new(0), Hosts: append([]string{}, a.Hosts...),
		Queued: a.queued, Started: a.Started, Ended: a.ended, Dir: in.dir, Variables: in.variables,
	}
	if a.Failure != nil {
		r.Status, r.Cause = &a.Failure.Status, &poollog.Cause{Kind: a.Failure.Cause, Message: a.Failure.Message}
	}
	return r
}

// flush writes the records that wait, and never after a part of one.
func (l *Log) flush() error {
	err := l.dropCutRecord()
	for err == nil && len(l.unwritten) > 0 {
		_, err = l.file.Write(l.unwritten[0])
		if err != nil {
			l.cut = true
			_ = l.dropCutRecord() // the next flush tries again
			break
		}
		l.size += int64(len(l.unwritten[0]))
		l.unwritten = l.unwritten[1:]
	}
	return err
}

func (l *Log) dropCutRecord() error {
	if !l.cut {
		return nil
	}
	err := l.file.Truncate(l.size)
	l.cut = err != nil
	return err
}

// Close lets other runs use the file. A network file system may report a full disk only now.
func (l *Log) Close() error {
	if l.file == nil {
		return nil
	}
	err := cmp.Or(l.flush(), l.file.Close())
	l.file = nil
	return err
}
