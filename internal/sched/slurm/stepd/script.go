package stepd

import (
	"fmt"
	"io/fs"
	"os"
	"strings"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/signals/sender"
	"tutti/internal/sys/proc"
)

// StreamFiles lists the files that could take this process's output after Slurm has killed it together with its batch
// script. It gives nil unless the process is a command of such a script, rather than the script itself.
//
// Whatever reads a pipe is killed too, so the script's own file stands in for one.
func StreamFiles(stdout, stderr *os.File) *sched.StreamFiles {
	script := scriptAbove(os.Getppid(), proc.Inspect)
	if script == 0 {
		return nil
	}

	files := &sched.StreamFiles{}
	for stream, file := range map[job.Stream]*os.File{job.Stdout: stdout, job.Stderr: stderr} {
		info, err := file.Stat()
		if err != nil || info.Mode()&fs.ModeDevice != 0 {
			continue
		}
		for _, link := range []string{
			fmt.Sprintf("/proc/self/fd/%d", file.Fd()), fmt.Sprintf("/proc/%d/fd/%d", script, stream),
		} {
			files.Streams[stream] = append(files.Streams[stream], regularFile(link)...)
		}
	}

	if paths := files.Streams[job.Stderr]; len(paths) > 0 {
		info, err := os.Stat(paths[0])
		if err == nil {
			files.StderrSize = info.Size()
		}
	}
	return files
}

// scriptAbove returns the child of slurmstepd among a process and its ancestors, or 0.
func scriptAbove(pid int, inspect func(int) (proc.Info, bool)) int {
	daemon := sender.Find(Name, pid, inspect)
	for daemon != 0 && pid != daemon {
		info, visible := inspect(pid)
		switch {
		case !visible:
			return 0
		case info.Parent == daemon:
			return pid
		}
		pid = info.Parent
	}
	return 0
}

// regularFile gives the path behind a descriptor's link, or nothing.
func regularFile(link string) []string {
	info, err := os.Stat(link)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	path, _ := os.Readlink(link)
	if !strings.HasPrefix(path, "/") || strings.HasSuffix(path, " (deleted)") {
		return nil
	}
	return []string{path}
}
