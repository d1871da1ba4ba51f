package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/console"
	"tutti/internal/launcher/verdict"
	"tutti/internal/sys/trust"
)

// Results is the directory of --results, in which each attempt gets a new folder. A nil one keeps nothing.
type Results struct {
	dir string
	// broken means that a folder could not be made or written.
	broken atomic.Bool

	// taken holds the last number of each name that has had many, so that lines which share a name cost linear time.
	mu    sync.Mutex
	taken map[string]int
}

// OpenResults makes the directory. It gives nil if that is "".
func OpenResults(dir string) (*Results, error) {
	if dir == "" {
		return nil, nil
	}

	err := trust.MakeFolders(dir, "")
	if err == nil {
		err = unix.Access(dir, unix.W_OK|unix.X_OK)
	}
	if err != nil {
		failure := job.Errorf("--results: cannot use %s: %v", wording.Show(dir), wording.WithoutPath(err))
		return nil, failure.Advise("name a directory that you can write")
	}
	return &Results{dir: dir, taken: map[string]int{}}, nil
}

// folder is one attempt's. A nil one keeps nothing.
type folder struct {
	results        *Results
	path           string
	stdout, stderr *os.File
}

// stream is one of a folder's files.
type stream struct {
	results *Results
	file    *os.File
}

func (s stream) Write(data []byte) (int, error) {
	written, err := s.file.Write(data)
	if err != nil {
		s.results.broken.Store(true)
	}
	return written, err
}

func (r *Results) isBroken() bool { return r != nil && r.broken.Load() }

func (r *Results) open(line Line) (*folder, error) {
	if r == nil {
		return nil, nil
	}

	f := &folder{results: r}
	var err error
	f.path, err = r.claim(cmp.Or(line.Name, fmt.Sprint("line-", line.Number)))
	if err == nil {
		f.stdout, err = f.create("stdout")
	}
	if err == nil {
		f.stderr, err = f.create("stderr")
	}
	if err != nil {
		r.broken.Store(true)
		_ = f.stdout.Close()
		failure := job.Errorf("--results: cannot make %s: %v", wording.Show(f.path), wording.WithoutPath(err))
		failure.Cause = job.CauseOutput
		return nil, failure
	}
	return f, nil
}

// claim takes the first free number. Making the folder is the test, so no run and no other pool can get it too.
func (r *Results) claim(name string) (string, error) {
	for number := r.lastTaken(name) + 1; ; number++ {
		path := filepath.Join(r.dir, fmt.Sprintf("%s.%d", name, number))
		err := os.Mkdir(path, 0o777)
		if !errors.Is(err, fs.ErrExist) {
			r.noteTaken(name, number)
			return path, err
		}
	}
}

func (r *Results) lastTaken(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.taken[name]
}

func (r *Results) noteTaken(name string, number int) {
	const many = 16
	r.mu.Lock()
	defer r.mu.Unlock()
	if number >= many {
		r.taken[name] = max(r.taken[name], number)
	}
}

// keepRefusal gives an attempt that never started a folder all the same, and returns that or "".
func (r *Results) keepRefusal(a *attempt) string {
	f, _ := r.open(a.Line) // The log and the summary have the refusal too.
	if f == nil {
		return ""
	}

	_ = f.close()
	f.keepVerdict([]byte(verdict.About(a.subject, verdict.Format(0, a.failure.Lines()...))))
	return f.path
}

// create appends, since agents go on with the file if the scheduler kills the pool before them.
func (f *folder) create(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(f.path, name), os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o666)
}

// close returns the failure of lost output, which a network file system may report only now.
func (f *folder) close() *job.Failure {
	if f == nil {
		return nil
	}

	errStdout, errStderr := f.stdout.Close(), f.stderr.Close()
	if errStdout == nil && errStderr == nil {
		return nil
	}

	f.results.broken.Store(true)
	if errStdout != nil {
		return console.Unwritable(job.Stdout, errStdout)
	}
	return console.Unwritable(job.Stderr, errStderr)
}

// keepVerdict reports no error. The job has failed already, and the log and the summary have its cause.
func (f *folder) keepVerdict(text []byte) {
	if f == nil {
		return
	}

	file, err := f.create("verdict")
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.Write(text)
}
