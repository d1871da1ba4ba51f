package harness

// CrashSite matches the stack of "solver crash" in a verdict.
const CrashSite = `^  rank 1 crashed in:\n    update_halo at solver.c:8\n    main at solver.c:19\n`

// DockerBridge is what Docker leaves on a node with a running container.
const DockerBridge = `ip link add docker0 type bridge && ip link add guest type veth peer name inside &&
ip link set guest master docker0 up && ip link set inside up && ip link set docker0 up && ip addr add %s dev docker0 &&
until ip link show docker0 | grep -q 'state UP'; do sleep .02; done`

// ShowCPUs is a program that prints its rank and the CPUs that it may use.
const ShowCPUs = `sh -c 'echo $TUTTI_RANK $(grep Cpus_allowed_list /proc/self/status | cut -f2)'`

// ClosingWrapper runs a command as a child that has no descriptor above 2, as Python does by default.
const ClosingWrapper = `python3 -c 'import subprocess, sys; sys.exit(subprocess.run(sys.argv[1:]).returncode)'`
