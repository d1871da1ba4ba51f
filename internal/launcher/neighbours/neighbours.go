// Package neighbours lets one user's launches on one host see what each other uses.
//
// It has no file, so a launch that dies leaves nothing and frees its cores at once. Each keeps its entry in memory that
// the others read through /proc, which works also while it is stopped. The name of an abstract socket says where.
package neighbours

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/usersock"
)

// turnLimit bounds the wait for a launch that was stopped in its turn.
const turnLimit = 2 * time.Second

// Use is what one launch has on one host.
type Use struct {
	Host  string
	Ranks int
	// Seats have only their CPUs. They may be fewer than Ranks.
	Seats []job.Seat
	// Holds has all its GPUs, and Launch is the name by which its ranks know it.
	Holds  []job.GPUHold
	Launch string
}

// Ledger is one launch's view. Close must follow Open.
type Ledger struct {
	prefix string
	entry  *os.File
	notice *usersock.Listener
}

// Open returns the ledger of the launches that give the same scope.
func Open(scope string) *Ledger {
	sum := sha256.Sum256([]byte(scope))
	return &Ledger{prefix: fmt.Sprintf("@tutti-ledger-%d-%x-", os.Geteuid(), sum[:6])}
}

// Turn shows choose what the others use, and records what it returns, while no other launch has its turn.
// A ledger that cannot be used shows nothing.
//
// The lock gives way after a time, so a launch that takes GPUs looks again once it has recorded them. Of two that
// chose at once, at least one then sees the other, and calls choose again.
func (l *Ledger) Turn(choose func(others []Use) (own []Use)) {
	const maxRounds = 16
	unlock := usersock.Lock(l.prefix+"turn", time.Now().Add(turnLimit), nil)
	defer unlock()

	others := l.read()
	for range maxRounds {
		own := choose(others)
		if own == nil {
			return
		}
		_ = l.write(own) // the others then do without
		if !slices.ContainsFunc(own, func(use Use) bool { return len(use.Holds) > 0 }) {
			return
		}

		before := others
		others = l.read()
		if !gainedHolds(before, others) {
			return
		}
	}
}

func gainedHolds(before, after []Use) bool {
	type key struct {
		launch, host string
		job.GPUHold
	}
	known := map[key]bool{}
	for _, use := range before {
		for _, hold := range use.Holds {
			known[key{use.Launch, use.Host, hold}] = true
		}
	}

	return slices.ContainsFunc(after, func(use Use) bool {
		isNew := func(hold job.GPUHold) bool { return !known[key{use.Launch, use.Host, hold}] }
		return slices.ContainsFunc(use.Holds, isNew)
	})
}

// read leaves out this process and those above it: a rank that runs a launch only waits for it.
func (l *Ledger) read() (uses []Use) {
	names, _ := usersock.Names(l.prefix)
	lineage := map[int]bool{}
	for info, alive := proc.Inspect(os.Getpid()); alive && len(names) > 1; info, alive = proc.Inspect(info.Parent) {
		lineage[info.PID] = true
	}

	for _, name := range names {
		var pid, fd int
		_, err := fmt.Sscanf(strings.TrimPrefix(name, l.prefix), "%d-%d", &pid, &fd)
		if err == nil && !lineage[pid] {
			uses = append(uses, l.readEntry(pid, fd)...)
		}
	}
	return uses
}

// readEntry trusts nothing in a socket's name, which any user can choose.
func (l *Ledger) readEntry(pid, fd int) (uses []Use) {
	const maxEntry = 64 << 20
	path := fmt.Sprintf("/proc/%d/fd/%d", pid, fd)
	target, _ := os.Readlink(path)
	if !strings.HasPrefix(target, "/memfd:"+l.prefix) {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()

	var stat unix.Stat_t
	err = unix.Fstat(int(file.Fd()), &stat)
	if err != nil || int(stat.Uid) != os.Geteuid() {
		return nil
	}
	err = json.NewDecoder(io.LimitReader(file, maxEntry)).Decode(&uses)
	if err != nil {
		return nil
	}
	return uses
}

func (l *Ledger) write(own []Use) error {
	l.Close()
	fd, err := unix.MemfdCreate(l.prefix, unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	l.entry = os.NewFile(uintptr(fd), "ledger")

	err = json.NewEncoder(l.entry).Encode(own)
	if err != nil {
		return err
	}
	l.notice, err = usersock.Listen(fmt.Sprintf("%s%d-%d", l.prefix, os.Getpid(), fd))
	return err
}

// Close withdraws the launch's entry.
func (l *Ledger) Close() {
	if l.notice != nil {
		_ = l.notice.Close()
	}
	if l.entry != nil {
		_ = l.entry.Close()
	}
	l.entry, l.notice = nil, nil
}
