package kubernetes

import (
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// maxMessage is how many bytes the kubelet keeps. Of a longer file it keeps the end, and would lose the first cause.
const maxMessage = 4096

// record puts a verdict before what the log holds, which may be a rank's own message or an earlier verdict.
// The kubelet mounts a plain file there, so no other is made or written.
func record(path, verdict string) error {
	log, err := os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("not a plain file")
	}

	// Of launches that fail at the same moment, one verdict is enough, and none must wait for a lock.
	err = unix.Flock(int(log.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return err
	}
	earlier, err := io.ReadAll(io.LimitReader(log, maxMessage))
	if err != nil {
		return err
	}

	message := fit(verdict + string(earlier))
	_, err = log.WriteAt([]byte(message), 0)
	return errors.Join(err, log.Truncate(int64(len(message))))
}

// fit keeps the start of a text, in whole characters, and marks a cut.
func fit(text string) string {
	const mark = "...\n"
	if len(text) <= maxMessage {
		return text
	}
	return strings.ToValidUTF8(text[:maxMessage-len(mark)], "") + mark
}
