package errscan

import (
	"bytes"
	"cmp"
	"strings"
)

// libraryErrors follows the first fatal error of an MPI library in one rank's lines.
type libraryErrors struct {
	call, problem string
	// detail is the innermost line of MPICH's error stack.
	detail string
	// following means that more of the error's lines may come.
	following  bool
	deliberate bool
}

func (l *libraryErrors) read(line []byte) {
	switch {
	case l.following:
		l.readMore(string(line))
	case l.call != "":
	case starts(line, "MPI_ABORT was invoked"), starts(line, "Abort(") &&
		bytes.Contains(line, []byte("called MPI_Abort")):
		l.deliberate = true
	case bytes.Contains(line, []byte(openMPIError)):
		_, l.call, _ = strings.Cut(string(line), openMPIError)
		l.following = true
	case starts(line, "Abort("), starts(line, "Fatal error in "):
		l.readMPICH(string(line))
	}
}

// openMPIError begins Open MPI's lines, each of which has the stars.
const openMPIError = "*** An error occurred in "

func (l *libraryErrors) readMPICH(line string) {
	_, rest, found := strings.Cut(line, "Fatal error in ")
	if !found {
		return
	}
	l.call, l.problem, _ = strings.Cut(rest, ": ")
	l.call = strings.NewReplacer("internal_", "MPI_", "PMPI_", "MPI_").Replace(l.call)
	l.problem, l.following = strings.CutSuffix(l.problem, ", error stack:")
}

func (l *libraryErrors) readMore(line string) {
	_, starred, isOpenMPI := strings.Cut(line, "*** ")
	where, what, isMPICH := strings.Cut(line, ":")
	isMPICH = isMPICH && strings.HasSuffix(strings.TrimRight(where, "."), ")") && !strings.Contains(where, " ")
	switch what = strings.TrimSpace(what); {
	case isOpenMPI && strings.HasPrefix(starred, "MPI_ERR_"):
		l.problem = starred
	case isOpenMPI:
	case !isMPICH:
		l.following = false
	case what != "" && !strings.HasSuffix(what, ") failed"):
		l.detail = what
	}
}

func (l *libraryErrors) text() string {
	if l.call == "" {
		return ""
	}
	problem := cmp.Or(l.detail, l.problem)
	if problem == "" {
		return tidy(l.call + " failed")
	}
	return tidy(l.call + ": " + problem)
}
