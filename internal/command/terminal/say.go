package terminal

import (
	"fmt"
	"os"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/verdict"
)

// Say writes a failure to stderr, fitted to the terminal.
func Say(failure *job.Failure) {
	lines := failure.Lines()
	for i, line := range lines {
		lines[i] = wording.Shorten(line)
	}
	fmt.Fprint(os.Stderr, verdict.Format(Width(), lines...))
}
