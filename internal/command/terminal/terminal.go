// Package terminal is the user's side of a launcher's process: its standard streams, its signals and its terminal.
package terminal

import (
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Size returns the columns and rows of the terminal that a file is, and whether it is one.
func Size(file *os.File) (columns, rows int, isTerminal bool) {
	columns, rows, err := term.GetSize(int(file.Fd()))
	return columns, rows, err == nil
}

// Width is that of stderr, or 0 if that is no terminal.
func Width() int {
	columns, _, _ := Size(os.Stderr)
	return columns
}

// Group returns this process's group if stdin is its controlling terminal, or 0. A rank must join it to read that.
func Group() int {
	_, err := unix.IoctlGetUint32(0, unix.TIOCGPGRP)
	if err != nil {
		return 0
	}
	return unix.Getpgrp()
}
