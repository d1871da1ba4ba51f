package mpilib

import (
	"path/filepath"
	"slices"

	"tutti/internal/job"
)

// EncodingVariable holds libpmix to some encodings. OldEncoding is that of PMIx 3.
const (
	EncodingVariable = "PMIX_MCA_bfrops"
	OldEncoding      = "v3"
)

// NeedsOldEncoding reports whether libpmix must be held to it, to give a job's ranks the data of another server's. It
// takes the MPI programs that the job is expected to run.
//
// libpmix packs a reply that had to wait in its own newest encoding, whatever the rank speaks, and an embedded PMIx 3
// cannot read that. All servers of a launch must be alike, so this is only for a job of one command, which every node
// judges the same way. Any other server follows the ranks that connect.
func NeedsOldEncoding(apps []job.App, expected []Program) bool {
	another := func(app job.App) bool { return app.Argv[0] != apps[0].Argv[0] }
	isLater := func(p Program) bool { return !p.embedsPMIx3() }
	return len(expected) > 0 && !slices.ContainsFunc(apps, another) && !slices.ContainsFunc(expected, isLater)
}

// OffersLaterEncoding tells the variables from which a rank concludes that its server has more than the OldEncoding.
// Without them a later PMIx speaks that one, as it does to a server of version 3.
var OffersLaterEncoding = job.Names("PMIX_SERVER_URI4*", "PMIX_SERVER_URI5*", "PMIX_SERVER_URI6*")

func (p Program) embedsPMIx3() bool {
	if p.Library != OpenMPI4 || p.Libraries[PMIxSoname] != "" {
		return false
	}
	plugin := filepath.Join(filepath.Dir(realPath(p.MPI)), "openmpi", "mca_pmix_pmix3x.so")
	return beside(p.MPI, plugin) != ""
}
