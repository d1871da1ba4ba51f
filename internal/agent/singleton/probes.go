package singleton

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// cpuFolder has the first files that hwloc reads.
const cpuFolder = "/sys/devices/system/cpu"

// Probes tells when some process of the node probes the hardware. An MPI program that runs alone has no topology from
// its launcher, and so does that in MPI_Init. It belongs to one goroutine.
type Probes struct {
	folder *os.File
	news   chan os.Signal
}

// ListenForProbes uses dnotify, since a user may have only a few inotify descriptors. Close must follow.
func ListenForProbes() *Probes {
	// Nothing else in an agent uses this signal, and one that comes after Close is ignored.
	const carrier = syscall.SIGWINCH
	p := &Probes{news: make(chan os.Signal, 1)}
	signal.Notify(p.news, carrier)

	p.folder, _ = os.Open(cpuFolder) // Without it, Await only sleeps.
	_, _ = unix.FcntlInt(p.folder.Fd(), unix.F_SETSIG, int(carrier))
	return p
}

// Await returns after a time, or at once if there has been a probe since the last call began.
func (p *Probes) Await(limit time.Duration) (probed bool) {
	const accessed = 0x1 // This is DN_ACCESS, for one event.
	_, _ = unix.FcntlInt(p.folder.Fd(), unix.F_NOTIFY, accessed)

	select {
	case <-p.news:
		return true
	case <-time.After(limit):
		return false
	}
}

// Close ends the listening.
func (p *Probes) Close() {
	_ = p.folder.Close()
	signal.Stop(p.news)
}
