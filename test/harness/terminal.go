package harness

import (
	"io"

	"github.com/creack/pty"
)

// Terminal starts an interactive shell on a pseudo-terminal 80 columns wide.
func (s *Shell) Terminal() *Running {
	r := &Running{T: s.T, Script: "an interactive shell", Cmd: s.command("PS1='$ ' TERM=dumb exec bash --norc -i"), done: make(chan struct{})}
	screen, err := pty.StartWithSize(r.Cmd, &pty.Winsize{Rows: 24, Cols: 80})
	Must(s.T, err)
	r.Stdin = screen
	go func() {
		_, _ = io.Copy(&r.Stdout, screen)
		_ = r.Cmd.Wait()
		_ = screen.Close()
		close(r.done)
	}()
	s.T.Cleanup(func() {
		r.Press("exit\n")
		r.Wait()
	})
	r.AwaitOutput(`\$ `, 1)
	return r
}

// Press types keys into a Terminal.
func (r *Running) Press(keys string) {
	_, err := io.WriteString(r.Stdin, keys)
	Must(r.T, err)
}

// AwaitStopped takes matches whose first group is a pid.
func (s *Shell) AwaitStopped(pids [][]string) {
	s.T.Helper()
	for _, pid := range pids {
		Await(s.T, "the ranks to stop", func() bool {
			return s.Run("grep -q 'State:.T' /proc/%s/status", pid[1]).Status == 0
		})
	}
}
