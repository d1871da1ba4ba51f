package debugging

import (
	"runtime"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// setarch -R is for kernels that randomise more address bits than older sanitizers allow for.
func TestBacktraceLeavesSanitizersTheirResults(t *testing.T) {
	t.Parallel()
	s, gcc := NewShell(t), testenv.Tool(t, "gcc")
	address := Compile(t, gcc, "observed", "observed.asan", "-fsanitize=address")
	for _, command := range []string{
		address,
		Compile(t, gcc, "observed", "observed.lsan", "-fsanitize=leak"),
		Compile(t, gcc, "observed", "observed.static", "-fsanitize=address", "-static-libasan", "-s"),
		`sh -c '"$@"; exit' - ` + address,
		"env LD_PRELOAD=$(gcc -print-file-name=libasan.so) " + Compile(t, gcc, "observed", "observed"),
	} {
		s.Run("setarch -R tutti --backtrace -n 1 %s nothing", command).Succeeds()
		leaky := s.Run("setarch -R tutti --backtrace -n 1 %s leak", command).Mentions("Direct leak of 64 byte")
		leaky.Check(leaky.Status == 1 || leaky.Status == 23, "the sanitizer's own status")
	}

	// The wrapper's other programs are still watched.
	s.Run("ulimit -c 0; setarch -R tutti --backtrace -n 1 sh -c '%s nothing; exec %s fault'", address, Compile(t, gcc, "crash", "crash")).
		Exits(139).Mentions("^    update_halo at crash.c:20")
	s.Run("setarch -R tutti --backtrace -n 1 %s stop", Compile(t, gcc, "observed", "observed.tsan", "-fsanitize=thread")).
		Succeeds().Prints("stopped 1, exited 5\n")
}

func TestBacktraceLetsProgramsUsePtrace(t *testing.T) {
	t.Parallel()
	s, gcc := NewShell(t), testenv.Tool(t, "gcc")
	const launch = "tutti --backtrace -n 1 "
	s.Run(launch+"%s nothing", Compile(t, gcc, "observed", "observed.self", "-DSELF_TRACING")).Prints("ptrace gave 0\n")
	s.Run(launch+"sh -c '%s -e trace=exit_group true; exit 3'", testenv.Tool(t, "strace")).Exits(3).
		Mentions(`^exit_group\(0\)`).Mentions("has no backtrace, since strace uses ptrace itself")

	NeedRoot(t) // Yama may keep any other user's child from its parent.
	s.Run(launch+`sh -c '%s -q -p $$; exit'`, testenv.Tool(t, "eu-stack")).Exits(0).Shows("^#1 +0x")
}

func TestBacktraceLeavesSetIDProgramsTheirRights(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s, program := NewShell(t, "WORD=kept"), BinDir+"/"+Compile(t, testenv.Tool(t, "gcc"), "observed", "observed")
	s.Run("install -o 4243 -m 4755 %s user; install -g 4244 -m 2755 %[1]s group", program).Succeeds()
	testenv.Need(t, s.Run("./user ids x").Stdout == "user 4243 group 0 with 'x' and 'kept'\n", "a TMPDIR without nosuid")

	s.Run(AsNobody + "tutti --backtrace -n 1 ./user ids 'a b'").Succeeds().
		Prints("user 4243 group 65534 with 'a b' and 'kept'\n")
	s.Run(AsNobody + `tutti --backtrace -n 1 sh -c './group ids ""; exit'`).Succeeds().
		Prints("user 65534 group 4244 with '' and 'kept'\n")

	// Red Hat installs sudo so that nobody may read it.
	s.Run("install -o 4243 -m 4111 %s unreadable", program).Succeeds()
	for _, command := range []string{"./unreadable", `sh -c 'exec "$@"' "" ./unreadable`} {
		s.Run(AsNobody+"tutti --backtrace -n 1 %s ids '' more", command).Succeeds().
			Prints("user 4243 group 65534 with '' and 'kept'\n")
	}

	s.Run("cp /bin/grep capable && %s cap_net_bind_service=p capable", testenv.Tool(t, "setcap")).Succeeds()
	s.Run(AsNobody + "tutti --backtrace -n 1 ./capable CapPrm /proc/self/status").Succeeds().Shows(`\s0+400$`)
}

func TestBacktraceLeavesSignalsAsTheyAre(t *testing.T) {
	t.Parallel()
	s, program := NewShell(t), Compile(t, testenv.Tool(t, "gcc"), "observed", "observed")
	s.Run("tutti --backtrace -n 1 %s stop", program).Succeeds().Prints("stopped 1, exited 5\n")
	if runtime.GOARCH == "amd64" {
		s.Run("tutti --backtrace -n 1 %s ignore", program).Succeeds().Prints("epoll_wait gave 1\n")
	}
}
