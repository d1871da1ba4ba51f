package tracer

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/symbols"
	"tutti/internal/sys/proc"
)

const (
	dyingReader = "--dying-reader"
	// counted is glibc's SIGRTMIN. The kernel queues each one, so none is lost by merging.
	counted = unix.Signal(34)
)

// subject is a running test/programs/threads.c.
type subject struct {
	t        *testing.T
	pid      int
	input    io.Closer
	output   io.Reader
	resolver symbols.Resolver
}

func started(t *testing.T, cmd *exec.Cmd) *subject {
	t.Helper()
	input, _ := cmd.StdinPipe()
	pipe, _ := cmd.StdoutPipe()
	err := cmd.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})

	output := bufio.NewReader(pipe)
	line, _ := output.ReadString('\n')
	if line != "ready\n" {
		t.Fatalf("got %q, want ready", line)
	}
	return &subject{t: t, pid: cmd.Process.Pid, input: input, output: output}
}

// bothWays runs a test on a program that has no tracer, and on one that has tutti's.
func bothWays(t *testing.T, how string, test func(t *testing.T, s *subject)) {
	argv := []string{compiled(t, "threads"), how}
	t.Run("attached", func(t *testing.T) { test(t, started(t, command(argv[0], argv))) })
	t.Run("watched", func(t *testing.T) { test(t, started(t, command(Watched(argv[0], argv, t.TempDir()+"/record")))) })
}

func (s *subject) look(othersLimit time.Duration) *exec.Cmd {
	argv := LookCommand(s.pid, othersLimit)
	return command(argv[0], argv)
}

func (s *subject) threads(othersLimit time.Duration) []Thread {
	tracer := Of(s.pid)
	if tracer != 0 {
		return Ask(s.t.Context(), tracer, s.pid, othersLimit)
	}
	answer, _ := s.look(othersLimit).Output()
	return ReadThreads(bytes.NewReader(answer))
}

// stacks gives a line for each thread, the oldest first, with the functions of the program itself.
func (s *subject) stacks() string {
	threads, byAge := s.threads(time.Minute), proc.Threads(s.pid)
	slices.SortFunc(threads, func(a, b Thread) int { return slices.Index(byAge, a.ID) - slices.Index(byAge, b.ID) })

	var lines []string
	for _, thread := range threads {
		var names []string
		for _, raw := range thread.Stack {
			name := s.resolver.Name(raw).Function
			if strings.HasSuffix(raw.Object, "/threads") && name != "" && name != "_start" {
				names = append(names, name)
			}
		}
		lines = append(lines, strings.Join(names, " "))
	}
	return strings.Join(lines, "\n")
}

// await repeats a look, since a thread cannot announce that it has begun to wait.
func (s *subject) await(look func() string, pattern string) {
	s.t.Helper()
	want := regexp.MustCompile(`\A` + pattern + `\z`)
	end := time.Now().Add(time.Minute)
	for got := look(); !want.MatchString(got); got = look() {
		if time.Now().After(end) {
			s.t.Fatalf("got %q, want %q", got, pattern)
		}
		time.Sleep(time.Millisecond)
	}
}

func (s *subject) states() string {
	var letters []byte
	for _, thread := range proc.Threads(s.pid) {
		letters = append(letters, stateOf(thread))
	}
	return string(letters)
}

// tally ends the program, and gives the number of signals that it has handled.
func (s *subject) tally() (count int) {
	_ = s.input.Close()
	_, _ = fmt.Fscan(s.output, &count)
	return count
}

const usualStacks = "main\nrest\nrest\nspin"

func TestEveryThreadIsReadAndGoesOn(t *testing.T) {
	bothWays(t, "join", func(t *testing.T, s *subject) {
		s.await(s.stacks, usualStacks)

		// The last thread is mostly in the vDSO, and each time at another instruction.
		for range 30 {
			if got := s.stacks(); got != usualStacks {
				t.Fatalf("got %q, want %q", got, usualStacks)
			}
		}
		s.await(s.states, "SSSR")
	})
}

func TestAStoppedProgramIsReadAndStaysStopped(t *testing.T) {
	bothWays(t, "join", func(t *testing.T, s *subject) {
		s.await(s.stacks, usualStacks)
		_ = unix.Kill(s.pid, unix.SIGSTOP)
		s.await(s.states, "[Tt]{4}")

		if got := s.stacks(); got != usualStacks {
			t.Errorf("got %q, want %q", got, usualStacks)
		}
		s.await(s.states, "[Tt]{4}")

		_ = unix.Kill(s.pid, unix.SIGCONT)
		s.await(s.states, "SSSR")
	})
}

func TestAWaitWithATimeLimitIsNotInterrupted(t *testing.T) {
	for _, how := range []string{"serve", "receive"} {
		bothWays(t, how, func(_ *testing.T, s *subject) {
			s.await(s.states, "SSSRS")
			s.await(s.stacks, usualStacks+"\n"+how)
			s.await(s.states, "SSSRS")
		})
	}
}

func TestAThreadThatCannotStopIsStillRead(t *testing.T) {
	bothWays(t, "stick", func(_ *testing.T, s *subject) {
		s.await(s.states, "DSSR")
		s.await(s.stacks, "stick( main)?\nrest\nrest\nspin")

		_ = s.input.Close()
		s.await(s.stacks, usualStacks)
	})
}

func TestThreadsAreReadAfterTheMainOneHasEnded(t *testing.T) {
	bothWays(t, "leave", func(_ *testing.T, s *subject) {
		s.await(s.states, "ZSSR")
		s.await(s.stacks, "rest\nrest\nspin")
	})
}

func TestOnlyTheMainThreadIsReadWithoutTime(t *testing.T) {
	bothWays(t, "join", func(t *testing.T, s *subject) {
		var got []bool
		for _, thread := range s.threads(0) {
			got = append(got, thread.Stack != nil)
		}
		if want := []bool{true, false, false, false}; !slices.Equal(got, want) {
			t.Errorf("got stacks for %v, want %v", got, want)
		}
	})
}

func TestAStackIsFollowedThroughALibraryThatWasReplaced(t *testing.T) {
	program := compiled(t, "threads", "-O1", "-fomit-frame-pointer")
	const copyLibrary = `cp "$(gcc -print-file-name=libc.so.6)" "$0"`
	folder := t.TempDir()
	err := exec.Command("sh", "-c", copyLibrary, folder).Run()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program, "join")
	cmd.Env = []string{"LD_LIBRARY_PATH=" + folder}
	s := started(t, cmd)

	err = os.Remove(folder + "/libc.so.6")
	if err != nil {
		t.Fatal(err)
	}
	s.await(s.stacks, usualStacks)
}

func TestAStackIsFollowedByDebugInformationAlone(t *testing.T) {
	program := compiled(t, "threads", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
	s := started(t, exec.Command(program, "stick"))
	s.await(s.stacks, "stick main\nrest\nrest\nspin")
}

func TestAStackIsFollowedThroughGeneratedCode(t *testing.T) {
	s := started(t, exec.Command(compiled(t, "threads"), "generate"))
	s.await(s.states, "SSSR")
	const want = "rest call_through_generated_code main\n"
	if got := s.stacks(); !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q first", got, want)
	}
}

func TestATracerAnswersOnlyForItsOwnProcesses(t *testing.T) {
	program := compiled(t, "threads")
	watched := started(t, command(Watched(program, []string{program, "join"}, t.TempDir()+"/record")))
	other := started(t, exec.Command(program, "join"))
	if got := Ask(t.Context(), Of(watched.pid), other.pid, time.Minute); got != nil {
		t.Errorf("got %+v, want nothing", got)
	}
}

// dieHoldingASignal is a reader that is killed at the worst moment, when a signal has stopped the thread.
func dieHoldingASignal(process string) {
	pid, _ := strconv.Atoi(process)
	_ = order(unix.PTRACE_SEIZE, pid, 0)
	_ = unix.Kill(pid, counted)
	s, _, _ := awaitStop(unix.P_PID, pid)
	fmt.Print(s.pending())
	_ = unix.Kill(os.Getpid(), unix.SIGKILL)
}

func TestASignalOutlivesTheReaderThatHeldIt(t *testing.T) {
	s := started(t, exec.Command(compiled(t, "threads"), "tally"))
	held, _ := exec.Command(os.Args[0], dyingReader, strconv.Itoa(s.pid)).Output()
	if got := s.tally(); string(held) != "34" || got != 1 {
		t.Errorf("the reader held signal %q and the program got %d, want 34 and 1", held, got)
	}
}

func TestNoSignalIsLostWhileReadersComeAndAreKilled(t *testing.T) {
	s := started(t, exec.Command(compiled(t, "threads"), "tally"))
	random := rand.New(rand.NewPCG(1, 2))
	sent := 0
	for range 40 {
		reader := s.look(time.Minute)
		err := reader.Start()
		if err != nil {
			t.Fatal(err)
		}
		for range random.IntN(100) {
			if unix.Kill(s.pid, counted) == nil {
				sent++
			}
			time.Sleep(100 * time.Microsecond) // This spreads the signals and the kills over a reader's life.
		}
		_ = reader.Process.Kill()
		_ = reader.Wait()
	}

	s.await(s.states, "SR")
	if got := s.tally(); got != sent {
		t.Errorf("the program got %d signals, want %d", got, sent)
	}
}
