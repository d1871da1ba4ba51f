package job

import "tutti/internal/job/wording"

// Protocol is how a rank talks to its launcher.
type Protocol string

// The protocols. PMI stands for versions 1 and 2, whose ranks can meet.
const (
	PMI  Protocol = "PMI"
	PMIx Protocol = "PMIx"
)

// MPIBuild is what is known of the MPI library that a rank uses. Any field may be empty.
type MPIBuild struct {
	Name, File string
	// Kind is the same for libraries that may be able to talk to each other.
	Kind     string
	Protocol Protocol
	// Intolerant means that it is known to have no ULFM.
	Intolerant bool
	// OwnPMIx means that it has an embedded PMIx 3. libpmix speaks one encoding to all ranks of a job.
	OwnPMIx bool
}

// Clashes reports whether ranks of the two would wait for each other in MPI_Init for ever, or fail there.
func (b MPIBuild) Clashes(other MPIBuild) bool {
	return b.ClashesAcrossJobs(other) || b.Kind == other.Kind && b.OwnPMIx != other.OwnPMIx
}

// ClashesAcrossJobs is Clashes for a job and one that it spawns.
func (b MPIBuild) ClashesAcrossJobs(other MPIBuild) bool {
	differ := func(one, two string) bool { return one != "" && two != "" && one != two }
	return differ(b.Kind, other.Kind) || differ(string(b.Protocol), string(other.Protocol))
}

func (b MPIBuild) String() string {
	if b.File == "" {
		return b.Name
	}
	return b.Name + " (" + wording.Show(b.File) + ")"
}

// Clash is the failure of a job in which two users, programs or ranks, have libraries that clash.
func Clash(oneUser string, one MPIBuild, otherUser string, other MPIBuild) *Failure {
	return Errorf("one job cannot mix MPI libraries: %s uses %v, and %s uses %v", oneUser, one, otherUser, other).
		Advise("build all its programs with the same MPI, or start them with a tutti each")
}

// Intolerance is the failure of a job with --with-ft, whose user, a program or a rank, has a library that lacks it.
func Intolerance(user string, build MPIBuild) *Failure {
	return Errorf("--with-ft: %s uses %v, which cannot go on after a rank's death", user, build).
		Advise("build it with Open MPI 5 or later, or use --max-restarts with checkpoints")
}
