package launcher

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	lnk "tutti/internal/link"
	"tutti/internal/wire"
)

// forwardStdin sends stdin to its readers, unless the only one is local and has the descriptor itself.
func (l *launcher) forwardStdin() {
	readers := job.Proc{Job: job.First, Rank: l.command.Stdin}
	if node, single := l.tree.NodeOf(readers); readers.Rank == job.NoRank || single && node == l.cluster.Local {
		return
	}
	outward := l.tree.Towards(readers)
	// A read cannot be interrupted without changing a descriptor that the caller shares, so this ends with the process.
	go func() {
		for buffer, n := make([]byte, lnk.MaxChunk), 1; n > 0 && len(outward) > 0; {
			var err error
			if n, err = readStdin(buffer); err != nil {
				l.onLoop(func() { l.fail(job.Errorf("cannot read the job's stdin: %v", err)) })
			}
			chunk := job.Chunk{Proc: readers, Stream: job.Stdin, Data: buffer[:n]}
			outward = slices.DeleteFunc(outward, func(link *wire.Link) bool { return link.SendChunk(chunk) != nil })
		}
	}()
}

// readStdin leaves a terminal alone while the job is in the background, where a read would stop it.
func readStdin(buffer []byte) (int, error) {
	for {
		if _, err := unix.Poll([]unix.PollFd{{Events: unix.POLLIN}}, -1); errors.Is(err, unix.EINTR) {
			continue
		}
		if foreground, err := unix.IoctlGetUint32(0, unix.TIOCGPGRP); err == nil && int(foreground) != unix.Getpgrp() {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		switch n, err := unix.Read(0, buffer); {
		case err == nil:
			return n, nil
		case errors.Is(err, unix.EBADF): // nohup leaves it open for writing only
			return 0, nil
		case !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EAGAIN):
			return 0, err
		}
	}
}
