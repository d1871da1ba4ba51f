package jobfile

import (
	"cmp"
	"errors"
	"io/fs"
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
	now present
	// earlier is nil once it has divided the lines.
	earlier *history

	file *os.File
	// size is that of the whole records in the file.
	size int64
	// cut means that a part of a record follows them.
	cut bool
	// unwritten holds the records for which there was no room. Only the jobs that ran at the time add to them.
	unwritten [][]byte
}

func newLog(dir string) *Log {
	resolved, err := filepath.EvalSymlinks(dir)
	if err == nil {
		dir = resolved
	}
	return &Log{now: present{dir: dir, hashes: map[string]string{}}, earlier: newHistory()}
}

// OpenLog reads what is there, and keeps other runs from using it. dir is the directory of this run.
func OpenLog(path, dir string) (*Log, error) {
	l := newLog(dir)
	if path == "" {
		return l, nil
	}

	err := l.open(path)
	if err != nil {
		_ = l.Close()
		return nil, unusable(path, err)
	}
	return l, nil
}

// PeekAtLog is OpenLog for a dry run. It makes, locks and changes nothing.
func PeekAtLog(path, dir string) (*Log, error) {
	l := newLog(dir)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l, nil
	case err == nil && !info.Mode().IsRegular():
		err = errIrregular
	case err == nil:
		_, err = l.read(path)
	}

	if err != nil {
		return nil, unusable(path, err)
	}
	return l, nil
}

var errIrregular = errors.New("it is not a regular file")

func unusable(path string, err error) error {
	return job.Errorf("--log: cannot use %s: %v", wording.Show(path), wording.WithoutPath(err)).
		Advise("name another file")
}

// Divide says which of a file's lines are done. It is called once, and takes the slice over.
func (l *Log) Divide(file string, lines []Line) Work {
	work := l.earlier.divide(lines, l.now)
	work.File, l.earlier = file, nil
	return work
}

func (l *Log) read(path string) (poollog.Tail, error) {
	file, err := os.Open(path)
	if err != nil {
		return poollog.Tail{}, err
	}
	defer file.Close()
	return poollog.Read(file, l.earlier.read)
}

func (l *Log) open(path string) error {
	destination, err := trust.Resolve(path)
	if err != nil {
		return err
	}
	if !destination.Mode.IsRegular() {
		return errIrregular
	}
	l.file, err = openPrivately(destination)
	if err != nil {
		return err
	}
	err = syscall.Flock(int(l.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) { // other errors mean a file system without locks
		return errors.New("another pool is writing it")
	}

	found, err := l.read(destination.Path)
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
func (l *Log) add(line Line, record poollog.Record) error {
	if l.file == nil || line.dryRun {
		return nil
	}

	now := l.now.of(line)
	record.Dir, record.Variables = now.dir, now.variables
	text, err := record.Encode()
	if err != nil {
		return err
	}
	l.unwritten = append(l.unwritten, text)
	return l.flush()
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
