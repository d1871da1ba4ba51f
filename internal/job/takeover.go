package job

// Takeover tells agents how to finish a job whose launcher Slurm has killed. It does that to a batch script's commands
// as soon as the script has died of SIGTERM, long before it kills the ranks.
type Takeover struct {
	StreamFiles
	Output Output
	// Folder is the one that the first job has taken under Output.Folder.
	Folder string
	// ReportFile is that of --report, or "". Report is the report so far, with no rank.
	ReportFile string
	Report     []byte
}

// StreamFiles are the files that can stand for a launcher's stdout and stderr.
type StreamFiles struct {
	// Streams lists them for each stream, the best first.
	Streams [Streams][]string
	// StderrSize is that of the first file for stderr when the launch began.
	StderrSize int64
}
