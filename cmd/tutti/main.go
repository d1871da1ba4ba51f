// Command tutti starts a parallel job, whichever MPI built the program.
//
// It owns all that belongs to a process: its role, signals, standard streams, environment and exit.
package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"tutti/internal/agent/node"
	"tutti/internal/cli"
	"tutti/internal/cli/config"
	"tutti/internal/cli/help"
	"tutti/internal/command/doctor"
	"tutti/internal/command/launch"
	"tutti/internal/command/poolcmd"
	"tutti/internal/command/poolpath"
	"tutti/internal/command/probe"
	"tutti/internal/command/rendezvouscmd"
	"tutti/internal/command/schedulers"
	"tutti/internal/command/showcmd"
	"tutti/internal/command/spank"
	"tutti/internal/command/statuscmd"
	"tutti/internal/command/steercmd"
	"tutti/internal/command/supervisor"
	"tutti/internal/command/task"
	"tutti/internal/command/terminal"
	"tutti/internal/command/topcmd"
	"tutti/internal/debug/sampler"
	"tutti/internal/debug/status"
	"tutti/internal/debug/symbols"
	"tutti/internal/debug/tracer"
	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/runtimes/standin"
	"tutti/internal/signals/witness"
	"tutti/internal/start/dial"
	"tutti/internal/start/keeper"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/threads"
)

// The main thread's stack cannot grow beyond ulimit -s. It is kept idle, so that no C library runs on it.
func init() { runtime.LockOSThread() }

func main() {
	first, rest := "", []string(nil)
	if len(os.Args) > 1 {
		first, rest = os.Args[1], os.Args[2:]
	}

	if first == reexec.Gate {
		passGate(rest)
	}

	threads.FitToLimits()

	var code int
	var err error
	var running sync.WaitGroup
	running.Go(func() { code, err = run(first, rest) })
	running.Wait()

	if failure := job.AsFailure(err); failure != nil {
		terminal.Say(failure)
		code = failure.Status
	}
	os.Exit(code)
}

// passGate makes this process a rank's program. It comes before all that would change what the program inherits.
func passGate(args []string) {
	path, name, err := tracer.Gate(args)
	failure := node.StartFailure(hostaddr.Hostname(), name, path, err)
	terminal.Say(failure)
	os.Exit(failure.Status)
}

// run chooses a role by the first argument.
func run(first string, rest []string) (int, error) {
	switch first {
	case reexec.Agent:
		return runAgent(rest)
	case reexec.Keeper:
		options, err := reexec.Parse(rest)
		if err != nil {
			return 0, err
		}
		return keeper.Keep(reexec.Self(), options), nil
	case reexec.Build:
		_, err := fmt.Println(reexec.Self().ID())
		return 0, err
	case reexec.Confirm:
		return dial.Confirm(rest), nil
	case reexec.Probe:
		return 0, probe.Main(rest)
	case reexec.Janitor:
		return 0, poolcmd.RunJanitor(rest)
	case reexec.Supervisor:
		return supervisor.Main(rest)
	case reexec.Witness:
		witness.Testify(strings.Join(rest, ""))
		return 0, nil
	case reexec.Tracer:
		return 0, tracer.Trace(rest)
	case reexec.Look:
		return 0, tracer.Look(rest, os.Stdout)
	case reexec.Sampler:
		return 0, sampler.Main(os.Stdin, os.Stdout)
	case reexec.Shim:
		return 0, node.AnswerShim(rest, os.Environ(), os.Stdout)
	case reexec.Symbols:
		return 0, symbols.Serve(os.Stdin, os.Stdout)
	case reexec.StandIn:
		return 0, standin.Relay(os.Environ(), os.Stdin, os.Stdout)
	case reexec.Spank:
		return spank.Main(rest)
	case reexec.Status:
		return 0, statuscmd.AnswerVisitor(rest)
	case reexec.Steer:
		return 0, steercmd.AnswerVisitor(rest)
	case reexec.Ticket:
		return 0, rendezvouscmd.AnswerVisitor(rest)
	}
	return runForUser(first, rest)
}

// runForUser runs a subcommand or a launch.
func runForUser(first string, rest []string) (int, error) {
	switch first {
	case "status":
		return 0, statuscmd.Show(rest)
	case "show":
		return 0, showcmd.Main(rest)
	case "cancel":
		return 0, steercmd.Main(status.Cancel, rest)
	case "drain":
		return 0, steercmd.Main(status.Drain, rest)
	case "top":
		return topcmd.Main(rest)
	}

	code, err := runCommand(first, rest)
	launch.RecordError(err)
	return code, err
}

// runCommand runs all that may start jobs, and whose failure is so that of the work.
func runCommand(first string, rest []string) (int, error) {
	dir, err := os.Getwd()
	if err != nil {
		return 0, job.Errorf("the working directory no longer exists").Advise("cd to one that does")
	}
	forgetOuterLaunch()
	input := cli.Input{
		Name: os.Args[0], Args: os.Args[1:], Env: poolpath.Without(os.Environ()), Dir: dir,
		Schedulers: schedulers.All(),
	}
	input.Files = sync.OnceValues(func() (config.Found, error) { return config.Load(input.Env) })
	err = input.TakePoolFlags()
	if err != nil {
		return 0, err
	}

	if isSingletonsCall(input) {
		return serveSingleton(input)
	}

	switch first {
	case "help":
		return 0, showHelp(strings.Join(rest, " "))
	case "version":
		invocation, err := cli.ParseVersion(rest)
		return obey(invocation, err)
	case "pool":
		input.Args = rest
		asked, err := cli.ParsePool(input)
		if err == nil && asked.Mode == cli.Run {
			return poolcmd.Run(asked, input)
		}
		return obey(asked.Invocation, err)
	case "doctor":
		input.Args = rest
		asked, err := cli.ParseDoctor(input)
		if err == nil && asked.Mode == cli.Run {
			return doctor.Main(asked)
		}
		return obey(asked.Invocation, err)
	}

	invocation, err := steercmd.Parse(input)
	return obey(invocation, err)
}

func showHelp(topic string) error {
	text, known := help.Text(os.Args[0], topic)
	if !known {
		return help.UnknownTopic(topic)
	}
	_, err := fmt.Print(text)
	return err
}

// forgetOuterLaunch takes back what tutti set for the rank that has started this process, if one has. "Loopback only"
// would cut this launch's nodes off from each other.
func forgetOuterLaunch() {
	unset, restore := mpilib.Undo(os.Environ())
	for _, name := range unset {
		_ = os.Unsetenv(name)
	}
	for _, entry := range restore {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value)
	}
}

// obey takes the results of parsing a command line.
func obey(invocation cli.Invocation, err error) (int, error) {
	switch command := invocation.Command; {
	case err != nil && task.IsRepeated(os.Environ(), schedulers.All()):
		return job.AsFailure(err).Status, nil
	case err != nil:
		launch.ReportRefusal(command, err)
		launch.TellPoolOfRefusal(command, err)
	case invocation.Mode == cli.Help:
		text, _ := help.Text(os.Args[0], invocation.Topic) // the word after --help may be a program
		_, err = fmt.Print(text)
	case invocation.Mode == cli.Version:
		_, err = fmt.Print(help.Version(os.Args[0], os.Environ()))
	case launch.IsPooled(command):
		return runInPool(command)
	default:
		return runOutsidePool(command)
	}
	return 0, err
}

func runOutsidePool(command job.Command) (int, error) {
	role := task.Of(command, schedulers.All())
	if role != nil {
		return launch.RunTask(command, role)
	}
	return launch.Status(launch.Run(command, nil))
}

// runInPool shows bash that SIGINT has ended the launch, by dying of it. bash takes a command that exits instead to
// have dealt with the Ctrl-C, and goes on with its script. Any other caller gets the status 130 as a number.
func runInPool(command job.Command) (int, error) {
	failure, err := launch.RunInPool(command, nil)
	unexplained := job.AsFailure(err)
	ending, ctrlC := cmp.Or(failure, unexplained), job.Interrupted(syscall.SIGINT)
	if ending == nil || ending.Cause != ctrlC.Cause || ending.Status != ctrlC.Status || !parentIsBash() {
		return launch.Status(failure, err)
	}

	if unexplained != nil {
		terminal.Say(unexplained)
	}
	proc.DieOf(syscall.SIGINT)
	return ending.Status, nil
}

func parentIsBash() bool {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", os.Getppid()))
	return filepath.Base(path) == "bash"
}
