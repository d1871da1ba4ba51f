package scratch

import (
	"os"
	"path/filepath"
	"strconv"

	"tutti/internal/runtimes/mpilib"
)

// removeSessions deletes the folders that the launch's Open MPI programs have made for themselves. One behind a wrapper
// does that if it starts between its agent's death and its own.
func (d *Dir) removeSessions() {
	for _, name := range mpilib.SessionFolders() {
		top := filepath.Join(d.area.Temp, name)
		jobs := filepath.Join(top, mpilib.SessionJobs)
		if !isOurFolder(top) || !isOurFolder(jobs) {
			continue
		}

		for mark := range d.readRecord().marks {
			number, err := strconv.ParseUint(mark, 16, 32)
			session := filepath.Join(jobs, strconv.FormatUint(number, 10))
			if err != nil || !isOurFolder(session) {
				continue
			}

			_ = os.RemoveAll(session)
			// These two stay if they hold another job's.
			_ = os.Remove(jobs)
			_ = os.Remove(top)
		}
	}
}

func isOurFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && ours(path)
}
