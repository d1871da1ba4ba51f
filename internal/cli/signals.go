package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
)

// The real-time signals, as the C library numbers them.
const firstRealTime, lastRealTime = 34, 64

func setGrace(p *parser, value string) (err error) {
	p.Command.Grace, err = duration(value)
	p.Command.Signals.GraceStated = true
	return err
}

// settleGrace gives PyTorch's ranks the time that torchrun does, in which they commonly save a checkpoint.
func settleGrace(c *job.Command) {
	if c.Settings.Framework == job.Torch && !c.Signals.GraceStated {
		c.Grace, c.Strictness.GraceAfterFailure = 30*time.Second, true
	}
}

func setForwardOnly(p *parser, value string) (err error) {
	p.Command.Signals.ForwardOnly, err = signalList(value)
	return err
}

// signalList reads names or numbers with commas between them. The word "none" is Open MPI's for an empty list.
func signalList(value string) ([]syscall.Signal, error) {
	if strings.EqualFold(value, "none") {
		return nil, nil
	}

	var list []syscall.Signal
	for word := range strings.SplitSeq(value, ",") {
		word = strings.TrimSpace(word)
		signal := signalNamed(word)
		switch {
		case signal == 0:
			return nil, job.Errorf("%q is not a signal", word).Advise("give names or numbers, as in TERM,WINCH,RTMIN+1")
		case signal == unix.SIGURG: // Go sends it to itself, and only Slurm's can be told from those
			return nil, job.Errorf("SIGURG is passed on only when Slurm sends it").Advise("leave it out: that needs no flag")
		case !canBePassedOn(signal):
			return nil, job.Errorf("%s cannot be passed on", job.SignalName(signal)).Advise("leave it out")
		}
		list = append(list, signal)
	}
	return list, nil
}

// signalNamed returns 0 for a word that names none.
func signalNamed(word string) syscall.Signal {
	name := strings.TrimPrefix(strings.ToUpper(word), "SIG")
	if known := unix.SignalNum("SIG" + name); known != 0 {
		return known
	}

	for number := 1; number <= lastRealTime; number++ {
		names := []string{strconv.Itoa(number)}
		if number >= firstRealTime {
			names = append(names, offset("RTMIN", number-firstRealTime), offset("RTMAX", number-lastRealTime))
		}
		if slices.Contains(names, name) {
			return syscall.Signal(number)
		}
	}
	return 0
}

func offset(base string, by int) string {
	if by == 0 {
		return base
	}
	return fmt.Sprintf("%s%+d", base, by)
}

// canBePassedOn leaves out the signals that cannot be caught, and those that the kernel, the C library or Go sends to
// a process for its own sake.
func canBePassedOn(signal syscall.Signal) bool {
	const firstOfLibc, lastOfLibc = 32, 33
	switch signal {
	case unix.SIGKILL, unix.SIGSTOP, unix.SIGCHLD, unix.SIGPIPE, unix.SIGPROF, unix.SIGTTIN, unix.SIGTTOU,
		unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGTRAP, unix.SIGSYS, firstOfLibc, lastOfLibc:
		return false
	}
	return true
}
