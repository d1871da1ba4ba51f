package wire

import (
	"tutti/internal/job"
	"tutti/internal/sched"
)

// Takeover tells agents how to finish a job whose launcher Slurm has killed. It does that to a batch script's commands
// as soon as the script has died of SIGTERM, long before it kills the ranks.
type Takeover struct {
	sched.StreamFiles
	Subject string
	Output  job.Output
	// Torchrun, if set, sorts the output of the Attempt further.
	Torchrun *job.Torchrun
	Attempt  int
	// Folder is the one that the first job has taken under Output.Folder.
	Folder string
	// ReportFile is that of --report, or "". Report is the report so far, with no rank.
	ReportFile string
	Report     []byte
}
