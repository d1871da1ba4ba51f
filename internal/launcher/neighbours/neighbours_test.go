package neighbours

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"tutti/internal/job"
)

// With a scope in this variable, the test binary is a launch. It records one rank more than it sees, and says so.
const launchVariable = "LEDGER_TEST_SCOPE"

func TestMain(m *testing.M) {
	scope := os.Getenv(launchVariable)
	if scope == "" {
		os.Exit(m.Run())
	}

	l, seen := Open(scope), 0
	l.Turn(func(others []Use) []Use {
		seen = len(others)
		return []Use{{Host: "n1", Ranks: seen + 1, Holds: []job.GPUHold{{GPU: "0", Ranks: 1}}}}
	})
	fmt.Println(seen)
	_, _ = io.Copy(io.Discard, os.Stdin)
	l.Close()
}

// launch returns the process, and a wait for the number of others that it saw.
func launch(t *testing.T, scope string) (*exec.Cmd, func() string) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), launchVariable+"="+scope)
	_, _ = cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	err := cmd.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd, func() string {
		line, _, _ := bufio.NewReader(out).ReadLine()
		return string(line)
	}
}

func look(scope string) (seen []Use) {
	Open(scope).Turn(func(others []Use) []Use {
		seen = others
		return nil
	})
	return seen
}

func TestLaunchesThatStartTogetherTakeTurns(t *testing.T) {
	scope := t.TempDir()
	var waits []func() string
	for range 8 {
		_, wait := launch(t, scope)
		waits = append(waits, wait)
	}

	var seen []string
	for _, wait := range waits {
		seen = append(seen, wait())
	}
	slices.Sort(seen)
	if fmt.Sprint(seen) != "[0 1 2 3 4 5 6 7]" {
		t.Errorf("they saw %v others", seen)
	}
}

func TestAnEntryLastsWhileItsLaunchIsStoppedButNotOnceItIsKilled(t *testing.T) {
	scope := t.TempDir()
	cmd, wait := launch(t, scope)
	wait()
	_ = cmd.Process.Signal(syscall.SIGSTOP)
	if len(look(scope)) != 1 || len(look(scope+"/other")) != 0 {
		t.Errorf("got %v, and in another scope %v", look(scope), look(scope+"/other"))
	}

	_ = cmd.Process.Kill()
	_, _ = cmd.Process.Wait()
	if len(look(scope)) != 0 {
		t.Errorf("got %v", look(scope))
	}
}

func TestAHeldTurnAndAFalseNoticeStopNobody(t *testing.T) {
	scope := t.TempDir()
	cmd, wait := launch(t, scope)
	wait()
	for _, name := range []string{"turn", fmt.Sprint(cmd.Process.Pid, "-0")} { // its stdin never ends
		listener, err := net.Listen("unix", Open(scope).prefix+name)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
	}

	got := look(scope)
	if len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

// A launch waits only so long for its turn, and then goes past one that has stalled in its own.
func TestALaunchThatWasOvertakenChoosesItsGPUsAgain(t *testing.T) {
	scope := t.TempDir()
	l := Open(scope)
	defer l.Close()

	var seen []int
	l.Turn(func(others []Use) []Use {
		if seen == nil {
			_, wait := launch(t, scope)
			wait()
		}
		seen = append(seen, len(others))
		return []Use{{Host: "n1", Holds: []job.GPUHold{{GPU: "0", Ranks: 1}}}}
	})
	if !slices.Equal(seen, []int{0, 1}) {
		t.Errorf("got turns that saw %v others, want [0 1]", seen)
	}
}
