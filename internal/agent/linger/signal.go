package linger

import (
	"slices"
	"syscall"

	"tutti/internal/sys/proc"
)

// signalSparingFilters signals a rank and its group, but for the filters on its output. Those end with their input, and
// their death would lose that output and kill the rank with SIGPIPE. SIGKILL and job control's signals go to all.
func signalSparingFilters(rank *proc.Process, signal syscall.Signal) (inTime bool) {
	if slices.Contains([]syscall.Signal{syscall.SIGKILL, syscall.SIGTSTP, syscall.SIGCONT}, signal) {
		rank.Signal(signal)
		return !hasEnded(rank)
	}

	spared := outputFilters(membersOf(rank.Lineage()), usesMPI)
	switch {
	case rank.IsEnding() || hasEnded(rank): // The look may have missed its filters, so the signal comes too late.
		return false
	case len(spared) == 0:
		rank.Signal(signal)
	default:
		rank.SignalSparing(signal, spared)
	}
	return true
}

// member is one of a running rank's processes, with the pipes of its standard streams.
type member struct {
	pid, parent int
	// stdin is zero if that is no pipe, and outputs holds those of stdout and stderr.
	stdin   proc.Pipe
	outputs []proc.Pipe
}

// membersOf gives none for a rank that is only one process, as most are.
func membersOf(lineage []proc.Info) (members []member) {
	if len(lineage) < 2 {
		return nil
	}

	for _, info := range lineage {
		m := member{pid: info.PID, parent: info.Parent}
		for _, end := range proc.PipeEnds(info.PID) {
			switch {
			case end.Descriptor == syscall.Stdin && !end.Writes:
				m.stdin = end.Pipe
			case end.Descriptor <= syscall.Stderr && end.Writes:
				m.outputs = append(m.outputs, end.Pipe)
			}
		}
		members = append(members, m)
	}
	return members
}

// usesMPI is also true of a launcher in a pool's script, whose output is that of its ranks.
func usesMPI(pid int) bool {
	return proc.ReadMaps(pid).Mentions("/libmpi") || proc.RunsThisProgram(pid)
}

// outputFilters takes a rank and its descendants, each after its parent. It returns the pids of those that read the
// output of their own ancestor, of an MPI program or of another filter, and of their children. The reader of any other
// pipe may be the rank's program, as in `zcat input | app`.
func outputFilters(members []member, usesMPI func(pid int) bool) map[int]bool {
	parents, writers := map[int]int{}, map[proc.Pipe][]int{}
	for _, m := range members {
		parents[m.pid] = m.parent
		for _, pipe := range m.outputs {
			writers[pipe] = append(writers[pipe], m.pid)
		}
	}
	isAbove := func(ancestor, pid int) bool {
		for range members { // The bound is for a pid that was used again during the look.
			pid = parents[pid]
			if pid == ancestor || pid == 0 {
				break
			}
		}
		return pid == ancestor
	}

	filters := map[int]bool{}
	for found := true; found; {
		found = false
		for _, m := range members {
			feeds := func(writer int) bool { return filters[writer] || isAbove(writer, m.pid) || usesMPI(writer) }
			isNew := !filters[m.pid] && (filters[m.parent] || slices.ContainsFunc(writers[m.stdin], feeds))
			if isNew && !usesMPI(m.pid) {
				filters[m.pid], found = true, true
			}
		}
	}
	return filters
}
