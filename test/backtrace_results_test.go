package test

import (
	"runtime"
	"testing"

	"tutti/test/testenv"
)

// setarch -R is for kernels that randomise more address bits than older sanitizers allow for.
func TestBacktraceLeavesSanitizersTheirResults(t *testing.T) {
	t.Parallel()
	s, gcc := newShell(t), testenv.Tool(t, "gcc")
	address := compile(t, gcc, "observed", "observed.asan", "-fsanitize=address")
	for _, command := range []string{
		address,
		compile(t, gcc, "observed", "observed.lsan", "-fsanitize=leak"),
		compile(t, gcc, "observed", "observed.static", "-fsanitize=address", "-static-libasan", "-s"),
		`sh -c '"$@"; exit' - ` + address,
		"env LD_PRELOAD=$(gcc -print-file-name=libasan.so) " + compile(t, gcc, "observed", "observed"),
	} {
		s.run("setarch -R tutti --backtrace -n 1 %s nothing", command).succeeds()
		leaky := s.run("setarch -R tutti --backtrace -n 1 %s leak", command).mentions("Direct leak of 64 byte")
		leaky.check(leaky.status == 1 || leaky.status == 23, "the sanitizer's own status")
	}

	// The wrapper's other programs are still watched.
	s.run("ulimit -c 0; setarch -R tutti --backtrace -n 1 sh -c '%s nothing; exec %s fault'", address, compile(t, gcc, "crash", "crash")).
		exits(139).mentions("^    update_halo at crash.c:20")
	s.run("setarch -R tutti --backtrace -n 1 %s stop", compile(t, gcc, "observed", "observed.tsan", "-fsanitize=thread")).
		succeeds().prints("stopped 1, exited 5\n")
}

func TestBacktraceLetsProgramsUsePtrace(t *testing.T) {
	t.Parallel()
	s, gcc := newShell(t), testenv.Tool(t, "gcc")
	const launch = "tutti --backtrace -n 1 "
	s.run(launch+"%s nothing", compile(t, gcc, "observed", "observed.self", "-DSELF_TRACING")).prints("ptrace gave 0\n")
	s.run(launch+"sh -c '%s -e trace=exit_group true; exit 3'", testenv.Tool(t, "strace")).exits(3).
		mentions(`^exit_group\(0\)`).mentions("has no backtrace, since strace uses ptrace itself")

	needRoot(t) // Yama may keep any other user's child from its parent.
	s.run(launch+`sh -c '%s -q -p $$; exit'`, testenv.Tool(t, "eu-stack")).exits(0).shows("^#1 +0x")
}

func TestBacktraceLeavesSetIDProgramsTheirRights(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s, program := newShell(t, "WORD=kept"), binDir+"/"+compile(t, testenv.Tool(t, "gcc"), "observed", "observed")
	s.run("install -o 4243 -m 4755 %s user; install -g 4244 -m 2755 %[1]s group", program).succeeds()
	testenv.Need(t, s.run("./user ids x").stdout == "user 4243 group 0 with 'x' and 'kept'\n", "a TMPDIR without nosuid")

	s.run(asNobody + "tutti --backtrace -n 1 ./user ids 'a b'").succeeds().
		prints("user 4243 group 65534 with 'a b' and 'kept'\n")
	s.run(asNobody + `tutti --backtrace -n 1 sh -c './group ids ""; exit'`).succeeds().
		prints("user 65534 group 4244 with '' and 'kept'\n")

	s.run("cp /bin/grep capable && %s cap_net_bind_service=p capable", testenv.Tool(t, "setcap")).succeeds()
	s.run(asNobody + "tutti --backtrace -n 1 ./capable CapPrm /proc/self/status").succeeds().shows(`\s0+400$`)
}

func TestBacktraceLeavesSignalsAsTheyAre(t *testing.T) {
	t.Parallel()
	s, program := newShell(t), compile(t, testenv.Tool(t, "gcc"), "observed", "observed")
	s.run("tutti --backtrace -n 1 %s stop", program).succeeds().prints("stopped 1, exited 5\n")
	if runtime.GOARCH == "amd64" {
		s.run("tutti --backtrace -n 1 %s ignore", program).succeeds().prints("epoll_wait gave 1\n")
	}
}
