package linger

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/agent/singleton"
	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
)

const (
	// detacher forks and ends at once if it leads a process group, as a rank does.
	detacher = "setsid"
	// handoverTime is the most time between that fork and the news of that end.
	handoverTime = 2 * time.Second
)

// isIdentity tells the variables that differ between the ranks of a node.
var isIdentity = job.Names("TUTTI_RANK", "PMIX_NAMESPACE", "PMI_PORT")

// kinship is what a process's variables say of its rank, from the weakest claim to the strongest.
type kinship uint8

const (
	foreign kinship = iota
	// unreadable is a process that has ended, is in the midst of an exec, or hides its variables.
	unreadable
	// anyones is one that has lost those variables.
	anyones
	own
)

// search finds one rank's heirs among the orphans of all ranks.
type search struct {
	table       *proc.Table
	identity    job.Env
	grace       time.Duration
	keepDaemons bool
	// leavesNoWork means that the flags of the rank's setsid rule its child out.
	leavesNoWork bool
	// others holds the pids of the orphans that have turned out to be other ranks'.
	others map[int]bool
}

func newSearch(h Heritage) search {
	return search{
		table: h.Table, identity: h.Env.Only(isIdentity), grace: h.Grace, keepDaemons: h.KeepDaemons,
		leavesNoWork: leavesNoWork(h.Argv),
	}
}

// heirOf returns the heir of a process that has ended well, or nil.
func (s *search) heirOf(process *proc.Process, isStopped func() bool) *proc.Process {
	s.others = map[int]bool{}
	zombie, ended := process.Last()
	if zombie.Name == detacher && !s.keepDaemons && !s.leavesNoWork {
		child := s.detachedChild(zombie, ended)
		if child != nil {
			return child
		}
	}
	return s.mpiProgram(zombie, isStopped)
}

func (s *search) kinshipOf(pid int) kinship {
	env, whole := proc.Environ(pid)
	identity := job.Env(env).Only(isIdentity)
	switch {
	case !whole:
		return unreadable
	case slices.ContainsFunc(identity, func(entry string) bool { return !slices.Contains(s.identity, entry) }):
		return foreign
	case len(identity) == 0:
		return anyones
	}
	return own
}

// orphan is one that may be the rank's.
type orphan struct {
	proc.Info
	kinship kinship
}

// orphans lists the adopted processes that are in a group, or have left it, and that no other rank is known to own.
func (s *search) orphans(group int) (found []orphan) {
	session, _ := unix.Getsid(0)
	for _, pid := range s.table.Orphans() {
		if s.others[pid] {
			continue
		}
		itsGroup, _ := unix.Getpgid(pid)
		itsSession, _ := unix.Getsid(pid)
		detached := itsSession != session
		if itsGroup != group && itsGroup != pid && !detached || detached && s.keepDaemons {
			continue
		}

		kinship := s.kinshipOf(pid)
		info, present := proc.Inspect(pid)
		s.others[pid] = kinship == foreign
		if present && kinship != foreign && !isTracer(info) {
			found = append(found, orphan{info, kinship})
		}
	}
	return found
}

// detachedChild finds the process that setsid has forked. The kernel keeps no record of an orphan's first parent.
func (s *search) detachedChild(setsid proc.Info, ended uint64) *proc.Process {
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		candidates := s.orphans(setsid.Group)
		for _, zombie := range s.table.EndedOrphans() {
			candidates = append(candidates, orphan{zombie, unreadable})
		}
		candidates = slices.DeleteFunc(candidates, func(o orphan) bool { return !mayBeChildOf(setsid, ended, o.Info) })
		candidates = withoutBackground(setsid, candidates)
		if len(candidates) == 0 {
			return nil
		}

		inExec := func(o orphan) bool { return o.kinship == unreadable && !o.Zombie }
		if slices.ContainsFunc(candidates, inExec) && time.Since(began) < DaemonTime {
			continue
		}
		child := s.table.Claim(slices.MaxFunc(candidates, byLikelihood).Info)
		if child != nil {
			return child
		}
	}
}

// mayBeChildOf goes by the time of birth. A process that has waited for children may be `setsid --wait`, which leaves
// none, and its script may have started daemons before. One that has detached itself, as ssh-agent does, still runs
// its parent's program.
func mayBeChildOf(setsid proc.Info, ended uint64, process proc.Info) bool {
	earliest := setsid.Born
	if setsid.HasWaited {
		earliest = max(earliest, ended-min(ended, uint64(handoverTime/proc.Tick)))
	}

	isAboutToDetach := process.Name == detacher && process.Group == setsid.Group
	isDetached := process.Session == process.PID && (process.Name == detacher || !process.Forked)
	return process.Born >= earliest && process.Born <= ended && (isDetached || isAboutToDetach)
}

// withoutBackground drops the processes that a shell has started with &, which ignore SIGINT and SIGQUIT. A program
// may do that by itself, so they all stay if setsid must have left a child and there is no other.
func withoutBackground(setsid proc.Info, candidates []orphan) []orphan {
	const keyboard = 1<<(unix.SIGINT-1) | 1<<(unix.SIGQUIT-1)
	isInBackground := func(o orphan) bool {
		return o.Ignored&keyboard == keyboard && setsid.Ignored&keyboard != keyboard
	}

	others := slices.DeleteFunc(slices.Clone(candidates), isInBackground)
	if len(others) == 0 && !setsid.HasWaited {
		return candidates
	}
	return others
}

// byLikelihood puts the living above the dead, since to pass over one of those would lose its work, and the younger
// above the older.
func byLikelihood(a, b orphan) int {
	weight := func(o orphan) kinship {
		if o.Zombie {
			return foreign
		}
		return o.kinship
	}
	return cmp.Or(cmp.Compare(weight(a), weight(b)), cmp.Compare(a.Born, b.Born), cmp.Compare(a.PID, b.PID))
}

// progress is how near some processes are to being the rank's MPI program.
type progress uint8

const (
	idle progress = iota
	// busy processes may be about to load an MPI.
	busy
	loaded
	begun
)

// mpiProgram finds the orphan that is the rank's MPI program, or has it below. One that is still starting is given the
// time to show that.
func (s *search) mpiProgram(ended proc.Info, isStopped func() bool) *proc.Process {
	const soonest, latest = time.Millisecond, 50 * time.Millisecond
	for began := time.Now(); ; {
		waited, starting := time.Since(began), false
		for _, o := range s.orphans(ended.Group) {
			progress := s.progressOf(o)
			if progress == begun {
				return s.table.Claim(o.Info)
			}
			starting = starting || progress != idle
		}

		if !starting || waited >= s.grace || isStopped() {
			return nil
		}
		time.Sleep(min(max(waited/8, soonest), latest))
	}
}

// progressOf passes over what cannot join as the rank: a program without its variables, the ranks of another
// launcher, and a copy that an MPI program has forked.
func (s *search) progressOf(o orphan) (furthest progress) {
	if o.kinship == anyones {
		return idle
	}

	// Work is looked for first, since a program may load its MPI and then sleep. The children of one that has just
	// ended may not have been seen.
	if isAtWork(o.PID) || !o.Alive() {
		furthest = busy
	}
	for _, info := range familyBelow(o.PID) {
		if o.kinship == own && !info.Forked {
			furthest = max(furthest, s.progressInMPI(info))
		}
	}
	return furthest
}

func (s *search) progressInMPI(process proc.Info) progress {
	use := singleton.UseOf(process.PID)
	if use.Library == mpilib.Unknown {
		return idle
	}

	env, whole := proc.Environ(process.PID)
	switch {
	case !whole || use.Lacks(env) != "":
		return idle
	case use.IsAtWork(process.PID):
		return begun
	}
	return loaded
}
