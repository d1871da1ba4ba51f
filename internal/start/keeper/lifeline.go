package keeper

import (
	"bufio"
	"io"
	"os"
	"syscall"
	"time"

	"tutti/internal/runtimes/scratch"
	"tutti/internal/sys/crash"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/sigaction"
)

// Relay writes a scheduler's signal to a pipe, and drops it if a stopped reader has let that fill.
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

// Watch is an agent's side of its three descriptors from the keeper. The first, lifeline, is a pipe that brings a byte
// for each relayed signal and ends when the keeper dies. The next takes reports to the parent, and the last brings
// the keeper's dump if that crashes.
//
// Watch passes each signal to signalled, and calls died when the keeper has gone. The agent calls release just before
// it exits.
func Watch(lifeline int, node string, signalled func(syscall.Signal), died func(fate string)) (release func()) {
	reports, dump, keeper := lifeline+1, lifeline+2, os.Getppid()
	syscall.CloseOnExec(lifeline)
	syscall.CloseOnExec(reports)
	syscall.CloseOnExec(dump)

	told := make(chan struct{})
	var fate string
	go func() {
		defer close(told)
		crash.AwaitDump(proc.Pollable(dump), scratch.System().Temp, func(keepers string) {
			// sshd closes the link when the keeper dies, so this may be the only way to say why.
			fate = "tutti's keeper " + keepers
			_, _ = syscall.Write(reports, []byte(fateLine(node, fate)))
		})
	}()
	go func() {
		readSignals(bufio.NewReader(proc.Pollable(lifeline)), signalled)
		<-told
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
