package mpilib

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/sys/hostaddr"
)

// Setting is a variable that tutti adds for the ranks, unless the user has set it.
type Setting struct{ Name, Value, Reason string }

// Circumstances are the facts that decide a program's settings.
type Circumstances struct {
	Library  Library
	Size     int
	HavePMIx bool
	// NoLoopback is why there is no PMIx, if it is set.
	NoLoopback bool
	// NoHome means that the user has neither HOME nor an entry in /etc/passwd.
	NoHome bool
	// NoSingleCopies means that the node forbids the system calls with which one rank reads another's memory.
	NoSingleCopies bool
	// OneNode means that the launch has begun with only this one.
	OneNode bool
	// Interfaces are the node's, and Networks what is known of the other nodes'. Without the first, all are left in use.
	Interfaces []hostaddr.Interface
	Networks   Networks
	// Directory is the one that the launch has on this node, or "".
	Directory string
	// MayTrim means that the node has no device to look for, and that the user has not forbidden saying so.
	MayTrim bool
	// Site holds the settings of Open MPI's configuration files.
	Site           job.Env
	Oversubscribed bool
	Tolerant       bool
	Sharing        job.Sharing
	Buffering      job.Buffering
	// TopologyFile is the node's hwloc XML, or "".
	TopologyFile string
	// PythonFolder holds the PythonHook, or is "". Job is the one whose ranks get it, or 0 for the first.
	PythonFolder string
	Job          job.ID
	// Others are not for the MPI library, and are only shown.
	Others []Setting
}

// The names of components that no Open MPI has. Its error message quotes the name.
const (
	MissingPMIx     = "tutti_found_no_libpmix__install_libpmix_4.2_or_later"
	MissingLoopback = "tutti_found_the_loopback_interface_down"
)

// ErrNoLoopback is why libpmix, which listens there, cannot serve a node.
var ErrNoLoopback = errors.New("the loopback interface is down")

// LoopbackCure is the advice that goes with ErrNoLoopback.
const LoopbackCure = "bring it up with `ip link set lo up`"

// NoHome stands in for a missing HOME. Without that and a passwd entry, libpmix crashes up to version 6.1.
const NoHome = "/nonexistent"

// backingVariable says where Open MPI makes a rank's shared memory, which version 4 names by host name and local rank.
const backingVariable = "OMPI_MCA_btl_vader_backing_directory"

// Settings returns what the libraries need in these circumstances, less what env already sets.
// Each library ignores the others' variables, so most are set whether or not it was recognised.
func Settings(c Circumstances, env job.Env) []Setting {
	settings := buffering(c.Buffering, env, c.Site)
	// The first setting of a name stands, so the necessary ones come before those for speed.
	add := func(name, value, reason string) {
		if !env.Has(name) && !slices.ContainsFunc(settings, func(earlier Setting) bool { return earlier.Name == name }) {
			settings = append(settings, Setting{name, value, reason})
		}
	}
	add("MV2_ENABLE_AFFINITY", "0", "MVAPICH2 would bind the ranks again")
	add("MVP_ENABLE_AFFINITY", "0", "MVAPICH 3 would bind the ranks again")
	if c.NoHome {
		add("HOME", NoHome, "libpmix and Open MPI crash without one")
	}
	if c.HavePMIx {
		add("OMPI_MCA_schizo", "ompi", "Open MPI 4 would ignore PMIx and run each rank alone")
		add("OMPI_MCA_orte_bound_at_launch", "1", "Open MPI 4 would bind the ranks again")
		add("MPIR_CVAR_PMI_VERSION", "1", "MPICH 5 aborts when offered both PMI and PMIx")
	} else if c.Size > 1 && c.Library.mayHideOpenMPI() {
		// This one overrides the user's value: without it, each rank would succeed as a job of its own.
		missing := MissingPMIx
		if c.NoLoopback {
			missing = MissingLoopback
		}
		settings = append(settings, Setting{"OMPI_MCA_pml", missing, "Open MPI must fail, not run each rank alone"})
		add("OMPI_MCA_ess_singleton_isolated", "1", "Open MPI 4 would send that error through a daemon, which can garble it")
	}
	if c.NoSingleCopies {
		for _, entry := range UnderFilter(env) {
			name, value, _ := strings.Cut(entry, "=")
			add(name, value, "this container forbids one rank to read another's memory")
		}
	}
	if c.Tolerant {
		add("OMPI_MCA_mpi_ft_enable", "1", "survivors are told of deaths")
		add("OMPI_MCA_pml", "ob1", "no other way of sending knows of deaths")
		add("OMPI_MCA_coll", "^han,hcoll,portals4,ucc", "these collectives crash or hang after a death")
	}
	if c.HavePMIx && c.Size >= LargeJob {
		add(StoreVariable, anyStore, "ranks share one copy of the job's description if their libpmix can")
	}
	switch useful := UsefulInterfaces(c.Interfaces, c.Networks); {
	case len(env.With(c.Site).Only(choosesInterfaces)) > 0:
	case c.OneNode: // A lone node knows its interfaces only if a spawn may add a host.
		const reason = "on one node, Open MPI needs no network to reach its own ranks"
		interfaces := loneInterfaces(c.Interfaces, c.Library)
		add(InterfacesVariable, interfaces, reason)

		// Each listed interface has an IPv4 address, and Open MPI offers no IPv6 address of the loopback interface.
		if interfaces != "lo" && !c.Site.Has(familyVariable) {
			add(familyVariable, "6", "an Open MPI built without IPv6 cannot reach a rank that offers such an address")
		}
	case useful != "":
		add(InterfacesVariable, useful, "Open MPI would hang on the node's other interfaces")
	}
	if !c.OneNode && c.Directory != "" && c.Networks.sharesMachine(c.Interfaces) {
		add(backingVariable, c.Directory, "another node is this machine too, and Open MPI 4 would mix up their shared memory")
	}
	if c.OneNode && c.MayTrim {
		for _, s := range trim(env, c.Site) {
			add(s.Name, s.Value, s.Reason)
		}
	}
	if c.Oversubscribed {
		const reason = "waiting ranks yield the CPUs that they share"
		add("OMPI_MCA_mpi_oversubscribe", "1", reason)
		add("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1", reason)
		add("I_MPI_THREAD_YIELD", "2", reason)
	}
	// MVAPICH2 breaks under HWLOC_XMLFILE, so unasked it goes only to libraries that have no other way.
	noOtherWay := c.Library == MPICH40 || c.Library == IntelMPI
	if c.TopologyFile != "" && (c.Sharing == job.ShareEnv || c.Sharing == job.ShareAuto && noOtherWay) {
		add("HWLOC_XMLFILE", c.TopologyFile, "ranks read the topology instead of discovering it")
		add("HWLOC_THISSYSTEM", "1", "hardware splits fail in silence without it")
	}
	return slices.Concat(settings, pythonSettings(c.PythonFolder, c.Job, env), c.Others)
}

// OwnTopology reports whether the user has told hwloc which topology to use.
func OwnTopology(env job.Env) bool {
	return env.Has("HWLOC_XMLFILE") || env.Has("HWLOC_SYNTHETIC") || env.Has("HWLOC_FSROOT")
}

// JobVariables returns what mpirun exports for a whole program. Open MPI 4 fills MPI_INFO_ENV from them.
func JobVariables(apps []job.App, app, universe int, dir string) job.Env {
	sizes, firsts := AppLists(apps)
	return job.Env{
		"OMPI_UNIVERSE_SIZE=" + strconv.Itoa(universe),
		"OMPI_NUM_APP_CTX=" + strconv.Itoa(len(apps)),
		"OMPI_APP_CTX_NUM_PROCS=" + sizes,
		"OMPI_FIRST_RANKS=" + firsts,
		"OMPI_COMMAND=" + filepath.Base(apps[app].Argv[0]),
		"OMPI_MCA_initial_wdir=" + dir,
	}
}

// The PMIx keys under which Open MPI looks for AppLists.
const (
	AppSizesKey   = "OMPI_APP_SIZES"
	FirstRanksKey = "OMPI_FIRST_RANKS"
)

// AppLists gives the programs' sizes and first ranks in Open MPI's form, separated by spaces.
func AppLists(apps []job.App) (sizes, firsts string) {
	var counts, starts []string
	next := 0
	for _, app := range apps {
		counts, starts = append(counts, strconv.Itoa(app.Count)), append(starts, strconv.Itoa(next))
		next += app.Count
	}
	return strings.Join(counts, " "), strings.Join(starts, " ")
}

// Identity is a rank's place in its job.
type Identity struct{ Rank, Size, LocalRank, LocalSize int }

// Variables gives the identity under tutti's names and those that other launchers' users read.
func (i Identity) Variables() job.Env {
	rank, size := strconv.Itoa(i.Rank), strconv.Itoa(i.Size)
	localRank, localSize := strconv.Itoa(i.LocalRank), strconv.Itoa(i.LocalSize)
	return job.Env{
		"TUTTI_RANK=" + rank, "TUTTI_SIZE=" + size, "TUTTI_LOCAL_RANK=" + localRank, "TUTTI_LOCAL_SIZE=" + localSize,
		"PMI_RANK=" + rank, "PMI_SIZE=" + size, "MPI_LOCALRANKID=" + localRank, "MPI_LOCALNRANKS=" + localSize,
		"OMPI_COMM_WORLD_RANK=" + rank, "OMPI_COMM_WORLD_SIZE=" + size, "OMPI_COMM_WORLD_LOCAL_RANK=" + localRank,
		"OMPI_COMM_WORLD_LOCAL_SIZE=" + localSize, "OMPI_COMM_WORLD_NODE_RANK=" + localRank,
	}
}

// OfOpenMPI tells which of those are Open MPI's. Some builds for MPICH take them for a sign of the wrong launcher.
var OfOpenMPI = job.Names("OMPI_COMM_WORLD_*")

// PALSVariables gives the identity under the names that wrappers for PALS read. Those that would send a library
// to PALS's own daemon are left out.
func (i Identity) PALSVariables() job.Env {
	localRank, localSize := strconv.Itoa(i.LocalRank), strconv.Itoa(i.LocalSize)
	return job.Env{
		"PALS_RANKID=" + strconv.Itoa(i.Rank), "PALS_LOCAL_RANKID=" + localRank, "PALS_LOCAL_SIZE=" + localSize,
		"PMI_LOCAL_RANK=" + localRank, "PMI_LOCAL_SIZE=" + localSize,
	}
}

// IsIdentity tells the variables by which some launcher identifies a rank or lets it call home.
// Inherited by a nested launch, they would make its ranks join the outer job or misread who they are.
var IsIdentity = job.Names(
	"TUTTI_RANK", "TUTTI_SIZE", "TUTTI_LOCAL_RANK", "TUTTI_LOCAL_SIZE", "TUTTI_STEP", leasing.PoolVariable,
	"PMI_FD", "PMI_PORT", "PMI_ID", "PMI_RANK", "PMI_SIZE", "PMI_SPAWNED", "PMI_JOBID", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE",
	"MPI_LOCALRANKID", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_*", "PALS_RANKID", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE",
	"PMI_CONTROL_PORT", "PMI_CONTROL_FD", "PMI_SHARED_SECRET", "PMI_UNIVERSE_SIZE", hydraKey, "FLUX_PMI_LIBRARY_PATH",
	"PMIX_NAMESPACE", "PMIX_RANK", "PMIX_ID", "PMIX_SERVER_*", "PMIX_SYSTEM_TMPDIR", "PMIX_SECURITY_MODE", "PMIX_PTL_MODULE",
	"PMIX_BFROP_BUFFER_TYPE", "PMIX_GDS_MODULE", "PMIX_DSTORE_*", "PMIX_HOSTNAME", "PMIX_VERSION",
	"OMPI_COMM_WORLD_*", "OMPI_UNIVERSE_SIZE", "OMPI_PARENT_PORT", "OMPI_NUM_APP_CTX", "OMPI_APP_CTX_NUM_PROCS",
	"OMPI_FIRST_RANKS", "OMPI_COMMAND", "OMPI_ARGV", "OMPI_FILE_LOCATION", "OMPI_MCA_initial_wdir",
	"OMPI_MCA_ess", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_ess_base_vpid", "OMPI_MCA_ess_base_num_procs",
	"OMPI_MCA_orte_ess_*", "OMPI_MCA_orte_launch", "OMPI_MCA_orte_app_num",
	"OMPI_MCA_orte_hnp_uri", "OMPI_MCA_orte_local_daemon_uri", "OMPI_MCA_orte_num_nodes",
	"OMPI_MCA_orte_top_session_dir", "OMPI_MCA_orte_jobfam_session_dir", "ORTE_SCHIZO_DETECTION",
)

// ForOtherLaunchers tells the variables that send a library to another launcher's services. Sites set Intel's for
// srun, and its own launcher ignores them. Ranks get these only if a flag names them.
var ForOtherLaunchers = job.Names("I_MPI_PMI_LIBRARY", "I_MPI_PMI", "PALS_*")
