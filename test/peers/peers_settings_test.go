package peers

import (
	"fmt"
	"strings"
)

// settingCase tries one setting under each of its names, in each way that a launcher takes it.
type settingCase struct {
	peers peer
	// names are those of flags, with their dashes, of variables, in capitals, and of Open MPI's parameters.
	names, value string
	// line has an @ in the place of the launcher and the setting.
	line   string
	effect effect
}

// effect is what the real launcher must show of a setting, against the same line without it.
type effect uint8

const (
	// unseenEffect is for a setting that changes nothing that is compared, such as the launcher's own ports.
	unseenEffect effect = iota + 1
	// seenEffect means that it acts otherwise, so that the case proves something.
	seenEffect
	// noEffect means that it does nothing of what the setting asks, where tutti does.
	noEffect
)

func shows(peers peer, names, value, line string) settingCase {
	return settingCase{peers, names, value, line, seenEffect}
}

func takes(peers peer, names, value, line string) settingCase {
	return settingCase{peers, names, value, line, unseenEffect}
}

func passesOver(peers peer, names, value, line string) settingCase {
	return settingCase{peers, names, value, line, noEffect}
}

// peerCase is a script. One that tries a setting has an effect, and the script without that setting.
type peerCase struct {
	script, without string
	effect          effect
}

func (c settingCase) casesFor(p peer) (cases []peerCase) {
	if c.peers&p == 0 {
		return nil
	}
	without := strings.ReplaceAll(c.line, "@", "$L")

	for name := range strings.FieldsSeq(c.names) {
		for _, form := range formsOf(p, name, c.value) {
			before, launch, _ := strings.Cut(form, "\t")
			cases = append(cases, peerCase{before + strings.ReplaceAll(c.line, "@", launch), without, c.effect})
		}
	}
	return cases
}

// notFromFiles are the parameters that Open MPI 4 takes from a file too late, or for only some of its daemons.
const notFromFiles = `param_files|file_prefix|cpus_per|routed_radix`

// formsOf gives each way to call the launcher with a setting, after what prepares for it and a tab.
func formsOf(p peer, name, value string) []string {
	quoted := `"` + value + `"`
	switch {
	case name[0] == '-':
		return []string{"\t" + strings.TrimSpace("$L "+name+" "+value)}
	case name == strings.ToUpper(name):
		return []string{"\tenv " + name + "=" + quoted + " $L"}
	}

	flag, prefix, folder := "--mca", "OMPI_MCA_", ".openmpi"
	if p == ompi5 && !strings.HasPrefix(name, "mca_") {
		flag, prefix, folder = "--prtemca", "PRTE_MCA_", ".prte"
		name = strings.NewReplacer("orte_", "prte_", "plm_rsh_", "plm_ssh_").Replace(name)
	}
	forms := []string{
		fmt.Sprintf("\t$L %s %s %s", flag, name, quoted),
		fmt.Sprintf("\tenv %s%s=%s $L", prefix, name, quoted),
	}
	if matches(notFromFiles, name) {
		return forms
	}
	const filed = "mkdir -p ~/%s; echo %s = %s >~/%[1]s/mca-params.conf; \t$L"
	return append(forms, fmt.Sprintf(filed, folder, name, quoted))
}

// These are the lines that many settings share.
const (
	oneHere    = "@ -n 1 $APP"
	twoHere    = "@ -n 2 $APP"
	oneThere   = "@ -n 1 -host n1 $APP"
	twoThere   = "@ -n 2 -host n1,n2 $APP"
	allSlots   = "@ -hostfile slots $APP"
	threeSlots = "@ -n 3 -hostfile slots $APP"
	inSlurmJob = "salloc -Q -w n1,n2 --ntasks-per-node=2 @ -n 2 $APP"
	// In these two, rank 0 ends once rank 1 has started.
	outlivesOne   = `mkfifo up; @ -n 2 $APP 'if [ $rank = 0 ]; then cat up; exit 3; fi; : >up; sleep 5; : >survived'`
	outlivesAKill = `mkfifo up; @ -n 2 $APP 'trap "" USR1; if [ $rank = 0 ]; then cat up; kill -9 $$; fi; ` +
		`: >up; sleep 5; : >survived' >/dev/null`
	signalled = `mkfifo up; @ -n 1 $APP 'trap "echo got it; exit 0" XCPU; sleep 5 & : >up; wait' & ` +
		`cat up; kill -XCPU $!; wait $!`
	timeLimited  = "@ -n 1 $APP 'sleep 6; : >survived'"
	withUniverse = "@ -n 1 $APP '$BIN/mpitest.mpich5 attributes | grep -o universe.*'"
	speaking     = "./speaks @ -n 1 $APP"
)

var settingCases = []settingCase{
	// Hosts
	shows(ompi4, "mca_base_param_files mca_param_files", "./file", "echo orte_tag_output = 1 >file; "+oneHere),
	shows(hydra, "HYDRA_HOST_FILE", "uneven", "@ -n 4 $APP"),
	shows(intel, "I_MPI_HYDRA_HOST_FILE", "names", "@ -n 4 $APP"),
	shows(ompi, "orte_default_hostfile --default-hostfile", "slots", "@ $APP"),
	shows(ompi4, "orte_default_dash_host", "n2,n1", twoHere),
	passesOver(ompi5, "orte_default_dash_host", "n2,n1", twoHere),
	shows(intel, "I_MPI_HYDRA_HOSTS_GROUP -hosts-group", "n2,n1", "@ -n 3 $APP"),
	shows(ompi, "orte_set_default_slots", "1", "@ -hostfile names $APP"),
	shows(ompi4, "rmaps_base_no_schedule_local", "1", "@ -n 1 -host head,n1 $APP"),
	shows(ompi4, "rmaps", "seq", "@ -n 3 -hostfile repeats $APP"),
	shows(ompi, "ras", "^slurm", inSlurmJob),
	shows(hydra, "-rmk HYDRA_RMK", "user", inSlurmJob),
	takes(intel, "-rmk I_MPI_HYDRA_RMK", "user", inSlurmJob),
	shows(ompi, "orte_allocation_required", "1", oneHere),
	takes(intel, "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "0",
		"salloc -Q -w n1,n2 --ntasks-per-node=2 @ -ppn 1 -n 2 $APP"),
	takes(hydras, "HYDRA_USE_LOCALHOST", "1", oneHere),
	takes(ompi, "orte_keep_fqdn_hostnames", "1", twoThere),

	// Placement
	shows(intel, "HYDRA_PPN I_MPI_PERHOST", "1", "@ -n 3 -hosts n1,n2 $APP"),
	takes(hydra, "HYDRA_MAPPING", "socket", "@ -n 2 -bind-to core $APP"),
	shows(hydra, "HYDRA_BINDING", "core", oneHere),
	shows(hydra, "HYDRA_MEMBIND -membind", "interleave:0", "@ -n 1 -bind-to core $APP ./policy"),
	shows(ompi4, "rmaps_base_schedule_policy rmaps_base_mapping_policy", "node", threeSlots),
	shows(ompi5, "mapby map_by rmaps_default_mapping_policy", "node", threeSlots),
	shows(ompi4, "rmaps_base_ranking_policy", "node", allSlots),
	shows(ompi5, "rankby rank_by rmaps_default_ranking_policy", "node", allSlots),
	shows(ompi4, "hwloc_base_binding_policy", "none", twoHere),
	shows(ompi5, "bindto bind_to hwloc_default_binding_policy", "none", twoHere),
	takes(ompi4, "hwloc_base_use_hwthreads_as_cpus", "1", "@ $APP"),
	shows(ompi4, "rmaps_base_oversubscribe", "1", "@ -n 5 -hostfile slots $APP"),
	takes(ompi4, "rmaps_base_no_oversubscribe", "1", "@ -n 3 -host n1,n2 $APP"),
	shows(ompi4, "hwloc_base_cpu_list hwloc_base_cpu_set hwloc_base_slot_list", "1", oneHere),
	shows(ompi5, "hwloc_default_cpu_list", "1", oneHere),
	shows(ompi4, "hwloc_base_bind_to_core rmaps_base_bycore", "1", threeSlots),
	shows(ompi4, "hwloc_base_bind_to_socket", "1", twoHere),
	shows(ompi4, "rmaps_base_bynode", "1", threeSlots),
	takes(ompi4, "rmaps_base_byslot", "1", threeSlots),
	shows(ompi4, "rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", "2", "@ -n 2 -host n1,n2 $APP"),
	shows(ompi4, "rmaps_base_pernode rmaps_ppr_pernode rmaps_base_n_pernode rmaps_ppr_n_pernode", "1", allSlots),
	shows(ompi4, "rmaps_base_n_persocket rmaps_ppr_n_persocket", "1", allSlots),
	shows(ompi4, "--ppr rmaps_base_pattern rmaps_ppr_pattern", "1:node", allSlots),
	shows(ompi4, "orte_rankfile rmaps_rank_file_path", "ranks", threeSlots),
	takes(ompi4, "hwloc_base_mem_alloc_policy", "local_only", "@ -n 1 $APP ./policy"),
	takes(ompi5, "hwloc_default_mem_alloc_policy", "local_only", "@ -n 1 $APP ./policy"),
	shows(ompi4, "hwloc_base_report_bindings rmaps_base_display_map rmaps_base_display_devel_map "+
		"rmaps_base_display_diffable_map", "1", speaking),
	shows(ompi, "--display-devel-map --display-map --report-bindings", "", speaking),
	shows(ompi4, "--display-diffable-map", "", speaking),
	shows(hydra, "HYDRA_TOPO_DEBUG", "1", "./speaks @ -n 1 -bind-to core $APP"),
	shows(ompi5, "display --display", "map", speaking),
	shows(ompi4, "orte_do_not_launch", "1", "@ -n 1 $APP >/dev/null"),
	shows(ompi, "--do-not-launch", "", "@ -n 1 $APP >/dev/null"),
	shows(intel, "I_MPI_PIN", "0", twoHere),
	shows(intel, "I_MPI_PIN_DOMAIN", "core", oneHere),
	shows(intel, "I_MPI_PIN_DOMAIN", "socket", twoHere),
	shows(intel, "I_MPI_PIN_DOMAIN", "[0x2,0x1]", twoHere),
	shows(intel, "I_MPI_PIN_DOMAIN", "omp", "OMP_NUM_THREADS=1 "+oneHere),
	shows(intel, "I_MPI_PIN_PROCESSOR_LIST", "1", twoHere),
	shows(intel, "I_MPI_PIN_PROCESSOR_LIST", "1,0", "I_MPI_HYDRA_TOPOLIB=hwloc "+twoHere),
	passesOver(intel, "-binding", "pin=0", twoHere),
	shows(intel, "I_MPI_PIN_PROCESSOR_LIST", "allcores", "I_MPI_HYDRA_TOPOLIB=hwloc "+oneHere),
	shows(intel, "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST", "0", oneHere),
	takes(hydra, "HYDRA_TOPOLIB", "hwloc", "@ -n 2 -bind-to core $APP"),
	takes(intel, "I_MPI_HYDRA_TOPOLIB", "hwloc", twoHere),
	takes(ompi5, "--hetero-nodes", "", twoThere),
	takes(ompi5, "orte_hetero_nodes orte_uniform_nodes", "1", twoThere),

	// Starting
	takes(hydra, "HYDRA_BOOTSTRAP HYDRA_LAUNCHER -launcher -bootstrap", "ssh", inSlurmJob),
	takes(intel, "I_MPI_HYDRA_BOOTSTRAP -launcher -bootstrap", "ssh", inSlurmJob),
	takes(hydra, "HYDRA_LAUNCHER -launcher", "fork", twoHere),
	shows(hydra, "HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC -launcher-exec -bootstrap-exec", "./remote", oneThere),
	shows(intel, "I_MPI_HYDRA_BOOTSTRAP_EXEC -launcher-exec -bootstrap-exec", "./remote", oneThere),
	shows(hydra, "HYDRA_LAUNCHER_EXTRA_ARGS", "-oLogLevel=QUIET", "@ -launcher-exec ./remote -host n1 $APP"),
	passesOver(hydra, "HYDRA_LAUNCH_EXTRA_ARGS", "-oLogLevel=QUIET", "@ -launcher-exec ./remote -host n1 $APP"),
	shows(intel, "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS -bootstrap-exec-args", "-oLogLevel=QUIET",
		"@ -launcher-exec ./remote -n 1 -host n1 $APP"),
	shows(ompi4, "plm_rsh_agent orte_rsh_agent pls_rsh_agent", "$PWD/remote", oneThere),
	shows(ompi5, "plm_rsh_agent pls_ssh_agent orte_ssh_agent", "$PWD/remote", oneThere),
	shows(ompi, "plm_rsh_args", "-oLogLevel=QUIET", "@ --mca plm_rsh_agent $PWD/remote -host n1 $APP"),
	takes(ompi, "plm_rsh_no_tree_spawn", "1", twoThere),
	takes(ompi4, "routed_radix", "1", twoThere),
	takes(ompi5, "rml_base_radix", "1", twoThere),
	takes(intel, "I_MPI_HYDRA_BRANCH_COUNT", "1", twoThere),
	takes(hydra, "HYDRA_IFACE -iface", "eth0", twoThere),
	takes(intel, "I_MPI_HYDRA_IFACE -iface", "eth0", twoThere),
	takes(ompi4, "oob_tcp_if_include oob_tcp_include", "eth0", twoThere),
	takes(ompi5, "orte_if_include", "eth0", twoThere),
	takes(hydra, "MPIR_PARAM_PORTRANGE MPIR_PARAM_PORT_RANGE MPIR_PARAM_CH3_PORT_RANGE MPICH_PORTRANGE "+
		"MPICH_PORT_RANGE MPICH_CH3_PORT_RANGE MPIR_CVAR_PORTRANGE MPIR_CVAR_PORT_RANGE MPIR_CVAR_CH3_PORT_RANGE "+
		"MPIEXEC_PORTRANGE MPIEXEC_PORT_RANGE", "20000:20099", oneThere),
	takes(intel, "I_MPI_PORT_RANGE", "20000:20099", oneThere),
	takes(ompi4, "oob_tcp_static_ipv4_ports oob_tcp_dynamic_ipv4_ports", "20000-20099", oneThere),
	takes(ompi5, "orte_static_ipv4_ports orte_dynamic_ipv4_ports", "20000-20099", oneThere),
	shows(ompi, "orte_tmpdir_base", "$PWD/sub", `@ -n 1 $APP 'ls sub | grep -qvx own && echo used'; rm -rf sub/*/`),

	// The environment
	shows(ompi, "mca_base_env_list", "A=1;B=two words;OUTER", twoThere),
	shows(ompi4, "mca_base_env_list_delimiter", "+", "@ --mca mca_base_env_list A=1+B=2 -n 1 $APP"),
	shows(ompi4, "mca_base_envar_file_prefix", "tuning", oneThere),
	shows(ompi, "--tune", "tuning", oneThere),
	passesOver(ompi4, "-am", "./file", "echo orte_tag_output = 1 >file; "+oneHere),
	shows(hydra, "HYDRA_ENV", "none", oneThere),
	passesOver(intel, "I_MPI_HYDRA_ENV", "none", oneThere),
	takes(ompi, "--allow-run-as-root", "", oneHere),
	takes(ompi5, "--fwd-environment --no-app-prefix", "", oneThere),
	takes(ompi5, "orte_fwd_environment", "1", oneThere),
	shows(hydra, "-genvall -envall", "", "HYDRA_ENV=none "+oneThere),
	shows(hydra, "-envall", "", "@ -genvnone -n 1 -host n1 $APP"),
	takes(intel, "-genvall -envall", "", "@ -n 3 -hosts n1,n2 $APP"),

	// Output
	shows(ompi4, "orte_tag_output orte_timestamp_output iof_base_redirect_app_stderr_to_stdout", "1", twoHere),
	passesOver(ompi4, "orte_output_filename", "logs", twoHere),
	passesOver(ompi4, "--merge-stderr-to-stdout", "", twoHere),
	takes(ompi, "orte_execute_quiet", "1", oneHere),
	takes(ompi, "orte_base_help_aggregate", "0", twoHere),
	takes(ompi5, "--no-aggregate-help", "", twoHere),

	// The job
	shows(hydras, "MPIEXEC_TIMEOUT", "2", timeLimited),
	shows(ompi, "MPIEXEC_TIMEOUT --timeout", "2", timeLimited),
	shows(intel, "I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT", "2", timeLimited),
	shows(hydra, "-usize", "9", withUniverse),
	passesOver(hydra, "MPIEXEC_UNIVERSE_SIZE", "9", withUniverse),
	takes(ompi, "--get-stack-traces --report-state-on-timeout", "", "@ --timeout 600 -n 1 $APP"),
	shows(ompi5, "--runtime-options --rtos runtime_options rtos", "error-nonzero-status=false", outlivesOne),
	shows(ompi4, "orte_abort_on_non_zero_status", "0", outlivesOne),
	shows(ompi5, "state_base_error_non_zero_exit", "0", outlivesOne),
	passesOver(ompi5, "state_base_error_nonzero_exit", "0", outlivesOne),
	takes(hydras, "-enable-auto-cleanup", "", outlivesAKill),
	shows(hydra, "-disable-auto-cleanup", "", strings.Replace(outlivesAKill, "kill -9 $$", "./greet; exit 3", 1)),
	takes(intel, "-disable-auto-cleanup", "", outlivesAKill),
	takes(intel, "I_MPI_FAULT_CONTINUE", "1", outlivesAKill),
	takes(ompi, "--disable-recovery", "", outlivesOne),
	shows(ompi4, "--enable-recovery --continuous", "", outlivesOne),
	passesOver(ompi5, "--enable-recovery --continuous", "", outlivesOne),
	shows(ompi4, "orte_enable_recovery", "1", outlivesOne),
	passesOver(ompi5, "state_base_recoverable state_base_continuous", "1", outlivesOne),
	passesOver(ompi4, "orte_max_restarts --max-restarts", "1", "@ -n 1 $APP 'exit 3' >/dev/null; true"),
	passesOver(ompi5, "state_base_max_restarts", "1", "@ -n 1 $APP 'exit 3'"),
	takes(ompi, "ess_base_forward_signals", "SIGXCPU", signalled),
	takes(ompi4, "ess_hnp_forward_signals", "SIGXCPU", signalled),
	takes(ompi, "odls_base_sigkill_timeout", "2", oneHere),

	// Tools
	shows(intel, "I_MPI_GTOOL -gtool", "./tool:0", twoHere),
	shows(intel, "-gtoolfile", "tools", twoHere),
	shows(ompi5, "odls_base_exec_agent", "$PWD/tool", twoHere),
	shows(ompi4, "orte_fork_agent", "$PWD/tool", twoHere),
	passesOver(ompi5, "--debug", "", speaking),
	shows(hydra, "HYDRA_DEBUG", "1", speaking),
	shows(intel, "I_MPI_HYDRA_DEBUG", "1", speaking),
	shows(ompi4, "orte_debug", "1", speaking),

	// What a launcher sets for its own use
	takes(ompi4, "orte_create_session_dirs", "1", oneHere),
	takes(ompi4, "hwloc_base_mem_bind_failure_action", "silent", oneHere),
	takes(hydra, "HYDRA_USER_PROVIDED_BINDING", "1", oneHere),
	takes(intel, "I_MPI_PIN_UNIT", "core", oneHere),
}

// untried has the names in obeyed or harmless rows that no launcher at hand takes, by where they come from.
var untried = map[string]string{
	"PALS": "PALS_HOSTFILE PALS_HOSTLIST PALS_NRANKS PALS_PPN PALS_DEPTH PALS_CPU_BIND PALS_MEM_BIND PALS_ENVALL " +
		"PALS_EXCLUSIVE PALS_ENVLIST PALS_WDIR PALS_PATH PALS_LABEL PALS_LINE_BUFFER PALS_ABORT_ON_FAILURE --no-label " +
		"--no-line-buffer --abort-on-failure --no-transfer --no-vni --no-sstartup",
	"PRRTE's own launcher": "--set-env --exec-agent --uniform-nodes",
	"older Intel MPI":      "-norr",
}
