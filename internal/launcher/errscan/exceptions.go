package errscan

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"tutti/internal/runtimes/framework"
)

func starts(line []byte, prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) }

// Exception is an error of Python or Fortran that a rank has printed.
type Exception struct {
	// Text names it, with its source line. It is "" if there was none.
	Text string
	// Fatal means that it is known not to have been caught.
	Fatal bool
	// Loss is set if it only follows from the end of another process.
	Loss framework.Loss
	// Order is lower for one that was read earlier.
	Order int
}

// exceptions follows the errors of Python and Fortran in one rank's lines.
type exceptions struct {
	inTraceback bool
	// chained means that the next one was raised while the last was handled.
	chained bool
	// place is the source line of the error that is about to be named, and ownPlace the last outside any library.
	place, ownPlace string
	last            Exception
}

// read takes a line that is part of some chunk, of which order is the number.
func (e *exceptions) read(line []byte, order int) {
	line, fatal := framework.CutRankPrefix(line)
	switch {
	case e.last.Fatal && !fatal: // What fails while the interpreter ends is not the cause.
	case bytes.HasSuffix(line, []byte("Traceback (most recent call last):")):
		e.inTraceback, e.place, e.ownPlace = true, "", ""
	case e.inTraceback, fatal && starts(line, framePrefix): // A progress bar may have hidden the heading.
		e.readTraceback(withoutColour(string(line)), fatal, order)
	case starts(line, "During handling of the above exception"), starts(line, "The above exception was the direct"):
		e.chained = true
	case starts(line, "At line "):
		var number int
		var file string
		_, err := fmt.Sscanf(string(line), "At line %d of file %s", &number, &file)
		if err == nil {
			e.place = fmt.Sprintf("%s:%d", filepath.Base(file), number)
		}
	case starts(line, "Fortran runtime error: "), starts(line, "forrtl: severe"), starts(line, "ERROR STOP"):
		e.end(string(line), false, order)
	}
}

const framePrefix = `  File "`

func (e *exceptions) readTraceback(line string, fatal bool, order int) {
	e.inTraceback = true
	start, rest, hasLine := strings.Cut(line, `", line `)
	file, isFrame := strings.CutPrefix(start, framePrefix)
	if hasLine && isFrame {
		number, _, _ := strings.Cut(rest, ",")
		e.place = filepath.Base(file) + ":" + number
		if isUsers(file) {
			e.ownPlace = e.place
		}
	}

	if line != "" && line[0] != ' ' {
		e.end(line, fatal, order)
	}
}

// isUsers is false for the standard library, for installed packages, and for the stubs that start those.
func isUsers(file string) bool {
	installed := strings.Contains(file, "/lib/python") || strings.Contains(file, "/lib64/python")
	return strings.HasSuffix(file, ".py") && !installed
}

// withoutColour takes out what Python adds on a terminal.
func withoutColour(line string) string {
	parts := strings.Split(line, "\x1b[")
	for i := 1; i < len(parts); i++ {
		_, parts[i], _ = strings.Cut(parts[i], "m")
	}
	return strings.Join(parts, "")
}

func (e *exceptions) end(line string, fatal bool, order int) {
	loss := framework.LossIn(line)
	if loss != framework.NoLoss {
		line = framework.Abridge(line)
	}
	if e.chained { // The first of a chain is its cause.
		loss = e.last.Loss
	}

	place := cmp.Or(e.ownPlace, e.place)
	if place != "" && line != "KeyboardInterrupt" { // which finds each rank somewhere else
		line += " (" + place + ")"
	}
	*e = exceptions{last: Exception{Text: tidy(line), Fatal: fatal, Loss: loss, Order: order}}
}
