package task

import (
	"bufio"
	"io"
	"net"
	"os"
	"syscall"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
	"tutti/test/testenv"
)

// newRunner also returns what its agent hears, and the agent's end of the PMI socket.
func newRunner(t *testing.T) (*runner, <-chan *wire.Message, *os.File) {
	children, err := table()
	must(t, err)
	socket, err := proc.SocketPair()
	must(t, err)
	t.Cleanup(func() { _ = socket.Ours.Close() })

	heard := make(chan *wire.Message, 2)
	open := func(conn net.Conn) *wire.Link {
		l := wire.New(conn, link.Options{Window: 1})
		l.Start(wire.Handler{Message: func(m *wire.Message) { heard <- m }, Closed: func(error) {}})
		t.Cleanup(l.Close)
		return l
	}
	near, far := net.Pipe()
	open(far)
	r := &runner{
		table: children, agent: open(near), pmi: os.NewFile(socket.Theirs, "PMI"), fate: new(fate),
		turn: io.NopCloser(nil),
	}
	r.meaning = func(signal syscall.Signal) syscall.Signal {
		if signal == syscall.SIGALRM {
			return syscall.SIGTERM
		}
		return signal
	}
	return r, heard, socket.Ours
}

func TestATaskRunsAndSignalsItsRank(t *testing.T) {
	r, heard, pmi := newRunner(t)
	// sh cannot name a descriptor above 9.
	argv := []string{"bash", "-c", `echo "$WORD" >&"$PMI_FD"; exec /bin/sleep 600`}
	r.obey(&wire.Message{Run: &wire.Run{Path: testenv.Tool(t, "bash"), Argv: argv, Env: job.Env{"WORD=harp"}}})
	started := (<-heard).Events[0]
	line, _ := bufio.NewReader(pmi).ReadString('\n')

	r.obey(&wire.Message{Signal: &wire.Signal{Signal: syscall.SIGTERM}})
	status := syscall.WaitStatus((<-heard).Events[0].Code)
	if started.PID != r.program.Last().PID || line != "harp\n" || status.Signal() != syscall.SIGTERM {
		t.Errorf("after %+v it said %q and %s", started, line, job.Fate(status))
	}
}

func TestAProgramThatCannotRunIsReportedToTheAgent(t *testing.T) {
	r, heard, _ := newRunner(t)
	r.obey(&wire.Message{Run: &wire.Run{Path: "/nonexistent", Argv: []string{"app"}}})

	got := (<-heard).Fault.Failure
	if got.Message != "cannot run app: no such file or directory" || got.Status != job.StatusCannotRun {
		t.Errorf("got %+v", *got)
	}
}

func TestADismissedTaskKillsItsRank(t *testing.T) {
	r, heard, _ := newRunner(t)
	r.obey(&wire.Message{Run: &wire.Run{Path: "/bin/sleep", Argv: []string{"sleep", "600"}}})
	started := (<-heard).Events[0]
	r.obey(&wire.Message{Shutdown: &wire.Shutdown{}})

	_, alive := proc.Inspect(started.PID)
	if r.ended != afterSuccess || alive {
		t.Errorf("its ending is %v, and the rank's being alive %v", r.ended, alive)
	}
}

func TestTheSchedulersLastWarningIsReportedBeforeTheDeathThatItCauses(t *testing.T) {
	r, heard, _ := newRunner(t)
	r.obey(&wire.Message{Run: &wire.Run{Path: "/bin/sleep", Argv: []string{"sleep", "600"}}})
	must(t, syscall.Kill((<-heard).Events[0].PID, syscall.SIGALRM))

	got := (<-heard).Signal
	if got == nil || got.Signal != syscall.SIGTERM || !got.ToGroup {
		t.Fatalf("got %+v, want a SIGTERM that the ranks need not be sent", got)
	}
	if status := syscall.WaitStatus((<-heard).Events[0].Code); status.Signal() != syscall.SIGALRM {
		t.Errorf("then it %s", job.Fate(status))
	}
}
