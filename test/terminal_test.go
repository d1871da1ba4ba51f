package test

import (
	"io"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"tutti/internal/sys/proc"
	"tutti/test/testenv"
)

// terminal starts an interactive shell on a pseudo-terminal 80 columns wide.
func (s *shell) terminal() *running {
	r := &running{t: s.t, script: "an interactive shell", cmd: s.command("PS1='$ ' TERM=dumb exec bash --norc -i"), done: make(chan struct{})}
	screen, err := pty.StartWithSize(r.cmd, &pty.Winsize{Rows: 24, Cols: 80})
	must(s.t, err)
	r.stdin = screen
	go func() {
		_, _ = io.Copy(&r.stdout, screen)
		_ = r.cmd.Wait()
		_ = screen.Close()
		close(r.done)
	}()
	s.t.Cleanup(func() {
		r.press("exit\n")
		r.wait()
	})
	r.awaitOutput(`\$ `, 1)
	return r
}

func (r *running) press(keys string) {
	_, err := io.WriteString(r.stdin, keys)
	must(r.t, err)
}

// awaitStopped takes matches whose first group is a pid.
func (s *shell) awaitStopped(pids [][]string) {
	s.t.Helper()
	for _, pid := range pids {
		await(s.t, "the ranks to stop", func() bool {
			return s.run("grep -q 'State:.T' /proc/%s/status", pid[1]).status == 0
		})
	}
}

func TestPythonOnATerminal(t *testing.T) {
	t.Parallel()
	screen := newShell(t).terminal()
	screen.press("tutti -n 1 " + testenv.Conda(t, "mpich5") + "/bin/python -q; echo status $?\n")
	screen.awaitOutput(">>> ", 1)
	screen.press("import os; print(6 * 7, os.isatty(0), os.get_terminal_size().columns)\n")
	screen.awaitOutput("42 True 80\r\n>>> ", 1)
	screen.press("\x04")
	screen.awaitOutput("status 0", 1)
}

func TestCtrlCReachesEachRankOnce(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	counter := compile(t, testenv.Tool(t, "gcc"), "sigcount", "sigcount")
	screen := s.terminal()
	screen.press("tutti --oversubscribe -n 2 " + counter + "\n")
	screen.awaitOutput(`ready`, 2)
	screen.press("\x03")
	screen.awaitOutput(`counted 1\r`, 2)
	screen.awaitOutput(`stopped 2 ranks\s+\$ `, 1)

	// The same holds for a signal that was sent to the launcher alone.
	screen.press("tutti --oversubscribe -n 2 " + counter + "\n")
	agent, _ := proc.Inspect(number(t, screen.awaitOutput(`ready under (\d+)\r`, 4)[3][1]))
	must(t, syscall.Kill(agent.Parent, syscall.SIGINT))
	screen.awaitOutput(`counted 1\r`, 4)
	screen.awaitOutput(`stopped 2 ranks\s+\$ `, 2)
}

func TestCtrlZAndFg(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("app", "#!/bin/sh\necho pid $$\nif [ $TUTTI_RANK = 0 ]; then read word; echo $word >go; else read word <go; fi\necho got $word\n")
	screen := s.terminal()
	screen.press("mkfifo go; tutti --oversubscribe -n 2 ./app\n")
	pids := screen.awaitOutput(`pid (\d+)\r`, 2)
	screen.press("\x1a")
	screen.awaitOutput(`Stopped +tutti`, 1)
	s.awaitStopped(pids)
	screen.press("fg; echo status $?\nword\n")
	screen.awaitOutput("got word", 2)
	screen.awaitOutput("status 0", 1)
}
