package cli

// topic is a part of the help, and a section of the manual page. It has the flags of the group of its name.
type topic struct {
	// names begins with its own, which other launchers' names for it follow.
	names, title, usage string
	// about is paragraphs, with a blank line between them.
	about           string
	terms, examples []entry
}

// entry is a term and its meaning, or a command and what it does.
type entry struct{ head, text string }

func launchTopics() []topic {
	return []topic{
		{
			names: "programs general launch", title: "Programs",
			about: "Everything after a program's name reaches it unchanged, up to a lone ':', which starts " +
				"another program in the same MPI_COMM_WORLD.",
			examples: []entry{{"tutti -n 1 ./master : -n 15 ./worker", "two programs in one job"}},
		},
		{names: "variables", title: "Variables",
			about: "Ranks get all of tutti's environment. These flags add to it, or limit it."},
		{
			names: "hosts", title: "Hosts",
			about: "In an allocation of Slurm, PBS, LSF, Grid Engine or Flux, tutti finds the hosts by itself. " +
				"Elsewhere it logs in with ssh, and needs no installation on the other hosts.\n\n" +
				"A host file has one host to a line, as NAME, NAME:N or NAME slots=N, where N is the number of " +
				"ranks that it takes. A name may have user@ before it, and a range such as n[01-16]. " +
				"max_slots=N, user=NAME and port=N may follow. # starts a comment.",
			examples: []entry{{"tutti -host n1:4,n2:4 ./app", "four ranks on each of two hosts"}},
		},
		{
			names: "placement mapping binding ranking", title: "Placement",
			about: "Unless a flag says otherwise, each rank is bound to an equal share of its node's cores, " +
				"which holds OMP_NUM_THREADS threads if there is room. --map-by, --rank-by and --bind-to mean " +
				"what they do in Open MPI 5.",
			examples: []entry{{"tutti --dry-run --map-by ppr:2:package:PE=4 ./app",
				"draw two ranks of four cores on each package"}},
		},
		{
			names: "output input", title: "Input and output",
			about: "stdout carries only the ranks' bytes, in whole lines. Rank 0 reads stdin.",
		},
		{names: "job", title: "The job", about: "A time is seconds, a number with a unit such as 20m, or h:m:s."},
		{
			names: "debugging debug", title: "Crashes and hangs", about: "Compile with -g to see files and lines.",
			examples: []entry{{"tutti --wrap 0 'gdb --args' -n 2 ./app", "type at gdb for rank 0"}},
		},
		{names: "slingshot", title: "Slingshot", about: "Inside Slurm, ranks get their VNI and services with no flag."},
		{
			names: "settings config", title: "Settings",
			about: "A long flag can also be a variable or a key of a file: --grace 30 is TUTTI_GRACE=30, and " +
				"grace = 30 in config.toml. A switch is turned off with =false. The site's file comes first, " +
				"then yours, then the variables and the command line, and the later wins. --dry-run lists " +
				"each setting with its origin.\n\n" +
				"tutti help files lists the files.",
		},
		{
			names: "migrating compatibility", title: "Other launchers' flags",
			about: "The flags, parameters and variables of Open MPI 4 and 5, Hydra, Intel MPI and PALS are " +
				"obeyed, or refused by name. One that cannot change the result earns only a warning. Most flags " +
				"are spellings of tutti's own. These are the rest.",
		},
	}
}

func commandTopics() []topic {
	return []topic{
		{
			names: "status", title: "tutti status", usage: statusUsage,
			about: "Shows where the ranks are, for your jobs that have their launcher or some ranks on this " +
				"machine. JOBID is a Slurm job, which may run anywhere, or the pid of a tutti.",
			terms: []entry{
				{"--stacks", "add the ranks' stacks, with files and lines"},
				{"--json", "print each rank's host, pid and state, for a script"},
			},
		},
		{
			names: "doctor", title: "tutti doctor", usage: doctorUsage,
			about: "Checks this machine, the hosts named or the allocation, and tries the program's MPI library " +
				"or the one on PATH. The status is 1 if a check fails.",
			terms: []entry{{"--json", "print the findings for a script"}},
		},
		{
			names: "pool", title: "tutti pool", usage: poolUsage,
			about: "Runs a command, or your shell, and queues each tutti, mpirun and mpiexec inside it on the " +
				"cores of the allocation, the hosts named or this machine.",
			examples: []entry{{"tutti pool make -j 64 test", "run a suite's jobs side by side"}},
		},
	}
}

func referenceTopics() []topic {
	return []topic{
		{
			names: "slurm", title: "Slurm",
			about: "Run tutti where you would run mpirun, under sbatch or salloc. With no flags, ranks get the " +
				"nodes, CPUs and GPUs that srun would give its tasks. Write exec tutti in a script, so that " +
				"tutti outlives scancel and reports on the job.\n\n" +
				"Under srun --mpi=pmi2 tutti ./app, each task is one rank, and srun's own flags place it.",
		},
		{names: "environment", title: "Environment", terms: []entry{
			{"TUTTI_RANK, TUTTI_SIZE, TUTTI_LOCAL_RANK, TUTTI_LOCAL_SIZE",
				"set for each rank: its place in the job, and on its node"},
			{"TUTTI_RESTART_COUNT", "set for each rank under --max-restarts, from 0"},
			{"TUTTI_FLAG_NAME", "the value of --flag-name, for any long flag"},
			{"TUTTI_SITE_CONFIG", "the site's file of settings, in the place of /etc/tutti/config.toml"},
			{"TUTTI_POOL", "set inside tutti pool, to which launches then go"},
			{"OMP_NUM_THREADS", "the threads that each rank's share of cores should hold"},
			{"OMPI_MCA_*, PRTE_MCA_*, HYDRA_*, I_MPI_*, MPIEXEC_*, PALS_*",
				"those meant for a launcher are obeyed or refused, or earn a warning if they cannot matter"},
			{"TMPDIR", "where a job's temporary files go"},
		}},
		{names: "files", title: "Files", terms: []entry{
			{"/etc/tutti/config.toml", "the site's settings, one long flag to a line, as in tag-output = true"},
			{"~/.config/tutti/config.toml", "yours, or below XDG_CONFIG_HOME if that is set"},
			{"~/.openmpi/mca-params.conf, ~/.prte/mca-params.conf", "Open MPI's; the keys for its launcher are obeyed"},
			{"PREFIX/etc/openmpi-mca-params.conf, prte-mca-params.conf", "the same, of the Open MPI on PATH"},
			{"~/.cache/tutti", "copies of tutti, on nodes where it is not installed"},
			{"/etc/tutti/vnis", "the users' VNIs, for tutti-vnid"},
		}},
		{names: "signals", title: "Signals", terms: []entry{
			{"SIGINT, SIGTERM, SIGHUP, SIGQUIT", "passed on; ranks are killed after --grace, or at a second " +
				"SIGINT. After Slurm's SIGTERM, Slurm decides how long they have"},
			{"SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU", "passed on, and the job goes on; --forward-signals names more"},
			{"SIGTSTP, SIGCONT", "the whole job stops and continues"},
		}},
		{names: "exit", title: "Exit status", terms: []entry{
			{"0", "every rank ended with 0"},
			{"the rank's own, or MPI_Abort's code", "that of the first failure"},
			{"128 + signal", "the first failure was a signal, or the job was interrupted"},
			{"1", "a rank left without MPI_Finalize, or without MPI_Init while others waited"},
			{"124", "--timeout or --idle-timeout was reached"},
			{"125", "tutti could not do it: usage, placement, a lost node, lost output"},
			{"126, 127", "the program cannot be run, or is not found"},
		}},
		{names: "examples", title: "Examples", examples: append(commonExamples(),
			entry{"tutti --gpus-per-rank 1 ./app", "a rank for each GPU, on the cores nearest to it"},
			entry{"tutti -n 64 apptainer exec solver.sif ./app", "one job, inside a container"},
			entry{"tutti --max-restarts 3 ./app", "start again after a rank fails or a node is lost"},
			entry{"tutti --idle-timeout 20m ./app", "end a job that hangs, and show its stacks"},
			entry{"tutti pool --jobs jobs.txt --log jobs.log", "run a file of jobs, and skip those that are done"},
		)},
	}
}

func commonExamples() []entry {
	return []entry{
		{"tutti -n 4 ./app", "four ranks on this machine"},
		{"tutti ./app", "in a Slurm job, on all its slots"},
		{"tutti -host n1:8,n2:8 ./app", "sixteen ranks, over ssh"},
		{"tutti -n 4 -x OMP_NUM_THREADS=8 ./app", "four ranks of eight threads"},
		{"tutti pool ./sweep.sh", "queue the launches of a script"},
	}
}

func commonFlags() []entry {
	return []entry{
		{"-n N", "start N ranks (default: one for each core or slot)"},
		{"-N N", "start N ranks on each node"},
		{"-host LIST", "run on these hosts, as in n1:4,n[02-16]:8"},
		{"-hostfile FILE", "run on the hosts in FILE"},
		{"-x NAME=VALUE", "set a variable for the ranks"},
		{"--cpus-per-rank N", "give each rank N cores"},
		{"--gpus-per-rank N", "give each rank N GPUs, and the nearest cores"},
		{"--map-by WHAT", "deal ranks over slot, node, package, numa or core"},
		{"--bind-to WHAT", "bind ranks to none, core, numa or package"},
		{"--oversubscribe", "allow more ranks than slots"},
		{"--dry-run", "show where ranks would go, and the settings"},
		{"--tag-output", "start each line with its rank"},
		{"--timeout TIME", "end the job after TIME, and show where it was"},
		{"--backtrace", "show the line at which a rank crashed"},
		{"--max-restarts N", "start again after a failure, up to N times"},
		{"--report FILE", "write a record of the run, as JSON"},
		{"-v", "show the commands that tutti runs"},
		{"--version", "show the version"},
	}
}
