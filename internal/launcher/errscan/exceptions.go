package errscan

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
)

func starts(line []byte, prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) }

// exceptions follows the errors of Python and Fortran in one rank's lines.
type exceptions struct {
	inTraceback bool
	// place is the source line of the error that is about to be named.
	place string
	last  string
}

func (e *exceptions) read(line []byte) {
	switch {
	case bytes.HasSuffix(line, []byte("Traceback (most recent call last):")):
		e.inTraceback, e.place = true, ""
	case e.inTraceback:
		e.readTraceback(withoutColour(string(line)))
	case starts(line, "At line "):
		var number int
		var file string
		_, err := fmt.Sscanf(string(line), "At line %d of file %s", &number, &file)
		if err == nil {
			e.place = fmt.Sprintf("%s:%d", filepath.Base(file), number)
		}
	case starts(line, "Fortran runtime error: "), starts(line, "forrtl: severe"), starts(line, "ERROR STOP"):
		e.end(string(line))
	}
}

func (e *exceptions) readTraceback(line string) {
	file, rest, found := strings.Cut(line, `", line `)
	if found && strings.HasPrefix(file, `  File "`) {
		number, _, _ := strings.Cut(rest, ",")
		e.place = filepath.Base(strings.TrimPrefix(file, `  File "`)) + ":" + number
	}
	if line != "" && line[0] != ' ' {
		e.end(line)
	}
}

// withoutColour takes out what Python adds on a terminal.
func withoutColour(line string) string {
	parts := strings.Split(line, "\x1b[")
	for i := 1; i < len(parts); i++ {
		_, parts[i], _ = strings.Cut(parts[i], "m")
	}
	return strings.Join(parts, "")
}

func (e *exceptions) end(line string) {
	if e.place != "" && line != "KeyboardInterrupt" { // which finds each rank somewhere else
		line += " (" + e.place + ")"
	}
	e.inTraceback, e.place, e.last = false, "", tidy(line)
}
