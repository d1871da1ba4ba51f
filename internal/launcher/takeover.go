package launcher

import (
	"slices"
	"strings"
	"time"

	"tutti/internal/launcher/restart"
	"tutti/internal/tree/wire"
)

// takeover returns what agents need to finish the first job by themselves, or nil if they will never have to.
func (s *series) takeover(sofar Result) *wire.Takeover {
	traits := s.options.Method.Traits()
	if s.options.StreamFiles == nil || !traits.Signalled || traits.Tasks {
		return nil
	}

	// Agents have other working directories.
	dir, to := s.command.Spec.Dir, s.command.Output
	to.Folder = below(dir, to.Folder)
	for stream, pattern := range to.Files {
		to.Files[stream] = below(strings.ReplaceAll(dir, "%", "%%"), pattern)
	}

	t := &wire.Takeover{StreamFiles: *s.options.StreamFiles, Output: to, ReportFile: below(dir, s.command.Report)}
	t.Subject, t.Torchrun, t.Attempt = s.command.Subject, s.command.Settings.Torchrun, len(s.Attempts)
	sofar.Folders = s.files.Folders()
	if len(sofar.Folders) > 0 {
		t.Folder = below(dir, sofar.Folders[0])
	}
	if t.ReportFile != "" {
		sofar.Phases.Ended = time.Now()
		sofar.Attempts = slices.Concat(s.Attempts, []restart.Attempt{{Began: sofar.Phases.Began}})
		t.Report = sofar.Report(s.command)
	}
	return t
}

// below makes a path absolute without cleaning it, which could lead elsewhere through a link. An empty one stays empty.
func below(dir, path string) string {
	if path == "" || strings.HasPrefix(path, "/") {
		return path
	}
	return dir + "/" + path
}
