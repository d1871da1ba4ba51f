package cli

import (
	"slices"
)

// foreignTable holds every flag, parameter and variable of other launchers that is not a spelling of one of tutti's
// own options. It follows Open MPI 4.1 and 5.0, MPICH 5.0's Hydra, Intel MPI 2021.17, and Cray's public client for
// PALS.
func foreignTable() []foreign {
	// These come first, since every other variable overrides a file.
	files := []foreign{{parameters: "mca_base_param_files mca_param_files", fate: obeyed("", readParameterFiles)}}
	return slices.Concat(
		files, foreignHosts(), foreignPlacement(), foreignPinning(), foreignStart(), foreignEnvironment(),
		foreignOutput(), foreignJob(), foreignTools(), foreignRest(),
	)
}

// PALS gives its ranks some of the variables that it also reads.
const underPALS = "PALS_RANKID"

func foreignHosts() []foreign {
	const inOrder = "list the hosts in the order of the ranks, and use --map-by seq"
	const (
		mappers    = "round_robin|ppr|rank_file|seq|mindist|resilient|lsf"
		schedulers = "slurm|tm|pbs|lsf|gridengine|sge|flux|alps|ll|loadleveler|cobalt|pjm|simulator|testrm|user"
	)
	listOf := func(names string) string { return `\^?(` + names + `)(,(` + names + `))*` }
	return []foreign{
		{variables: "HYDRA_HOST_FILE", fate: obeyed("the default hosts", defaultHostFile(hydraFile))},
		{variables: "I_MPI_HYDRA_HOST_FILE", fate: obeyed("the default hosts", defaultHostFile(intelFile))},
		{variables: "PALS_HOSTFILE", unless: underPALS, fate: as("default-hostfile")},
		{parameters: "orte_default_hostfile", fate: as("default-hostfile").but("none")},
		{variables: "PALS_HOSTLIST", unless: underPALS, fate: as("hosts")},
		{
			variables: "I_MPI_HYDRA_HOSTS_GROUP", parameters: "orte_default_dash_host",
			fate: obeyed("the default hosts", defaultHostList).but("none"),
		},
		{
			parameters: "orte_set_default_slots",
			fate:       obeyed("the slots of a bare line", setDefaultSlots).but("cores"),
		},
		{parameters: "rmaps_base_no_schedule_local", fate: as("nolocal")},
		{
			parameters: "rmaps",
			fate:       obeyed("seq is --map-by seq", chooseMapper).taking(listOf(mappers)),
		},
		{flags: "-rankmap/H -order-nodes/H", value: "VALUE", fate: refused(inOrder)},
		{
			flags: "--max-vm-size/O", value: "N", parameters: "orte_max_vm_size",
			fate: refused("name the hosts with -host").but("-1"),
		},
		{
			flags: "--add-host/O --add-hostfile/O", value: "HOSTS",
			fate: refused("name all hosts with -host or -hostfile"),
		},
		{
			flags: "-rmk/HI", value: "NAME", variables: "HYDRA_RMK I_MPI_HYDRA_RMK", parameters: "ras",
			fate: obeyed("a list without the job's scheduler leaves the allocation out", chooseSchedulers).
				but("slurm pbs lsf sge").taking(listOf(schedulers)),
		},
		{variables: "PALS_EXCLUSIVE", unless: underPALS, fate: as("exclusive")},
		{parameters: "orte_allocation_required", fate: asSwitch("no launch outside an allocation", requireAllocation)},
		{
			parameters: "ras_slurm_use_entire_allocation ras_tm_smp ras_pbs_smp",
			fate: refused("give the slots with -host or -ppn").
				but("false").taking(validSwitch).when(usesAllocation),
		},
		{
			parameters: "orte_set_default_slots_override ras_slurm_enable_dyn_alloc",
			fate:       refused("give the hosts and their slots with -host").but("false"),
		},
		{
			parameters: "ras_simulator_num_nodes ras_testrm_hostfile",
			fate:       refused("plan for other machines with --dry-run, --topology and -host"),
		},
		{parameters: "ras_base_multiplier", fate: refused("ask for more ranks with --oversubscribe").but("1")},
		{
			parameters: "orte_soft_locations ras_base_launch_orted_on_hn",
			fate:       ignored("").but("false").taking(validSwitch),
		},
		{
			variables:  "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT HYDRA_USE_LOCALHOST",
			parameters: "orte_keep_fqdn_hostnames", fate: harmless.taking(validSwitch),
		},
	}
}

func foreignPlacement() []foreign {
	return []foreign{
		{variables: "PALS_NRANKS", unless: underPALS, fate: as("np")},
		{variables: "PALS_PPN", unless: underPALS, fate: as("ppn").but("0")},
		{variables: "PALS_DEPTH", unless: underPALS, fate: as("depth")},
		{variables: "PALS_CPU_BIND", unless: underPALS, fate: as("cpu-bind")},
		{variables: "PALS_MEM_BIND", unless: underPALS, fate: as("mem-bind")},
		{variables: "HYDRA_PPN", fate: as("ppn")},
		{variables: "I_MPI_PERHOST", fate: as("ppn")},
		{variables: "HYDRA_MAPPING", parameters: "mapby map_by rmaps_base_schedule_policy", fate: as("map-by")},
		{variables: "HYDRA_BINDING", parameters: "bindto bind_to", fate: as("bind-to")},
		{variables: "HYDRA_MEMBIND", fate: as("membind")},
		{parameters: "rankby rank_by", fate: as("rank-by")},
		{parameters: "rmaps_default_mapping_policy rmaps_base_mapping_policy", fate: as("map-by")},
		{parameters: "rmaps_default_ranking_policy rmaps_base_ranking_policy", fate: as("rank-by")},
		{parameters: "hwloc_base_binding_policy hwloc_default_binding_policy", fate: as("bind-to")},
		{parameters: "hwloc_base_use_hwthreads_as_cpus", fate: as("use-hwthread-cpus")},
		{parameters: "rmaps_base_oversubscribe", fate: as("oversubscribe")},
		{parameters: "rmaps_base_no_oversubscribe", fate: as("nooversubscribe")},
		{
			parameters: "hwloc_base_cpu_list hwloc_base_cpu_set hwloc_base_slot_list hwloc_default_cpu_list",
			fate:       as("cpu-list"),
		},
		{parameters: "hwloc_base_bind_to_core", fate: as("bind-to-core")},
		{parameters: "hwloc_base_bind_to_socket", fate: as("bind-to-socket")},
		{parameters: "rmaps_base_bycore", fate: as("bycore")},
		{parameters: "rmaps_base_bynode", fate: as("bynode")},
		{parameters: "rmaps_base_byslot", fate: as("byslot")},
		{parameters: "rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", fate: as("cpus-per-proc").but("0")},
		{parameters: "rmaps_base_pernode rmaps_ppr_pernode", fate: as("pernode")},
		{parameters: "rmaps_base_n_pernode rmaps_ppr_n_pernode", fate: as("npernode").but("0")},
		{parameters: "rmaps_base_n_persocket rmaps_ppr_n_persocket", fate: as("npersocket").but("0")},
		{
			flags: "--ppr/4", value: "N:OBJECT", parameters: "rmaps_base_pattern rmaps_ppr_pattern",
			fate: asWith("map-by", "ppr:%s"),
		},
		{parameters: "orte_rankfile rmaps_rank_file_path", fate: as("rankfile")},
		{
			parameters: "rmaps_rank_file_physical",
			fate: refused("write the rankfile with logical numbers").
				but("false").taking(validSwitch).when(hasRankfile),
		},
		{parameters: "rmaps_resilient_fault_grp_file", fate: refused("use a rankfile")},
		{
			parameters: "hwloc_base_mem_alloc_policy hwloc_default_mem_alloc_policy",
			fate:       like("membind", setMemoryPolicy),
		},
		{
			parameters: "rmaps_base_inherit rmaps_default_inherit",
			fate:       ignored("spawned jobs keep the mapping").but("true").taking(validSwitch),
		},
		{
			parameters: "hwloc_base_topo_file hwloc_base_use_topo_file hwloc_use_topo_file " +
				"rmaps_base_topology", fate: refused("use --topology"),
		},
		{
			parameters: "hwloc_base_report_bindings rmaps_base_display_map rmaps_base_display_devel_map " +
				"rmaps_base_display_diffable_map", flags: "--display-devel-map/O --display-diffable-map/4",
			variables: "HYDRA_TOPO_DEBUG", fate: as("report-bindings"),
		},
		{parameters: "display", fate: as("display")},
		{parameters: "orte_do_not_launch", fate: as("dry-run")},
	}
}

func foreignPinning() []foreign {
	gpus := refused("use --gpus-per-rank").when(leavesGPUsOpen)
	return []foreign{
		{variables: "I_MPI_PIN", fate: pinning(checkPin)},
		{variables: "I_MPI_PIN_DOMAIN", fate: pinning(checkDomain)},
		{variables: "I_MPI_PIN_PROCESSOR_LIST", fate: pinning((*placement).pinToProcessors)},
		{variables: "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST", fate: pinning((*placement).exclude)},
		{
			variables: "I_MPI_PIN_PROCS",
			fate:      ignored("use I_MPI_PIN_PROCESSOR_LIST").taking(numberList + "|" + processorSets),
		},
		{
			variables: "I_MPI_PIN_ORDER",
			fate:      ignored("use --map-by and --rank-by").but("bunch compact").taking(pinOrders),
		},
		{variables: "I_MPI_PIN_CELL", fate: ignored("use --use-hwthread-cpus").but("core").taking("unit")},
		{
			variables: "I_MPI_PIN_RESPECT_CPUSET",
			fate:      ignored("ranks never leave tutti's CPUs").but("true").taking(validSwitch),
		},
		{variables: "I_MPI_PIN_RESPECT_HCA", fate: ignored("use --nearest-nic").taking(validSwitch)},
		{variables: "I_MPI_PIN_MODE", fate: ignored("").taking("pm|mpd|lib")},
		{variables: "I_MPI_PIN_*", fate: ignored("use --map-by and --bind-to")},
		{variables: "I_MPI_BIND_NUMA", fate: ignored("use --membind").taking("localalloc|all|" + numberList)},
		{variables: "I_MPI_BIND_ORDER", fate: ignored("use --membind").taking("compact|scatter")},
		{
			variables: "I_MPI_HBW_POLICY I_MPI_HBM_POLICY",
			fate:      ignored("use --membind").taking(`(hb[wm]_(preferred|bind|interleave)|,)+`),
		},
		{variables: "I_MPI_OFFLOAD_PIN", fate: gpus.but("false").taking(validSwitch)},
		{
			variables: "I_MPI_OFFLOAD_CELL I_MPI_OFFLOAD_CELL_LIST I_MPI_OFFLOAD_DEVICES " +
				"I_MPI_OFFLOAD_DEVICE_LIST I_MPI_OFFLOAD_DOMAIN I_MPI_OFFLOAD_DOMAIN_SIZE",
			fate: gpus,
		},
		{flags: "-gpu-subdevs-per-proc/H", value: "N", fate: refused("use --gpus-per-rank")},
		{flags: "--cartofile/4 -cf/4", value: "FILE", fate: refused("use a rankfile")},
		{flags: "-topolib/H", value: "NAME", fate: ignored("").taking("hwloc|ipl2?")},
		{variables: "HYDRA_TOPOLIB I_MPI_HYDRA_TOPOLIB", fate: harmless},
		{
			flags: "--hetero-nodes/O --uniform-nodes/O", parameters: "orte_hetero_nodes orte_uniform_nodes",
			fate: harmless,
		},
	}
}

func foreignStart() []foreign {
	const inSlurm = "SLURM_JOB_ID" // where Slurm puts srun's options in these
	return []foreign{
		{
			variables: "HYDRA_BOOTSTRAP HYDRA_LAUNCHER I_MPI_HYDRA_BOOTSTRAP",
			fate:      like("launcher", setBootstrap).but("slurm pbs pbsdsh lsf sge"),
		},
		{
			variables: "HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC", unless: inSlurm,
			fate: as("ssh"),
		},
		{
			variables: "HYDRA_LAUNCH_EXTRA_ARGS HYDRA_LAUNCHER_EXTRA_ARGS " +
				"I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", unless: inSlurm, fate: as("ssh-args"),
		},
		{parameters: "plm", fate: ignored("").but("isolated")},
		{
			parameters: "plm_rsh_agent orte_rsh_agent pls_rsh_agent pls_ssh_agent orte_ssh_agent",
			fate:       like("ssh", setFirstAgent),
		},
		{parameters: "plm_rsh_args", fate: as("ssh-args")},
		{parameters: "plm_rsh_no_tree_spawn", fate: asSwitch("no tree of agents", setFlat)},
		{parameters: "plm_slurm_args", fate: ignored("").but("--external-launcher")},
		{
			parameters: "routed_radix rml_base_radix", variables: "I_MPI_HYDRA_BRANCH_COUNT",
			fate: as("fan-out").but("-1 0"),
		},
		{variables: "HYDRA_IFACE", fate: as("iface")},
		{
			variables:  "I_MPI_HYDRA_IFACE",
			parameters: "oob_tcp_if_include oob_tcp_include orte_if_include",
			fate:       like("iface", setInterface),
		},
		{
			parameters: "oob_tcp_if_exclude oob_tcp_exclude orte_if_exclude",
			fate:       ignored("name the interfaces to use with -iface"),
		},
		{
			variables: "MPIR_PARAM_PORTRANGE MPIR_PARAM_PORT_RANGE MPIR_PARAM_CH3_PORT_RANGE " +
				"MPICH_PORTRANGE MPICH_PORT_RANGE MPICH_CH3_PORT_RANGE MPIR_CVAR_PORTRANGE MPIR_CVAR_PORT_RANGE " +
				"MPIR_CVAR_CH3_PORT_RANGE MPIEXEC_PORTRANGE MPIEXEC_PORT_RANGE",
			parameters: "oob_tcp_static_ipv4_ports oob_tcp_dynamic_ipv4_ports orte_static_ipv4_ports " +
				"orte_dynamic_ipv4_ports", fate: like("port-range", setPorts).but("0:0"),
		},
		{variables: "I_MPI_PORT_RANGE", fate: like("port-range", setIntelPorts).but("0:0")},
		{
			variables: "I_MPI_JOB_STARTUP_TIMEOUT PALS_RPC_TIMEOUT", parameters: "orte_startup_timeout",
			fate: ignored("use --node-timeout"),
		},
		{
			flags: "--launch-agent/O", value: "COMMAND", parameters: "orte_launch_agent",
			fate: refused("put the wrapper before the program").when(wrapsTheDaemon),
		},
		{parameters: "orte_tmpdir_base", fate: as("tmpdir")},
		{parameters: "orte_local_tmpdir_base orte_remote_tmpdir_base", fate: ignored("use --tmpdir")},
	}
}

func foreignEnvironment() []foreign {
	return []foreign{
		{parameters: "mca_base_env_list_delimiter", fate: obeyed("what parts the items of that list", setDelimiter)},
		{parameters: "mca_base_envar_file_prefix", unless: "OMPI_COMM_WORLD_RANK", fate: like("tune", readTuningFiles)},
		{flags: "-genvall/HI", fate: asSwitch("pass on all of tutti's variables", allInheritAll)},
		{flags: "-envall/HI", fate: asSwitch("the same, for this program only", inheritAll)},
		{parameters: "mca_base_env_list", fate: like("x", exportList)},
		{variables: "HYDRA_ENV I_MPI_HYDRA_ENV", fate: obeyed("none is -genvnone", setInheritance).but("all")},
		{
			variables: "PALS_ENVALL", unless: underPALS,
			fate: asSwitch("0 is -genvnone", opposite("genvnone")).but("true"),
		},
		{variables: "PALS_ENVLIST", unless: underPALS, fate: as("genvlist")},
		{variables: "PALS_WDIR", unless: underPALS, fate: as("wdir")},
		{variables: "PALS_PATH", unless: underPALS, fate: as("path")},
		{flags: "--set-env/O", value: "NAME=VALUE", fate: as("x")},
		{
			flags: "--prepend-env/O --append-env/O --unset-env/O -genvexcl/I", value: "NAME",
			fate: refused("use -x, -genvlist or env"),
		},
		{
			flags: "--umask/P", value: "VALUE", variables: "PALS_UMASK", unless: underPALS,
			fate: refused("ranks get tutti's own umask, so set that"),
		},
		{
			flags: "--rlimits/P", value: "VALUE", variables: "PALS_RLIMITS", unless: underPALS,
			fate: ignored("ranks get all of tutti's own limits"),
		},
		{
			flags: "--preload-files/O", value: "FILES",
			fate: refused("put the files where all nodes see them, or use sbcast"),
		},
		{flags: "--set-cwd-to-session-dir/O", fate: refused("name a directory with -wdir")},
		{flags: "--index-argv-by-rank/4", fate: refused("read TUTTI_RANK in the program")},
		{
			flags: "--preload-binary/O --transfer/P", variables: "PALS_TRANSFER", unless: underPALS,
			fate: refused("put the program where all nodes see it, or use sbcast").but("false").when(mayUseOtherNodes),
		},
		{
			flags: "--app-prefix/O --pmix-prefix/O --app-pmix-prefix/O", value: "DIR",
			fate: ignored("use --prefix or --libpmix"),
		},
		{
			flags: "--allow-run-as-root/O -norr/I --no-transfer/P --no-vni/P " +
				"--fwd-environment/O --no-app-prefix/O --no-sstartup/P",
			parameters: "orte_fwd_environment", fate: harmless,
		},
	}
}

func foreignOutput() []foreign {
	return []foreign{
		{parameters: "orte_tag_output", fate: as("tag-output")},
		{parameters: "orte_timestamp_output", fate: as("timestamp-output")},
		{parameters: "orte_output_filename", fate: as("output-filename")},
		{parameters: "iof_base_redirect_app_stderr_to_stdout", fate: as("merge-stderr-to-stdout")},
		{parameters: "orte_execute_quiet", fate: as("quiet")},
		{variables: "PALS_LABEL", unless: underPALS, fate: as("label")},
		{variables: "PALS_LINE_BUFFER", unless: underPALS, fate: as("line-buffer")},
		{flags: "--no-label/P", fate: obeyed("as --label=false", opposite("label"))},
		{flags: "--no-line-buffer/P", fate: obeyed("as --line-buffer=false", opposite("line-buffer"))},
		{parameters: "orte_base_help_aggregate", fate: asSwitch("0 shows every banner", setFolding)},
		{flags: "--no-aggregate-help/O", fate: obeyed("show each rank's copy of a banner", negated(setFolding))},
		{
			flags: "--xml/O", parameters: "orte_xml_output",
			fate: refused("use --tag-output, or --report for JSON").but("false"),
		},
		{flags: "--xml-file/4", value: "FILE", parameters: "orte_xml_file", fate: refused("use --report for JSON")},
		{flags: "-output-from/H", value: "RANK", fate: refused("use -outfile-pattern, or filter the lines of -l")},
		{
			variables: "MPIEXEC_PREFIX_DEFAULT MPIEXEC_PREFIX_STDOUT MPIEXEC_PREFIX_STDERR",
			fate:      ignored("use -prepend-pattern"),
		},
		{
			flags: "--output-proctable/O", parameters: "orte_output_debugger_proctable",
			fate: ignored("use tutti status --json").but("false"),
		},
		{
			flags: "--procinfo-file/P", value: "FILE", variables: "PALS_PROCINFO_FILE", unless: underPALS,
			fate: refused("use --report, or tutti status --json"),
		},
		{
			flags: "-ordered-output/I -silent-abort/I -prot/I --display-comm/O --display-comm-finalize/O " +
				"--parsable/O --parseable/O", variables: "I_MPI_PRINT_PROT", fate: ignored("").but("false"),
		},
	}
}

// recovery is the fate of what asks another launcher to go on after a failure, in a way of its own.
func recovery() fate {
	return refused("use --max-restarts or --with-ft").but("false").taking(validSwitch).when(endsAtAFailure)
}

func foreignJob() []foreign {
	const oneLaunch = "start all programs in one launch, joined by ':', or in a tutti pool"
	otherSignal := refused("ranks get SIGTERM, and SIGKILL after --grace").but("9 15")
	return []foreign{
		{variables: "MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT", fate: as("timeout")},
		{variables: "MPIEXEC_UNIVERSE_SIZE", fate: as("usize")},
		{variables: "MPIEXEC_TIMEOUT_SIGNAL I_MPI_JOB_TIMEOUT_SIGNAL", fate: otherSignal.when(hasTimeLimit)},
		{variables: "I_MPI_JOB_ABORT_SIGNAL", fate: otherSignal},
		{flags: "--get-stack-traces/O --report-state-on-timeout/O", fate: harmless},
		{
			flags: "--runtime-options/O --rtos/O", value: "LIST", parameters: "runtime_options rtos",
			fate: obeyed("Open MPI 5's list, each item as the flag of its name", runtimeOptions),
		},
		{
			parameters: "orte_abort_on_non_zero_status state_base_error_nonzero_exit " +
				"state_base_error_non_zero_exit",
			fate: asSwitch("0 is --keep-going", opposite("keep-going")),
		},
		{
			flags:     "--abort-on-failure/P -enable-auto-cleanup/HI --disable-recovery/O",
			variables: "PALS_ABORT_ON_FAILURE", unless: underPALS,
			fate: asSwitch("as --keep-going=false", opposite("keep-going")),
		},
		{
			parameters: "orte_enable_recovery state_base_recoverable state_base_continuous",
			variables:  "I_MPI_FAULT_CONTINUE", fate: as("keep-going"),
		},
		{parameters: "orte_max_restarts state_base_max_restarts", fate: as("max-restarts")},
		{
			parameters: "state_base_autorestart state_base_notify_errors", variables: "I_MPI_FAULT_NODE_CONTINUE",
			fate: recovery(),
		},
		{
			parameters: "orte_allowed_exit_without_sync",
			fate:       refused("a rank must call MPI_Finalize; see --keep-going").but("false"),
		},
		{parameters: "ess_base_forward_signals ess_hnp_forward_signals", fate: as("forward-signals").but("all")},
		{parameters: "odls_base_sigkill_timeout", fate: as("grace")},
		{flags: "--spawn-timeout/O", value: "SECONDS", fate: ignored("use --timeout")},
		{
			flags: "--report-child-jobs-separately/O", parameters: "orte_report_child_jobs_separately",
			fate: refused("a child's failure fails the launch").but("false"),
		},
		{
			flags: "--ompi-server/O -nameserver/HI --hnp/4", value: "ADDRESS",
			variables: "I_MPI_HYDRA_NAMESERVER", parameters: "orte_server pmix_server_uri",
			fate: refused(oneLaunch),
		},
		{flags: "--dvm/O --system-server/O --daemonize/O --singleton/O --keepalive/O", fate: refused("use tutti pool")},
		{flags: "--pset/O", value: "NAME", fate: refused("tutti names no process sets")},
		{
			flags: "--include-tasks/P --exclude-tasks/P", value: "TASKS",
			variables: "PALS_INCLUDE_TASKS PALS_EXCLUDE_TASKS", unless: underPALS, fate: ignored(""),
		},
		{
			variables: "HYDRA_CONFIG_FILE I_MPI_JOB_CONFIG_FILE PALS_CONFIGFILE", unless: underPALS,
			fate: refused("use -configfile, or tutti's config.toml"),
		},
		{
			flags: "-soft -arch -file", value: "VALUE", variables: "PALS_SOFT", unless: underPALS,
			fate: refused("give the ranks and their hosts with -n and -host"),
		},
		{
			flags: "-initial-errhandler", value: "NAME",
			fate: refused("set the handler in the program").but("mpi_errors_are_fatal"),
		},
		{
			flags: "--report-uri/O --report-pid/O", value: "FILE",
			fate: refused("use tutti status --json, or the shell's $!"),
		},
	}
}

func foreignTools() []foreign {
	const (
		debugger = "use --stop-in-init and attach, or --wrap, as in: tutti --wrap 0 'gdb --args' -n 2 ./app"
		loaded   = "tutti loads no tool of Intel's; --wrap runs ranks under one, and -x LD_PRELOAD= loads a library"
	)
	return []foreign{
		{variables: "I_MPI_GTOOL", fate: as("gtool")},
		{flags: "-gtoolfile/I", value: "FILE", fate: obeyed("as -gtool for each line", readToolFile)},
		{
			flags: "--exec-agent/O", value: "COMMAND", parameters: "orte_fork_agent odls_base_exec_agent",
			fate: asWith("wrap", "all %s"),
		},
		{
			flags: "--debug/O", flagOnly: true, variables: "HYDRA_DEBUG I_MPI_HYDRA_DEBUG",
			parameters: "orte_debug", fate: as("verbose"),
		},
		{
			flags: "-gdb/I -gdb-args/I -tv --xterm/O --debugger/4 --stop-in-app/O", parameters: "orte_xterm",
			fate: refused(debugger),
		},
		{
			flags: "-aps/I -mps/I -trace/I -trace-imbalance/I -trace_imbalance/I -check/I -check_mpi/I " +
				"-check-mpi/I -ilp64/I", fate: refused(loaded),
		},
		{variables: "HYDRA_USE_DDD HYDRA_USE_STRACE HYDRA_USE_VALGRIND", fate: ignored("use --wrap").but("false")},
	}
}

// foreignRest is what concerns only another launcher's own daemons, and what it leaves in its ranks' environment.
func foreignRest() []foreign {
	return []foreign{
		{
			flags: "--debug-daemons/O --debug-daemons-file/O --debug-devel/4 --leave-session-attached/O " +
				"--display-allocation/O --display-devel-allocation/O --display-topo/O --noprefix/O " +
				"--show-progress/O --do-not-resolve/O --novm/4 --no-ready-msg/O --set-sid/O --use-regexp/4 " +
				"--fwd-mpirun-port/4 --enable-instant-on-support/4 -enable-x/H -disable-x/H -profile/H " +
				"-hybrid-hosts/H -enable-hostname-propagation/H -disable-hostname-propagation/HI " +
				"--single-node-vni/P --sstartup/P", fate: ignored(""),
		},
		{
			flags: "-memory-alloc-kinds -demux/H -localhost/HI --pmi/P --report-events/4 --personality/O " +
				"--gpu-support/O", value: "VALUE", fate: ignored(""),
		},
		{variables: "PALS_PMI PALS_SSTARTUP PALS_FANOUT", unless: underPALS, fate: ignored("")},
		{
			variables: "HYDRA_HOSTNAME_PROPAGATION HYDRA_DEMUX HYDRA_LAUNCHER_AUTOFORK HYDRA_LAUNCHER_SSH_* " +
				"HYDRA_PROXY_RETRY_COUNT HYDRA_BSTRAP_SSH_* HYDRA_BSTRAP_VALGRIND HYDRA_BSTRAP_XTERM " +
				"I_MPI_HYDRA_* I_MPI_JOB_* PRTE_MCA_*",
			parameters: "orte_* plm_* ras_* rmaps_* hwloc_base_* hwloc_default_* odls odls_* oob oob_* " +
				"rml rml_* routed routed_* errmgr errmgr_* grpcomm grpcomm_* iof iof_* filem filem_* regx " +
				"regx_* rtc rtc_* state state_* snapc snapc_* sstore sstore_*", fate: ignored(""),
		},
		{
			variables: "HYDRA_USER_PROVIDED_BINDING HYDRA_BSTRAP_* " +
				"I_MPI_HYDRA_UUID I_MPI_PIN_INFO I_MPI_PIN_MAPPING I_MPI_PIN_MAP I_MPI_PIN_MAP_SIZE " +
				"I_MPI_PIN_UNIT I_MPI_PIN_DOM I_MPI_JOB_CONTEXT",
			parameters: "ess ess_* schizo schizo_* mca_* orte_ess_* orte_app_num orte_bound_at_launch " +
				"orte_launch orte_num_nodes orte_num_restarts orte_hnp_uri orte_local_daemon_uri " +
				"orte_parent_uri orte_precondition_transports orte_cpu_type orte_cpu_model orte_top_session_dir " +
				"orte_jobfam_session_dir orte_create_session_dirs orte_tmpdir_set orte_silence_shared_fs " +
				"hwloc_base_mem_bind_failure_action", fate: harmless,
		},
	}
}
