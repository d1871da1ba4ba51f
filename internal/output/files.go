package output

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"tutti/internal/job"
)

// maxOpenFiles bounds the descriptors that per-rank files take. The others are opened again when needed.
const maxOpenFiles = 128

// Files writes the files that hold ranks' output.
type Files struct {
	mu sync.Mutex
	// open has an entry for every file made so far, which is nil while it is closed.
	open  map[string]*os.File
	order []string
}

// NewFiles returns a set with no files.
func NewFiles() *Files { return &Files{open: map[string]*os.File{}} }

// Write appends to a file. The first write of a launch empties it, and makes its directory.
func (f *Files) Write(path string, data []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	file, made := f.open[path]
	if file == nil {
		flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
		err := f.closeOldest(maxOpenFiles - 1)
		if !made {
			flags, err = flags|os.O_TRUNC, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777))
		}
		if err == nil {
			file, err = os.OpenFile(path, flags, 0o666)
		}
		if err != nil {
			return err
		}
		f.open[path], f.order = file, append(f.order, path)
	}
	if len(data) == 0 {
		return nil
	}
	_, err := file.Write(data)
	return err
}

func (f *Files) closeOldest(keep int) (err error) {
	for ; len(f.order) > keep && err == nil; f.order = f.order[1:] {
		err = f.open[f.order[0]].Close()
		f.open[f.order[0]] = nil
	}
	return err
}

// Close closes all files. A network file system may report a full disk only now.
func (f *Files) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.closeOldest(0)
}

// Expand fills in a pattern of job.Output for a chunk. An unknown % sequence stays as it is.
func Expand(pattern string, chunk job.Chunk, host string, at time.Time) string {
	var text strings.Builder
	for {
		before, after, found := strings.Cut(pattern, "%")
		if text.WriteString(before); !found {
			return text.String()
		}
		code := after[:min(1, len(after))]
		switch pattern = after[len(code):]; code {
		case "r":
			text.WriteString(strconv.Itoa(chunk.Proc.Rank))
		case "j":
			text.WriteString(strconv.Itoa(int(chunk.Proc.Job)))
		case "g": // Hydra counts jobs from 0
			text.WriteString(strconv.Itoa(int(chunk.Proc.Job - job.First)))
		case "h":
			text.WriteString(host)
		case "s":
			text.WriteString(chunk.Stream.String())
		case "t":
			text.WriteString(at.Format("2006-01-02T15:04:05.000"))
		case "%":
			text.WriteByte('%')
		default:
			text.WriteString("%" + code)
		}
	}
}
