package node

import (
	"bufio"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/runtimes/container"
	"tutti/internal/runtimes/mpilib"
)

// pythonHook is the folder with mpilib.PythonHook, and the pipe on which that gives its notices.
type pythonHook struct {
	install, listen sync.Once
	folder          string
	// notices is nil unless the hook has been installed.
	notices *os.File
}

// pythonFolder returns the hook's folder, or "" for a program that is not to get it. A container that gets only chosen
// variables would lose the PYTHONPATH of its image.
func (n *Node) pythonFolder(program mpilib.Program, use container.Use) string {
	if program.Library != mpilib.Unknown || use.FiltersVariables() {
		return ""
	}

	n.python.install.Do(func() {
		// A daemon or a batch job may inherit the name. Anyone can make the job's directory again, but cannot guess this.
		n.python.folder = filepath.Join(n.Directory(), "python."+rand.Text())
		n.python.notices = installHook(n.python.folder)
	})
	if n.python.notices == nil {
		return ""
	}
	return n.python.folder
}

// installHook returns nil if the files cannot be made. Most programs are not Python, and run as well without.
func installHook(folder string) *os.File {
	pipe := filepath.Join(folder, mpilib.NoticesFile)
	err := errors.Join(
		os.Mkdir(folder, 0o700),
		os.WriteFile(filepath.Join(folder, mpilib.PythonHookFile), []byte(mpilib.PythonHook), 0o600),
		unix.Mkfifo(pipe, 0o600),
	)
	if err != nil {
		return nil
	}

	// As one of its writers, the agent never sees the pipe end.
	notices, _ := os.OpenFile(pipe, os.O_RDWR, 0)
	return notices
}

// HearNotices passes on each Leaving event of the node's ranks, until Close. It is for after a recipe with
// HasPythonHook, and only its first call counts.
func (n *Node) HearNotices(report func(job.Event)) {
	n.python.listen.Do(func() {
		go func() {
			for lines := bufio.NewScanner(n.python.notices); lines.Scan(); {
				if event, valid := mpilib.ParseNotice(lines.Text()); valid {
					report(event)
				}
			}
		}()
	})
}

func (p *pythonHook) close() {
	p.install.Do(func() {})
	if p.notices != nil {
		_ = p.notices.Close()
	}
}
