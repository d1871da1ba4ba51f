package sampler

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/frames"
	"tutti/internal/debug/profile"
	"tutti/internal/debug/symbols"
	"tutti/internal/debug/unwind"
	"tutti/internal/sys/proc"
)

// maxRemembered bounds each table of a judge.
const maxRemembered = 8192

// role is what an object is to a rank.
type role struct{ servesMPI, isOpenMP, isLoader, isOwn bool }

// judge tells from a stack what its thread is doing.
type judge struct {
	names *symbols.Resolver
	roles map[string]role
	// calls holds the MPI function at each address that has been looked up, or "".
	calls map[frames.Raw]string
}

func newJudge(names *symbols.Resolver) judge {
	return judge{names: names, roles: map[string]role{}, calls: map[frames.Raw]string{}}
}

// judgement is what a stack shows.
type judgement struct {
	isKnown, isStarting, inOpenMP bool
	// inFileCall means that the MPI call is one of MPI-IO.
	inMPI, inFileCall bool
	// place is the innermost frame of the program's own code.
	place frames.Raw
}

func (j judge) stack(stack []frames.Raw, isStatic bool) judgement {
	if len(stack) == 0 {
		return judgement{}
	}

	found := judgement{isKnown: true, inOpenMP: j.roleOf(stack[0]).isOpenMP}
	for _, raw := range slices.Backward(stack) {
		switch is := j.roleOf(raw); {
		case is.isLoader && !found.inMPI: // It is loading a library.
			return judgement{isStarting: true}
		case is.servesMPI, isStatic && !raw.Exact && j.callAt(raw) != "":
			call := j.callAt(raw)
			found.inMPI, found.inFileCall = true, strings.HasPrefix(call, "file_")
			found.isStarting = call == "init" || call == "init_thread" || call == "session_init"
			if call != "" { // A binding for another language may have a name of its own.
				return found
			}
		case is.isOwn && !found.inMPI:
			found.place = raw
		}
	}
	return found
}

func (j judge) roleOf(raw frames.Raw) role {
	is, known := j.roles[raw.Object]
	if known {
		return is
	}

	is = role{
		servesMPI: frames.ServesCalls(raw.Object), isOpenMP: frames.IsOfOpenMP(raw.Object),
		isOwn: frames.IsOwn(raw.Object), isLoader: strings.HasPrefix(filepath.Base(raw.Object), "ld-"),
	}
	if is.isOwn {
		j.names.Name(raw) // That opens it, and a container's files are gone once its rank is.
	}
	if len(j.roles) < maxRemembered {
		j.roles[raw.Object] = is
	}
	return is
}

// callAt gives the name of an MPI function in lower case and with no prefix, or "" for any other.
func (j judge) callAt(raw frames.Raw) string {
	if raw.Exact || !strings.Contains(raw.Object, "libmpi") && !j.roleOf(raw).isOwn {
		return ""
	}
	key := raw
	key.Root = ""
	call, known := j.calls[key]
	if known {
		return call
	}

	name := strings.TrimPrefix(strings.ToLower(j.names.Name(raw).Function), "p")
	call, isCall := strings.CutPrefix(strings.TrimRight(name, "_"), "mpi_")
	if !isCall {
		call = ""
	}
	if len(j.calls) == maxRemembered {
		clear(j.calls)
	}
	j.calls[key] = call
	return call
}

func (f judgement) sample(pid int, snapshot unwind.Snapshot) profile.Sample {
	s := profile.Sample{Asleep: snapshot.Asleep, Unwound: f.isKnown, InMPI: f.inMPI}
	inCall := snapshot.Call != unwind.NoCall
	switch {
	case f.inMPI && f.inFileCall && activityInCall(pid, snapshot) == profile.Transferring:
		s.Activity = profile.Transferring
	case f.inMPI && snapshot.Call == unix.SYS_SCHED_YIELD:
		s.Activity = profile.Yielding
	case f.inMPI && (inCall || snapshot.Asleep):
		s.Activity = profile.Calling
	case f.inMPI:
		s.Activity = profile.Polling
	case f.inOpenMP, !f.isKnown:
		s.Activity = profile.Waiting
	default:
		s.Activity = activityInCall(pid, snapshot)
	}
	return s
}

func activityInCall(pid int, snapshot unwind.Snapshot) profile.Activity {
	kind := func() uint16 { return proc.StatDescriptor(pid, int(int32(snapshot.First))).Mode & unix.S_IFMT }
	switch snapshot.Call {
	case unwind.NoCall, unix.SYS_CLOCK_GETTIME, unix.SYS_GETRUSAGE, unix.SYS_TIMES, unix.SYS_MMAP, unix.SYS_MUNMAP,
		unix.SYS_MREMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_BRK:
		return profile.Computing
	case unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP:
		return profile.Pausing
	case unix.SYS_READ, unix.SYS_READV: // On a pipe or a socket, that is a wait for another process.
		if kind() == unix.S_IFREG {
			return profile.Transferring
		}
	case unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_SENDFILE:
		if kind() != unix.S_IFSOCK {
			return profile.Transferring
		}
	case unix.SYS_PREAD64, unix.SYS_PWRITE64, unix.SYS_PREADV, unix.SYS_PWRITEV, unix.SYS_PREADV2, unix.SYS_PWRITEV2,
		unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_SYNC, unix.SYS_SYNCFS, unix.SYS_SYNC_FILE_RANGE, unix.SYS_MSYNC,
		unix.SYS_OPENAT, unix.SYS_CLOSE, unix.SYS_FTRUNCATE, unix.SYS_FALLOCATE, unix.SYS_COPY_FILE_RANGE,
		unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_GETDENTS64, unix.SYS_UNLINKAT, unix.SYS_FLOCK,
		unix.SYS_IO_GETEVENTS:
		return profile.Transferring
	}
	return profile.Waiting
}
