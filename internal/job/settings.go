package job

// Sharing says how an agent hands the topology to its ranks.
type Sharing uint8

// The values of --share-topology.
const (
	ShareAuto Sharing = iota
	ShareEnv
	ShareOff
)

// Machine is a topology given by the user in place of the real one. At most one field is set.
type Machine struct {
	XML       []byte
	Synthetic string
}

// Given reports whether the user named a topology.
func (m Machine) Given() bool { return len(m.XML) > 0 || m.Synthetic != "" }

// NoLibrary as the value of PMISettings.LibPMIx turns the PMIx server off.
const NoLibrary = "none"

// SlingshotMode is the value of --slingshot.
type SlingshotMode uint8

// The modes.
const (
	SlingshotChecked SlingshotMode = iota
	SlingshotUnchecked
	// SlingshotByHand passes the user's own SLINGSHOT_* variables on, and checks nothing.
	SlingshotByHand
)

// Buffering is the value of --stream-buffering.
type Buffering uint8

// The modes. BufferSafely turns off the buffers that would lose output, unless the user has chosen otherwise.
const (
	BufferSafely Buffering = iota
	BufferNone
	BufferLines
	BufferFully
	// BufferAsItIs sets nothing.
	BufferAsItIs
)

// Framework is the value of --framework.
type Framework string

// The frameworks. The zero value is none.
const (
	Torch Framework = "torch"
	JAX   Framework = "jax"
)

// Settings are the user's choices that hold for every job of a launch, on every node.
type Settings struct {
	Topology  TopologySettings
	PMI       PMISettings
	Slingshot SlingshotSettings
	Dialect   DialectSettings
	Debug     Debugging
	// Torchrun is nil unless tutti stands in for that launcher.
	Torchrun *Torchrun

	Buffering Buffering
	Framework Framework
	Disabled  Capability
	// TempDir, if set, replaces TMPDIR for the launch's own files.
	TempDir string
	// MaxRestarts is how often the job may be started again.
	MaxRestarts int
	// Tolerant means that the survivors of a death are told of it, and go on.
	Tolerant bool
	// AllowSingletons lets each rank run as an MPI job of its own.
	AllowSingletons bool
	KeepDaemons     bool
	NoTrim          bool
}

// TopologySettings say which topology the ranks get, and how.
type TopologySettings struct {
	Sharing Sharing
	Machine Machine
}

// PMISettings say how ranks reach their agent.
type PMISettings struct {
	LibPMIx string
	// Port and FD serve PMI to every program on a port, or on an inherited descriptor.
	Port, FD bool
	// PALS gives Cray MPICH's launch file also to programs whose library is not known.
	PALS bool
}

// SlingshotSettings say what ranks get of that network.
type SlingshotSettings struct {
	Mode SlingshotMode
	// JobVNI puts the allocation's VNI before the step's, and NearestNIC tells each rank which NIC to use.
	JobVNI, NearestNIC bool
}

// DialectSettings are the habits of another launcher that ranks can see.
type DialectSettings struct {
	// HydraNames leaves out Open MPI's names for a rank's identity, which MPICH's users take for a mistake.
	HydraNames bool
	// PALSNames adds PALS's names for it.
	PALSNames bool
	// OpenMPIName means that tutti stands in for Open MPI's launcher by name.
	OpenMPIName bool
}

// OutlivesNodes reports whether a launch may go on after losing one.
func (s Settings) OutlivesNodes() bool { return s.Tolerant || s.MaxRestarts > 0 }
