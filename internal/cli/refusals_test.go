package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
)

// takesAnyText is for an unknown name, which no launcher reads, and for a list of what to show.
var takesAnyText = job.Names("I_MPI_PIN_NOVEL", "display", "OMPI_MCA_display", "PRTE_MCA_display")

func TestABadValueThatPicksHostsCountsOrPlacementIsRefused(t *testing.T) {
	const bad = "1x!"
	site := withFiles(t, "", "", "")
	rows := append(append(foreignHosts(), foreignPlacement()...), foreignPinning()...)

	for _, row := range rows {
		if row.fate.kind == isHarmless {
			continue
		}
		lines := spelt(row, bad)
		for name := range strings.FieldsSeq(strings.ReplaceAll(row.variables, "*", "NOVEL")) {
			if strings.HasPrefix(name, "I_MPI_") {
				lines["-genv "+name+" "+bad] = name
			}
		}
		for line, name := range lines {
			_, err := parseWithEnv(t, line+" app")
			if err == nil && !takesAnyText(name) {
				t.Errorf("%s was accepted, want a refusal", line)
			}
		}

		for key := range strings.FieldsSeq(row.parameters) {
			writeFile(t, ".openmpi/mca-params.conf", key+" = "+bad)
			_, err := parseWithEnv(t, site+"app")
			if err == nil && !takesAnyText(key) {
				t.Errorf("%s = %s in a file was accepted, want a refusal", key, bad)
			}
		}
	}
}

func TestWhatCouldChangeTheResultIsRefusedByName(t *testing.T) {
	amongFiles(t, map[string]string{"ranks": "rank 0=a slot=0"})
	const unsupported = ": tutti does not support this"
	refuses(t, map[string]string{
		"--mca orte_rankfile absent":                                "orte_rankfile: cannot read absent",
		"PALS_NRANKS=1x -n 2":                                       `PALS_NRANKS: "1x" is not a whole number`,
		"I_MPI_PERHOST=allsorts":                                    `"allsorts" is not a whole number`,
		"I_MPI_PIN_DOMAIN=shelf --bind-to core":                     `I_MPI_PIN_DOMAIN: unknown value "shelf"`,
		"I_MPI_PIN_PROCESSOR_LIST=all:grain=sand":                   `unknown value "all:grain=sand"`,
		"I_MPI_JOB_RESPECT_PROCESS_PLACEMENT=maybe":                 `unknown value "maybe"`,
		"I_MPI_PIN_PROCS=3-":                                        `unknown value "3-"`,
		"I_MPI_BIND_NUMA=,":                                         `unknown value ","`,
		"-binding shift=far":                                        `unknown value "shift=far"`,
		"--mca orte_set_default_slots hwthreads":                    "slots" + unsupported,
		"I_MPI_PIN_DOMAIN=omp:tight":                                `unknown value "tight"`,
		"one : -env I_MPI_PIN_PROCESSOR_LIST some":                  `I_MPI_PIN_PROCESSOR_LIST: unknown value "some"`,
		"-binding 'pin=1;domian=core'":                              `unknown value "domian=core"`,
		"-binding pin=maybe":                                        `unknown value "maybe"`,
		"OMPI_MCA_orte_max_vm_size=2":                               "orte_max_vm_size" + unsupported,
		"OMPI_MCA_orte_xml_output=1":                                "orte_xml_output" + unsupported,
		"OMPI_MCA_hwloc_base_topo_file=node.xml":                    "topo_file" + unsupported + "; use --topology",
		"'OMPI_MCA_orte_launch_agent=enter image orted'":            "orte_launch_agent" + unsupported,
		"--mca orte_allowed_exit_without_sync 1":                    "without_sync" + unsupported,
		"--mca rmaps mindist":                                       "rmaps" + unsupported,
		"--mca rmaps ^round_robin":                                  "rmaps" + unsupported,
		"--mca rmaps_rank_file_physical 1 -rf ranks":                "physical" + unsupported,
		"--runtime-options autorestart":                             "autorestart" + unsupported,
		"-pmi-port --pmi-fd":                                        "-pmi-port and --pmi-fd exclude each other",
		"--mca ras simulator":                                       "ras" + unsupported,
		"--gpu-bind list:0:1.0":                                     "is not a list of GPUs",
		"--gpu-bind tile":                                           "--gpus-per-rank",
		"SLURM_JOB_ID=1 OMPI_MCA_ras_slurm_use_entire_allocation=1": "entire_allocation" + unsupported,
		"I_MPI_OFFLOAD_CELL_LIST=0":                                 "CELL_LIST" + unsupported + "; use --gpus-per-rank",
		"MPIEXEC_TIMEOUT_SIGNAL=10 --timeout 5":                     "SIGNAL" + unsupported,
		"HYDRA_BINDING=gpu":                                         `HYDRA_BINDING: unknown value "gpu"`,
		"HYDRA_CONFIG_FILE=f":                                       "HYDRA_CONFIG_FILE" + unsupported,
		"PALS_UMASK=077":                                            "PALS_UMASK" + unsupported,
		"-soft 2,4 -n 5":                                            "-soft" + unsupported,
		"--preload-binary -H a":                                     "-preload-binary" + unsupported,
		"-s -H a":                                                   "-s" + unsupported,
	})
}

func TestWhatCannotChangeTheResultOnlyWarns(t *testing.T) {
	for _, line := range []string{
		"I_MPI_PIN_ORDER=scatter", "I_MPI_PIN_DOMAIN=omp:platform",
		"I_MPI_PIN_PROCESSOR_LIST=:grain=2,shift=socket", "-binding 'pin=1;cell=unit'",
		"one : -env I_MPI_PIN_DOMAIN core", "I_MPI_OFFLOAD_PIN=1 --gpus-per-rank 1",
		"--mca rmaps_rank_file_physical 1", "--mca rmaps ^mindist", "OMPI_MCA_orte_launch_agent=/opt/mpi/bin/orted",
		"MPIEXEC_TIMEOUT_SIGNAL=10", "--preload-binary", "I_MPI_HYDRA_BOOTSTRAP=pdsh",
		"OMPI_MCA_oob_tcp_static_ipv4_ports=5000,5002-5009", "I_MPI_PIN_ORDER=uniform", "I_MPI_PIN_PROCS=0,2-3",
	} {
		got := mustParse(t, line+" app").Warnings
		if len(got) != 1 || !strings.Contains(got[0], "has no effect") {
			t.Errorf("%s: got the warnings %q, want one that it has no effect", line, got)
		}
	}
}

func TestAnAllocationCanBeLeftOut(t *testing.T) {
	check(t, func(c job.Command) bool { return c.IgnoresAllocation }, map[string]bool{
		"SLURM_JOB_ID=1 --mca ras ^slurm":                    true,
		"PBS_NODEFILE=f -rmk user -H a":                      true,
		"SLURM_JOB_ID=1 --mca ras ^tm,lsf":                   false,
		"SLURM_JOB_ID=1 OMPI_MCA_ras=^slurm --mca ras slurm": false,
		"--mca ras ^slurm":                                   false,
	})
	check(t, func(c job.Command) int { return len(c.Hosts) }, map[string]int{
		"SLURM_JOB_ID=1 --mca orte_default_dash_host a,b":                  0,
		"SLURM_JOB_ID=1 --mca orte_default_dash_host a,b --mca ras ^slurm": 2,
	})
}

func TestAnAllocationCanBeRequired(t *testing.T) {
	site := withFiles(t, "", "", "orte_allocation_required = 1")
	const want = "allocation_required asks for an allocation, and there is none"
	refuses(t, map[string]string{
		site:                                  "mca-params.conf:1: orte_" + want,
		site + "-H a":                         want,
		"--mca orte_allocation_required true": want,
		"PRTE_MCA_prte_allocation_required=1": want,
	})
	for _, rest := range []string{
		"SLURM_JOB_ID=1", "PBS_NODEFILE=f", "OMPI_MCA_orte_allocation_required=0", "--dry-run --topology pu:1",
	} {
		if got := mustParse(t, site+rest+" app").Warnings; got != nil {
			t.Errorf("%s: got the warnings %q, want none", rest, got)
		}
	}
}

func TestOnlyAParametersLastValueCounts(t *testing.T) {
	site := withFiles(t, "", "", "rmaps_base_mapping_policy = dist\norte_default_hostfile = absent")
	refuses(t, map[string]string{site: "mca-params.conf:1: rmaps_base_mapping_policy: tutti does not support dist"})

	const noHosts = "OMPI_MCA_orte_default_hostfile=none "
	check(t, given, map[string]string{
		site + noHosts + "OMPI_MCA_rmaps_base_mapping_policy=node": "map-by=node from OMPI_MCA_rmaps_base_mapping_policy",
		site + noHosts + "--mca rmaps_base_mapping_policy node":    "map-by=node from command line",
		"OMPI_MCA_rmaps_base_cpus_per_proc=4 --mca rmaps_base_cpus_per_proc 0": "mca=rmaps_base_cpus_per_proc 0 " +
			"from command line",
	})
}

func TestFilesThatAParameterNamesAreObeyed(t *testing.T) {
	amongFiles(t, map[string]string{
		"first": "rmaps_base_mapping_policy = node\nmca_base_param_files = first", "bad": "orte_rankfile = absent",
		"second": "rmaps_base_mapping_policy = core\nbtl = self",
	})
	const named = "OMPI_MCA_mca_base_param_files=absent,first,second "
	check(t, func(c job.Command) job.MapKind { return c.Spec.Policy.Map.Kind }, map[string]job.MapKind{
		named: job.ByNode, named + "OMPI_MCA_rmaps_base_mapping_policy=slot": job.BySlot,
	})
	refuses(t, map[string]string{"--mca mca_param_files bad": "bad: orte_rankfile: cannot read absent"})
}

func TestIntelsVariablesAreAlsoTakenFromGenv(t *testing.T) {
	check(t, func(c job.Command) string { return fmt.Sprint(c.Spec.Policy.PerNode, c.Timeout) }, map[string]string{
		"-genv I_MPI_PERHOST 2 -genv I_MPI_JOB_TIMEOUT=3": "2 3s",
		"I_MPI_PERHOST=4 -genv I_MPI_PERHOST 2":           "2 0s",
		"-ppn 4 -genv I_MPI_PERHOST 2":                    "4 0s",
		"TUTTI_PPN=4 I_MPI_PERHOST=2 -x I_MPI_PERHOST":    "4 0s",
	})
}

func TestOpenMPIsTimeBeforeSIGKILLIsTheGracePeriod(t *testing.T) {
	check(t, func(c job.Command) time.Duration { return c.Grace }, map[string]time.Duration{
		"--mca odls_base_sigkill_timeout 60": time.Minute,
	})
}

func TestARefusedVariableStopsNeitherHelpNorTheReport(t *testing.T) {
	mustParse(t, "PALS_NRANKS=1x TUTTI_GRACE=soon --version")
	for _, line := range []string{
		"PALS_NRANKS=1x --report r app", "PALS_NRANKS=1x TUTTI_REPORT=r app", "-n x --report r app",
	} {
		command, err := parseWithEnv(t, line)
		if err == nil || command.Report != "r" {
			t.Errorf("%s: got the report %q and %v, want r and a refusal", line, command.Report, err)
		}
	}
}
