package mpilib

import (
	"bytes"
	"debug/elf"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
)

// ServerEncoding returns the setting, if any, with which libpmix can give a job's ranks the data of another server's.
//
// libpmix packs a reply that had to wait in its own newest encoding, whatever the rank speaks, and an embedded PMIx 3
// cannot read that. Held to the older encoding, it serves no later PMIx, and all servers of a launch must be alike. So
// this is only for a job of one program, which every node judges the same way.
func ServerEncoding(apps []job.App, first Program) job.Env {
	another := func(app job.App) bool { return app.Argv[0] != apps[0].Argv[0] }
	if slices.ContainsFunc(apps, another) || !first.embedsPMIx3() {
		return nil
	}
	return job.Env{"PMIX_MCA_bfrops=v3"}
}

// LoneServerEncoding is ServerEncoding for a launch on one node to which a spawn may add a host. The server cannot
// change its encoding by then, and the older one would fail the local children of a later PMIx. So it is only for a
// program that shows the info key.
func LoneServerEncoding(apps []job.App, first Program) job.Env {
	encoding := ServerEncoding(apps, first)
	if encoding == nil {
		return nil
	}

	const key = "add-host" // The key add-hostfile begins with it too.
	inArguments := func(app job.App) bool { return strings.Contains(strings.Join(app.Argv[1:], " "), key) }
	if !slices.ContainsFunc(apps, inArguments) && !hasConstant(first.Path, key) {
		return nil
	}
	return encoding
}

// hasConstant looks for a text in the first 64 MiB of an executable's constants.
func hasConstant(path, text string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()

	section := file.Section(".rodata")
	if section == nil {
		return false
	}
	constants, _ := io.ReadAll(io.LimitReader(section.Open(), 64<<20))
	return bytes.Contains(constants, []byte(text))
}

func (p Program) embedsPMIx3() bool {
	if p.Library != OpenMPI4 || p.Libraries[PMIxSoname] != "" {
		return false
	}
	plugin := filepath.Join(filepath.Dir(realPath(p.MPI)), "openmpi", "mca_pmix_pmix3x.so")
	return beside(p.MPI, plugin) != ""
}
