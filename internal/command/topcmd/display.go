package topcmd

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"tutti/internal/command/terminal"
)

// The cursor is never hidden, since nothing could show it again after SIGKILL.
const (
	enterOwnScreen = "\x1b[?1049h"
	leaveOwnScreen = "\x1b[?1049l"
	goHome         = "\x1b[H"
	eraseLine      = "\x1b[K"
)

func canRedraw() bool {
	_, _, isTerminal := terminal.Size(os.Stdout)
	return isTerminal && os.Getenv("TERM") != "dumb" && isInForeground()
}

// isInForeground is also true on a terminal that does not control this process, since no shell shares that.
func isInForeground() bool {
	group, err := unix.IoctlGetUint32(unix.Stdout, unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp()
}

// display is the terminal. It ignores errors, since one that has gone sends SIGHUP.
type display struct {
	entered bool
	// saved has stdin's first settings, since a shell may give the changed ones back after Ctrl-Z.
	// It is nil if stdin is no terminal.
	saved *unix.Termios
}

func (d *display) show(lines []string) {
	if !d.entered {
		d.enter()
	}
	write(goHome + eraseLine + strings.Join(lines, "\r\n"+eraseLine))
}

// enter has keys come one by one, unseen and without a wait. Ctrl-C and Ctrl-Z stay signals.
func (d *display) enter() {
	d.entered = true
	write(enterOwnScreen)

	settings, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS)
	if err != nil {
		return
	}
	d.saved = cmp.Or(d.saved, settings)
	changed := *d.saved
	changed.Lflag &^= unix.ICANON | unix.ECHO
	changed.Cc[unix.VMIN], changed.Cc[unix.VTIME] = 0, 0
	_ = unix.IoctlSetTermios(unix.Stdin, unix.TCSETS, &changed)
}

func (d *display) leave() {
	if !d.entered {
		return
	}
	d.entered = false
	write(leaveOwnScreen)

	// From the background, the settings are the shell's.
	if d.saved != nil && isInForeground() {
		_ = unix.IoctlSetTermios(unix.Stdin, unix.TCSETS, d.saved)
	}
}

// wasQuit takes the keys that have been pressed.
func (d *display) wasQuit() bool {
	if !d.entered || d.saved == nil || !isInForeground() {
		return false
	}
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}, 0)
	if ready <= 0 {
		return false
	}

	var keys [256]byte
	n, _ := unix.Read(unix.Stdin, keys[:])
	return bytes.ContainsAny(keys[:max(n, 0)], "qQ")
}

func write(text string) { _, _ = io.WriteString(terminal.Stream{File: os.Stdout}, text) }
