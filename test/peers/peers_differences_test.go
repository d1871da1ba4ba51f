package peers

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tutti/internal/job"
)

// mismatch is one aspect in which two runs differ. A variable's aspect is its name after a $.
type mismatch struct{ aspect, theirs, ours string }

const unsetValue = "(not set)"

// ofTheCase are the variables that cases set or withhold. Of the others, tutti may set more than its peer.
var ofTheCase = job.Names("A", "B", "OUTER")

// ofTheLauncher are the variables that only a launcher's own library reads, to find it or to learn what it did, and
// those of the shell and of ssh.
var ofTheLauncher = job.Names(
	"_", "SHLVL", "OLDPWD", "PATH", "LD_LIBRARY_PATH", "SSH_*", "MOTD_SHOWN", "SHELL", "USER", "LOGNAME", "MAIL",
	"PMIX_*", "PRTE_*", "ORTE_*", "OMPI_MCA_orte_*", "OMPI_MCA_ess*", "OMPI_MCA_pmix*",
	"DYLD_LIBRARY_PATH", "HFI_NO_BACKTRACE", "IPATH_NO_BACKTRACE", "OMPI_FILE_LOCATION", "OMPI_LIBDIR_LOC", "OMPI_ARGV",
	"OMPI_COMMAND", "OMPI_TOOL_NAME", "OMPI_VERSION", "OMPI_WORLD_*", "OPAL_USER_PARAMS_GIVEN", "OMPI_MCA_PREFIXES",
	"OMPI_MCA_cpu_type", "OMPI_MCA_num_procs", "OMPI_MCA_mpi_oversubscribe", "OMPI_MCA_shmem_*", "OMPI_MCA_plm*",
	"OMPI_MCA_routed", "OMPI_MCA_rmaps*", "OMPI_MCA_hwloc_*", "OMPI_MCA_mca_base_*", "OMPI_MCA_num_restarts",
	"PMI_FD", "PMI_PORT", "PMI_HOSTNAME", "HYDRA_*", "HYDI_*", "I_MPI_HYDRA_*", "I_MPI_INFO_*", "I_MPI_PIN_*",
	"I_MPI_BIND_WIN_ALLOCATE", "I_MPI_INTERNAL_MEM_POLICY", "I_MPI_RETURN_*",
	"SLURM_*", "SRUN_*", // the comparison with srun has these
)

func mismatches(theirs, ours observation) (found []mismatch) {
	check := func(aspect, theirs, ours string) {
		if theirs != ours {
			found = append(found, mismatch{aspect, theirs, ours})
		}
	}
	each := func(aspect string, of func(rankRecord) string) {
		check(aspect, theirs.describe(of), ours.describe(of))
	}

	check("status", fmt.Sprint(theirs.status), fmt.Sprint(ours.status))
	check("files", fmt.Sprint(theirs.files), fmt.Sprint(ours.files))
	check("stdout", theirs.stdout, ours.stdout)
	check("stderr", theirs.stderr, ours.stderr)
	each("hosts", func(r rankRecord) string { return r.rank + "@" + r.host })
	if len(theirs.ranks) != len(ours.ranks) {
		return found
	}

	each("cpus", func(r rankRecord) string { return r.cpus })
	each("directory", func(r rankRecord) string { return r.dir })
	for i, their := range theirs.ranks {
		our := ours.ranks[i]
		names := slices.AppendSeq(slices.Collect(maps.Keys(their.env)), maps.Keys(our.env))
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			_, expected := their.env[name]
			isKnown := slices.ContainsFunc(found, func(m mismatch) bool { return m.aspect == "$"+name })
			if !isKnown && (ofTheCase(name) || expected && !ofTheLauncher(name)) {
				check("$"+name, their.value(name), our.value(name))
			}
		}
	}
	return found
}

func (o observation) describe(of func(rankRecord) string) string {
	var words []string
	for _, r := range o.ranks {
		words = append(words, of(r))
	}
	return strings.Join(words, " ")
}

func (r rankRecord) value(name string) string {
	if value, set := r.env[name]; set {
		return value
	}
	return unsetValue
}

// hung is for another launcher's run, whose status 124 is that of the case's own limit.
// On a busy machine, Open MPI 5's sometimes never exits.
func (o observation) hung() bool { return o.status == 124 }

// refusedToStart tells a launcher's own failure from that of a rank.
// On some lines a daemon of Open MPI 4's gives up after another has started ranks.
// Open MPI 5's exits with 0 when it cannot read its own message to start them.
func (o observation) refusedToStart() bool {
	if len(o.ranks) == 0 && strings.Contains(o.complaints, "PMIX_ERR_UNPACK") {
		return true
	}
	return o.status != 0 && (len(o.ranks) == 0 || strings.Contains(o.complaints, "ORTE has lost communication"))
}
