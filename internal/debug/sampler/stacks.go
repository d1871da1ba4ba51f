package sampler

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/frames"
	"tutti/internal/debug/profile"
	"tutti/internal/debug/symbols"
	"tutti/internal/debug/tracer"
	"tutti/internal/debug/unwind"
	"tutti/internal/sys/proc"
)

// stopLimit is how long a round waits for a thread that cannot stop.
const stopLimit = time.Second

// program is the process of a rank whose main thread is sampled.
type program struct {
	proc.Info
	mapped mapping
	// conflict is why it must not be stopped, or "".
	conflict string
	// cpu is the main thread's at the last round, and place where in the program's own code that has found it.
	cpu   time.Duration
	place frames.Raw

	// refusal is the latest error of some refused samples.
	refusal         error
	refused, gotten int
}

func (p *program) problem() string {
	switch {
	case p.conflict != "":
		return p.conflict
	case p.mapped.isHidden:
		return "its memory may not be read"
	case p.refused > p.gotten+1: // The last may have come as it ended.
		return p.refusal.Error()
	}
	return ""
}

// mapping is a process's map, as it was when its address space had some size.
type mapping struct {
	space symbols.Space
	size  uint64
	// hasMPI means that it has a library, and isStatic that this is a part of its own file.
	hasMPI, isStatic bool
	// isHidden means that the process is set-ID, or has made itself undumpable.
	isHidden bool
}

// stackReader takes the samples. All ranks share what it has read of their files.
type stackReader struct {
	stopper *tracer.Stopper
	walker  unwind.Process
	names   symbols.Resolver
	judge   judge
	// definesMPI and conflicts are by a program's file.
	definesMPI map[frames.FileID]bool
	conflicts  map[string]string
	// usesTracers means that some ranks have one of tutti's, which takes their snapshots.
	usesTracers bool
}

func newStackReader(stopper *tracer.Stopper) *stackReader {
	s := &stackReader{stopper: stopper, definesMPI: map[frames.FileID]bool{}, conflicts: map[string]string{}}
	s.judge = newJudge(&s.names)
	return s
}

// choose looks through wrappers, for the nearest process with an MPI library. Without one it takes the busiest.
func (s *stackReader) choose(r *rank, processes []proc.Info) {
	outdoesProgram := func(process proc.Info) bool { return outdoes(process.PID, r.program.PID) }
	isSettled := r.program.mapped.hasMPI && r.program.Alive() && !slices.ContainsFunc(processes, outdoesProgram)
	if len(processes) == 0 || isSettled {
		return
	}

	best, mapped := processes[0], mapping{}
	for i, process := range processes {
		if mapped.hasMPI && !outdoes(process.PID, best.PID) {
			continue
		}

		known, isKnown := r.mappings[process.PID]
		if !isKnown || known.size != process.Size {
			known = s.mappingOf(process)
		}
		r.remember(process.PID, known, len(processes))

		if i == 0 || known.hasMPI || !mapped.hasMPI && process.CPU > best.CPU {
			best, mapped = process, known
		}
	}

	p := &r.program
	runs, _ := proc.RunsOf(best.PID, best.PID)
	if best.PID != p.PID {
		p.cpu = runs.CPU
	}
	p.Info, p.mapped = best, mapped
	if mapped.hasMPI {
		p.conflict = s.conflictOf(best.PID)
	}
}

// outdoes reports whether a process runs another file than a second does, and has worked more. That tells a program
// from its wrapper where LD_PRELOAD gives both an MPI library. The workers that a program forks run the same file.
func outdoes(pid, other int) bool {
	if pid == other || fileOf(pid) == fileOf(other) {
		return false
	}
	runs, _ := proc.RunsOf(pid, pid)
	otherRuns, _ := proc.RunsOf(other, other)
	return runs.CPU > otherRuns.CPU
}

func fileOf(pid int) string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return path
}

// remember keeps a map from being read again until its size changes.
func (r *rank) remember(pid int, m mapping, processes int) {
	if r.mappings == nil || len(r.mappings) > 2*processes {
		r.mappings = map[int]mapping{}
	}
	r.mappings[pid] = m
}

func (s *stackReader) mappingOf(process proc.Info) mapping {
	m := mapping{space: symbols.SpaceOf(process.PID), size: process.Size}
	m.hasMPI = m.space.Mentions("/libmpi")
	if len(m.space.Maps) == 0 {
		_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", process.PID))
		m.isHidden = os.IsPermission(err) && !process.Dying && process.Alive()
		return m
	}
	if m.hasMPI {
		return m
	}

	file := m.space.Locate(m.space.Maps[0].Start, true)
	defines, known := s.definesMPI[file.ID]
	if !known {
		defines = new(symbols.Resolver).Defines(file, "MPI_Comm_rank", "PMPI_Comm_rank")
		s.definesMPI[file.ID] = defines
	}
	m.hasMPI, m.isStatic = defines, defines
	return m
}

// conflictOf reads a program's symbols once, since its ranks have like variables too.
func (s *stackReader) conflictOf(pid int) string {
	path := fileOf(pid)
	conflict, known := s.conflicts[path]
	if !known {
		conflict = tracer.Disturbs(pid)
		s.conflicts[path] = conflict
	}
	return conflict
}

// sample leaves out a rank that is stopped, and one in MPI_Init.
func (s *stackReader) sample(ranks []*rank, give func(*rank, profile.Sample)) {
	byPID, cpus := map[int]*rank{}, map[int]float64{}
	var threads []int
	for _, r := range ranks {
		p := &r.program
		info, alive := proc.Inspect(p.PID)
		runs, counted := proc.RunsOf(p.PID, p.PID)
		if !alive || !counted || info.Born != p.Born || info.Stopped || info.Zombie || info.Dying {
			continue
		}

		cpu := (runs.CPU - p.cpu).Seconds()
		p.Info, p.cpu, p.place = info, runs.CPU, frames.Raw{}
		if !p.mapped.hasMPI || p.conflict != "" || r.Untraced != "" {
			give(r, glance(p.PID, cpu))
			continue
		}
		threads, byPID[p.PID], cpus[p.PID] = append(threads, p.PID), r, cpu
	}

	for _, taken := range s.stopper.Take(threads, stopLimit) {
		r := byPID[taken.Thread]
		sample, counts := s.examine(&r.program, taken, cpus[taken.Thread])
		if counts {
			give(r, sample)
		}
	}
}

// glance stops nobody, and so knows only of a thread that sleeps what it does.
func glance(pid int, cpu float64) profile.Sample {
	snapshot, sleeps := unwind.SnapshotAsleep(pid)
	if !sleeps {
		return profile.Sample{CPU: cpu, Activity: profile.Computing}
	}
	return profile.Sample{CPU: cpu, Activity: activityInCall(pid, snapshot), Asleep: true}
}

func (s *stackReader) examine(p *program, taken tracer.Taken, cpu float64) (sample profile.Sample, counts bool) {
	if errors.Is(taken.Err, unix.EPERM) || errors.Is(taken.Err, unix.ENOSYS) {
		taken = tracer.TakeFromTracer(p.PID, stopLimit)
		s.usesTracers = s.usesTracers || taken.Err == nil
	}
	if errors.Is(taken.Err, tracer.ErrForbidden) || errors.Is(taken.Err, tracer.ErrDebugged) {
		p.refusal, p.refused = taken.Err, p.refused+1
		return glance(p.PID, cpu), true
	}
	if taken.Err != nil {
		return profile.Sample{}, false
	}

	p.gotten++
	stack, whole := s.walk(p, taken.Snapshot)
	if !whole && p.mapped.size != p.Size { // It may have loaded a library.
		p.mapped.space, p.mapped.size = symbols.SpaceOf(p.PID), p.Size
		stack, _ = s.walk(p, taken.Snapshot)
	}

	found := s.judge.stack(stack, p.mapped.isStatic)
	p.place = found.place
	sample = found.sample(p.PID, taken.Snapshot)
	sample.CPU = cpu
	return sample, !found.isStarting
}

func (s *stackReader) walk(p *program, snapshot unwind.Snapshot) (stack []frames.Raw, whole bool) {
	s.walker.Remap(p.mapped.space)
	return s.walker.Walk(p.PID, snapshot)
}
