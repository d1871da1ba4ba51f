package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/sys/usersock"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

const hangLimit = time.Minute

// A supervisor takes over its whole process, and knows launchers by its own binary. So this one plays both.
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "supervisor":
		status, err := Main(os.Args[1:])
		if err != nil {
			fmt.Println(err)
			status = job.StatusTutti
		}
		os.Exit(status)
	case "tutti":
		playLauncher(os.Args[1])
	default:
		m.Run()
	}
}

// playLauncher tells of its signals until it gets SIGTERM, or the file "go" exists.
func playLauncher(name string) {
	caught := make(chan os.Signal, 16)
	signal.Notify(caught, syscall.SIGUSR1, syscall.SIGTERM)
	fmt.Println(name, "is", os.Getpid())

	for err := os.ErrNotExist; err != nil || len(caught) > 0; _, err = os.Stat("go") {
		select {
		case received := <-caught:
			fmt.Printf("%s got %d\n", name, received)
			if received == syscall.SIGTERM {
				return
			}
		case <-time.After(5 * time.Millisecond):
		}
	}
	fmt.Println(name, "is done")
}

// script is a supervisor whose pool the test plays.
type script struct {
	t       *testing.T
	dir     string
	process *exec.Cmd
	pool    *wire.Link
	heard   chan *wire.Supervision
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, grace time.Duration, text string) *script {
	t.Parallel()
	s := &script{t: t, dir: t.TempDir(), heard: make(chan *wire.Supervision, 16)}
	address := leasing.NewScriptAddress()
	listener, err := usersock.Listen(address + wire.SupervisorSuffix)
	must(t, err)
	defer func() { _ = listener.Close() }()
	output, err := os.Create(s.dir + "/output")
	must(t, err)
	defer output.Close()

	s.process = &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"supervisor", address, s.dir, "/bin/sh", "sh", "-c", text}, Dir: s.dir,
		Stdout: output, Stderr: output, ExtraFiles: []*os.File{output}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	must(t, s.process.Start())
	t.Cleanup(s.end)

	defer time.AfterFunc(hangLimit, func() { _ = listener.Close() }).Stop()
	conn, err := listener.Accept()
	must(t, err)
	s.pool = wire.New(conn, link.Options{Window: 1})
	s.pool.Start(wire.Handler{
		Message: func(m *wire.Message) { s.heard <- m.Supervision }, Chunk: func(link.Chunk) {}, Closed: func(error) {},
	})
	t.Cleanup(s.pool.Close)

	s.tell(wire.Supervision{Terms: &wire.ScriptTerms{Grace: grace}})
	return s
}

// end leaves nothing of a test that has failed.
func (s *script) end() {
	if s.process.ProcessState == nil {
		s.release()
		_ = syscall.Kill(-s.process.Process.Pid, syscall.SIGKILL)
		_ = s.process.Wait()
	}
}

func (s *script) release() { must(s.t, os.WriteFile(s.dir+"/go", nil, 0o600)) }

func (s *script) tell(m wire.Supervision) { s.pool.Send(&wire.Message{Supervision: &m}) }

func (s *script) output() string {
	text, _ := os.ReadFile(s.dir + "/output")
	return string(text)
}

func (s *script) next() *wire.Supervision {
	s.t.Helper()
	select {
	case m := <-s.heard:
		return m
	case <-time.After(hangLimit):
		s.t.Fatalf("the pool has heard nothing, and the output is %q", s.output())
		return nil
	}
}

// conclusion passes over the word of the shell's end.
func (s *script) conclusion() *wire.Conclusion {
	s.t.Helper()
	m := s.next()
	if m.ShellEnded != nil {
		m = s.next()
	}
	if m.Conclusion == nil {
		s.t.Fatalf("got %+v, want a conclusion", m)
	}
	return m.Conclusion
}

func (s *script) await(what string, reached func() bool) {
	s.t.Helper()
	for began := time.Now(); !reached(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > hangLimit {
			s.t.Fatalf("gave up waiting for %s, with the output %q", what, s.output())
		}
	}
}

// launcher waits for one to be ready, and returns its pid.
func (s *script) launcher(name string) int {
	s.t.Helper()
	pattern := regexp.MustCompile(name + ` is (\d+)\n`)
	s.await(name, func() bool { return pattern.MatchString(s.output()) })
	pid, _ := strconv.Atoi(pattern.FindStringSubmatch(s.output())[1])
	return pid
}

// ends takes how, as os.ProcessState words it, and texts that the output must have.
func (s *script) ends(how string, texts ...string) {
	s.t.Helper()
	defer time.AfterFunc(hangLimit, func() { _ = s.process.Process.Kill() }).Stop()
	_ = s.process.Wait()

	lacks := func(text string) bool { return !strings.Contains(s.output(), text) }
	if s.process.ProcessState.String() != how || slices.ContainsFunc(texts, lacks) {
		s.t.Errorf("got %v and %q, want %s and %q", s.process.ProcessState, s.output(), how, texts)
	}
}

// withLauncher is shell code that starts one in the background, and waits until it is ready.
const withLauncher = "tutti a & until grep -q 'a is' output; do sleep 0.01; done; "

func TestTheShellFindsThePoolAndNoneOfTheAgentsDescriptors(t *testing.T) {
	s := start(t, 0, `test -n "$TUTTI_POOL" && test "$(command -v mpirun)" = "$TUTTI_POOL_BIN/mpirun" &&
		test ! -e /proc/$$/fd/3`)
	s.tell(wire.Supervision{Conclusion: s.conclusion()})
	s.ends("exit status 0")
}

func TestItEndsAsAFailedShellDid(t *testing.T) {
	for text, want := range map[string]string{"exit 7": "exit status 7", "kill -TERM $$": "signal: terminated"} {
		t.Run(text, func(t *testing.T) { start(t, 0, text).ends(want) })
	}
}

func TestAFailedShellsLaunchersAreEnded(t *testing.T) {
	s := start(t, time.Hour, withLauncher+"exit 7")
	if m := s.next(); !m.Ending {
		t.Errorf("got %+v, want the word that no more launches may start", m)
	}
	s.ends("exit status 7", "a got 15")
}

func TestALauncherThatOutlivesTheShellIsAwaited(t *testing.T) {
	s := start(t, 0, withLauncher)
	survivors := s.next().ShellEnded
	if survivors == nil || !slices.Equal(survivors.Launchers, []int{s.launcher("a")}) {
		t.Fatalf("got %+v, want the launcher's pid", survivors)
	}

	s.release()
	if own := s.conclusion().Failure; own != nil || !strings.Contains(s.output(), "a is done") {
		t.Errorf("it concluded with %v after the output %q", own, s.output())
	}
	s.tell(wire.Supervision{Conclusion: &wire.Conclusion{Failure: &job.Failure{Status: 5}}})
	s.ends("exit status 5", "left a launch running, which has failed")
}

func TestAProcessThatOutlivesTheShellMayStillLaunch(t *testing.T) {
	s := start(t, time.Hour, "(until test -e late; do sleep 0.01; done; tutti a) &")
	if survivors := s.next().ShellEnded; survivors == nil || len(survivors.Launchers) > 0 {
		t.Fatalf("got %+v, want the shell's end with no launcher", survivors)
	}

	must(t, os.WriteFile(s.dir+"/late", nil, 0o600))
	s.launcher("a")
	if len(s.heard) > 0 {
		t.Fatalf("got %+v while the launcher ran", <-s.heard)
	}

	s.release()
	s.tell(wire.Supervision{Conclusion: s.conclusion()})
	s.ends("exit status 0", "a is done")
}

func TestAProcessThatMustBeKilledFailsTheScript(t *testing.T) {
	s := start(t, 0, "sleep 1000 & until grep -qx sleep /proc/$!/comm; do sleep 0.01; done")
	s.tell(wire.Supervision{Conclusion: s.conclusion()})
	s.ends("exit status 125", "killed sleep on")
}

func TestWithoutThePoolsWordThereIsNoSuccess(t *testing.T) {
	s := start(t, 0, "true")
	s.conclusion()
	s.pool.Close()
	s.ends("exit status 125", "the pool has ended")
}

func TestSignalsArePassedOnlyToLaunchersThatHaveLeftTheGroup(t *testing.T) {
	s := start(t, 0, "tutti inside & setsid tutti outside & wait")
	s.launcher("inside")
	s.launcher("outside")

	// Nothing shows when the supervisor has begun to listen, and until then Go drops this signal.
	s.await("SIGUSR1", func() bool {
		must(t, s.process.Process.Signal(syscall.SIGUSR1))
		return strings.Contains(s.output(), "outside got 10")
	})
	must(t, s.process.Process.Signal(syscall.SIGTERM))
	if m := s.next(); !m.Ending {
		t.Errorf("got %+v, want the word that no more launches may start", m)
	}
	s.await("SIGTERM", func() bool { return strings.Contains(s.output(), "outside got 15") })

	s.release()
	s.tell(wire.Supervision{Conclusion: s.conclusion()})
	s.ends("exit status 0", "inside is done")
	if strings.Contains(s.output(), "inside got") {
		t.Errorf("got %q, want no signal for the launcher that the agent signals", s.output())
	}
}
