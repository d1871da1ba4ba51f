package launcher

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/link"
	"tutti/internal/wire"
)

// forward sends stdin down some links, until it or they or ctx end. A nil stdin is empty.
func forward(ctx context.Context, stdin *os.File, readers job.Proc, links []*wire.Link) error {
	send := func(data []byte) {
		chunk := job.Chunk{Proc: readers, Stream: job.Stdin, Data: data}
		links = slices.DeleteFunc(links, func(l *wire.Link) bool { return l.SendChunk(chunk) != nil })
	}
	defer send(nil)
	if stdin == nil {
		return nil
	}

	// A read cannot be interrupted without changing a descriptor that the caller shares, so a poll comes first.
	ended, end, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ended.Close()
	defer end.Close()
	defer context.AfterFunc(ctx, func() { _ = end.Close() })()

	buffer := make([]byte, link.MaxChunk)
	for len(links) > 0 {
		n, err := readWhenReady(int(stdin.Fd()), int(ended.Fd()), buffer)
		if n == 0 {
			return err
		}
		send(buffer[:n])
	}
	return nil
}

// readWhenReady returns 0 at the end of stdin, or once ended is closed.
func readWhenReady(stdin, ended int, buffer []byte) (int, error) {
	for {
		polls := []unix.PollFd{{Fd: int32(stdin), Events: unix.POLLIN}, {Fd: int32(ended), Events: unix.POLLIN}}
		_, err := unix.Poll(polls, -1)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case polls[1].Revents != 0:
			return 0, nil
		case inBackground(stdin):
			time.Sleep(100 * time.Millisecond)
			continue
		}

		n, err := unix.Read(stdin, buffer)
		switch {
		case err == nil:
			return n, nil
		case errors.Is(err, unix.EBADF): // nohup leaves it open for writing only
			return 0, nil
		case !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EAGAIN):
			return 0, err
		}
	}
}

// inBackground is true of a terminal whose reading would stop this process.
func inBackground(terminal int) bool {
	foreground, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	return err == nil && int(foreground) != unix.Getpgrp()
}
