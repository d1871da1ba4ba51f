package keeper

import (
	"bufio"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"tutti/internal/sys/crash"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/sigaction"
)

// newLifeline returns a pipe that brings an agent its keeper's crash.Notice, and then a byte for each of Slurm's
// signals. It ends when the keeper dies.
func newLifeline(notice crash.Notice) (proc.Channel, error) {
	lifeline, err := proc.PipeTo()
	if err == nil {
		_, err = lifeline.Ours.WriteString(notice.File + "\x00" + notice.Limits + "\x00") // it fits the pipe
	}
	return lifeline, err
}

// Relay writes one of Slurm's signals to a pipe, and drops it if a stopped reader has let that fill.
func Relay(pipe *os.File, signal syscall.Signal) {
	_ = pipe.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = pipe.Write([]byte{byte(signal)})
}

// relayedOn brings what Relay writes, for as long as this process lives.
func relayedOn(pipe io.Reader) <-chan sigaction.Arrival {
	arrivals := make(chan sigaction.Arrival)
	go readSignals(bufio.NewReader(pipe), func(signal syscall.Signal) {
		arrivals <- sigaction.Arrival{Signal: signal, At: time.Now()}
	})
	return arrivals
}

func readSignals(pipe io.ByteReader, signalled func(syscall.Signal)) {
	for {
		number, err := pipe.ReadByte()
		if err != nil {
			return
		}
		signalled(syscall.Signal(number))
	}
}

// follow reads a lifeline to its end.
func follow(lifeline io.Reader, signalled func(syscall.Signal)) crash.Notice {
	reader := bufio.NewReader(lifeline)
	field := func() string {
		text, _ := reader.ReadString(0) // a keeper that died so early had nothing to say
		return strings.TrimSuffix(text, "\x00")
	}
	notice := crash.Notice{File: field(), Limits: field()}

	readSignals(reader, signalled)
	return notice
}

// Watch is an agent's side. lifeline is that pipe, and the descriptor after it is the node's real stderr.
// signalled gets Slurm's signals to the keeper, died is called when that has gone, and release is for just before the
// agent's exit.
func Watch(lifeline int, signalled func(syscall.Signal), died func(fate string)) (release func()) {
	stderr, keeper := lifeline+1, os.Getppid()
	syscall.CloseOnExec(lifeline)
	syscall.CloseOnExec(stderr)

	told := make(chan struct{})
	go func() {
		notice := follow(proc.Pollable(lifeline), signalled)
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
