package keeper

import (
	"io"
	"os"
	"strings"
	"syscall"

	"tutti/internal/crash"
	"tutti/internal/proc"
)

// newLifeline returns a pipe that brings an agent its keeper's crash.Notice, and ends when the keeper dies.
func newLifeline(notice crash.Notice) (proc.Channel, error) {
	lifeline, err := proc.PipeTo()
	if err == nil {
		_, err = lifeline.Ours.WriteString(notice.File + "\x00" + notice.Limits) // it fits the pipe
	}
	return lifeline, err
}

// Watch is an agent's side. lifeline is that pipe, and the descriptor after it is the node's real stderr.
// died is called when the keeper has gone, and release is for just before the agent's exit.
func Watch(lifeline int, died func(fate string)) (release func()) {
	stderr, keeper := lifeline+1, os.Getppid()
	syscall.CloseOnExec(lifeline)
	syscall.CloseOnExec(stderr)

	told := make(chan struct{})
	go func() {
		text, _ := io.ReadAll(proc.Pollable(lifeline))
		var notice crash.Notice
		notice.File, notice.Limits, _ = strings.Cut(string(text), "\x00")

		fate := "tutti's keeper was killed"
		if notice.Happened() {
			fate = "tutti's keeper " + notice.Fate()
		}
		// sshd closes the link when the keeper dies, so this may be the only way to say why.
		_, _ = syscall.Write(stderr, []byte(FateLine(fate)))
		close(told)
		died(fate)
	}()

	return func() {
		if os.Getppid() != keeper {
			<-told
			return
		}
		_ = syscall.Kill(keeper, syscall.SIGCONT) // if it was stopped, nobody else will ever wake it
	}
}
