package spank

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tutti/internal/command/schedulers"
	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// isLauncher tells the commands and daemons that start ranks of their own. Some link an MPI's libraries.
var isLauncher = job.Names(
	"tutti", "mpirun*", "mpiexec*", "orterun", "orted", "prterun", "prun", "prte", "prted",
	"hydra_pmi_proxy", "hydra_bstrap_proxy", "pmi_proxy", "mpispawn", "flux", "flux-broker",
)

// readStep waits until srun has its step, and returns the number of its nodes and the program's words.
func readStep(from io.Reader) (nodes int, program []string, err error) {
	in := bufio.NewReader(from)
	var counts struct{ Nodes, Words int32 }
	err = binary.Read(in, binary.NativeEndian, &counts)

	for err == nil && len(program) < int(counts.Words) {
		var word string
		word, err = in.ReadString(0)
		program = append(program, strings.TrimSuffix(word, "\x00"))
	}
	return int(counts.Nodes), program, err
}

// offer runs as a child of srun, whose plug-in waits on stdin's socket for a ticket or for its end.
func offer(c call) {
	_, _ = unix.Setsid() // srun survives a first Ctrl-C.
	nodes, words, err := readStep(os.Stdin)
	if err != nil || nodes < 1 || len(words) == 0 {
		return
	}
	c.program = words

	env, asked := job.Env(os.Environ()), c.role == roleAsked
	plugIn := schedulers.PlugIn(env)
	request := plugIn.Request(parentsWords(), c.program)
	if request.Special || parentIsDebugged() {
		return
	}

	own, _ := os.Getwd()
	dir := request.Dir(own)
	program := inspect(plugIn.Executable(c.program[0], dir), dir, env)
	if startsRanks(program, c.program) || !asked && (!gains(program) || request.RefusesMPI()) {
		return
	}
	obstacle := request.Obstacle()
	if obstacle != "" {
		explain(obstacle)
		return
	}

	command, err := c.command(env)
	if err != nil {
		explain(err.Error())
		return
	}
	conf, err := plugIn.Conf()
	if err != nil {
		explain(err.Error())
		return
	}
	rules := request.Strictness(conf)
	rules.LeavesChildren = program.Library != mpilib.Unknown // What a wrapper leaves may be the rank's whole work.
	t := newTicket(asked, rules)
	if nodes == 1 {
		_, _ = io.WriteString(os.Stdin, t.String()) // Without it, the step runs plainly.
		return
	}

	err = holdPoll(t, nodes, command.Remote)
	if err != nil {
		explain(err.Error())
	}
}

// holdPoll gives the ticket out, and stays until srun has gone.
func holdPoll(t ticket, nodes int, remote job.Remote) error {
	poll, err := openPoll(t, nodes, remote, explain)
	if err != nil {
		return err
	}

	t.port = poll.port
	_, _ = io.WriteString(os.Stdin, t.String())

	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	poll.run(ctx)
	return nil
}

func inspect(path, dir string, env job.Env) mpilib.Program {
	if !filepath.IsAbs(path) {
		path = dir + "/" + path
	}

	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() { // Opening a pipe would wait for a writer.
		return mpilib.Program{Path: path}
	}
	return mpilib.Inspect(path, env)
}

// gains reports whether a program gets tutti unasked. Cray MPICH, and a library that was built for the scheduler's own
// PMI, are served well without it.
func gains(program mpilib.Program) bool {
	return program.Library != mpilib.Unknown && program.Library != mpilib.CrayMPICH && !program.LinksPMIClient()
}

// startsRanks also looks among the arguments of what may be a wrapper, such as env or numactl.
func startsRanks(program mpilib.Program, words []string) bool {
	target, _ := filepath.EvalSymlinks(program.Path)
	names := []string{program.Path, target}
	if program.Library == mpilib.Unknown {
		names = append(names, possibleCommands(words[1:])...)
	}

	named := slices.ContainsFunc(names, func(name string) bool { return isLauncher(filepath.Base(name)) })
	return named || isTutti(program.Path)
}

// possibleCommands leaves out a flux that starts nothing, since programs have that word among their arguments too.
func possibleCommands(arguments []string) []string {
	if slices.Contains(arguments, "start") || slices.Contains(arguments, "broker") {
		return arguments
	}
	return slices.DeleteFunc(slices.Clone(arguments), func(word string) bool { return filepath.Base(word) == "flux" })
}

func isTutti(path string) bool {
	own, _ := os.Stat(reexec.OwnPath)
	other, err := os.Stat(path)
	return err == nil && os.SameFile(own, other)
}

func parentsWords() []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", os.Getppid()))
	return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
}

// parentIsDebugged matters because a parallel debugger takes the processes that srun names for the ranks.
func parentIsDebugged() bool {
	return !strings.Contains(string(proc.Status(os.Getppid())), "TracerPid:\t0\n")
}
