package scratch

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tutti/internal/runtimes/mpilib"
)

// These files of a launch's directory say which shared memory is its own, to whoever cleans up. If one cannot be
// written, some shared memory may stay, and nothing worse follows.
const (
	// marksFile has a line for each name of a segment, or field of such a name, that is the launch's.
	marksFile = "segments.marks"
	// seenFile holds an observation.
	seenFile = "segments.seen"
	// diedFile is made by the keeper when the agent has died, and its ranks with it.
	diedFile = "agent.died"
)

// observation is what the agent's last look at /dev/shm showed.
type observation struct {
	// Keeper is the agent's parent, and Joined means that some rank has begun MPI_Init.
	Keeper int
	Joined bool
	// Own and Others hold the inodes of the segments that the launch's processes did and did not hold.
	Own, Others []uint64
}

// record is all that is known of a launch's segments.
type record struct {
	observation
	marks map[string]bool
	// died is when ranks were last killed, or zero.
	died time.Time
}

// owns reports whether a segment is the launch's.
func (r record) owns(s segment) bool {
	if r.isMarked(s) || slices.Contains(r.Own, s.id.inode) {
		return true
	}
	return !slices.Contains(r.Others, s.id.inode) && r.diedMaking(s)
}

func (r record) isMarked(s segment) bool {
	if r.marks[s.name] {
		return true
	}
	fields := strings.FieldsFunc(s.name, func(char rune) bool { return char == '.' || char == '_' })
	return mpilib.NamesItsJob(s.name) && slices.ContainsFunc(fields, func(field string) bool { return r.marks[field] })
}

// diedMaking is for a segment that has not been looked at. Only one that appeared in the moment before a rank's death
// can have escaped that, and its maker can then no longer be seen to hold it.
func (r record) diedMaking(s segment) bool {
	return r.Joined && s.private && !mpilib.NamesItsJob(s.name) && !s.changed.After(r.died)
}

func (d *Dir) readRecord() record {
	r := record{marks: map[string]bool{}}
	marks, _ := os.ReadFile(filepath.Join(d.Path, marksFile))
	for mark := range strings.FieldsSeq(string(marks)) {
		r.marks[mark] = true
	}

	r.observation = readObservation(d.Path)
	note, err := os.Stat(filepath.Join(d.Path, diedFile))
	if err == nil {
		r.died = note.ModTime()
	}
	return r
}

func readObservation(dir string) (seen observation) {
	text, _ := os.ReadFile(filepath.Join(dir, seenFile))
	_ = json.Unmarshal(text, &seen)
	return seen
}

func (d *Dir) appendMarks(marks []string) {
	file, err := os.OpenFile(filepath.Join(d.Path, marksFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, _ = file.WriteString(strings.Join(marks, "\n") + "\n")
		_ = file.Close()
	}
}

// writeObservation replaces the file in one step, since the agent may be killed at any time.
func (d *Dir) writeObservation(seen observation) {
	path := filepath.Join(d.Path, seenFile)
	text, _ := json.Marshal(seen)
	err := os.WriteFile(path+".new", text, 0o600)
	if err == nil {
		_ = os.Rename(path+".new", path)
	}
}

// NoteAgentsDeath is for a keeper whose agent and ranks have died, before its Sweep. below lists the processes that
// it has killed, among which a pool's daemon has the keepers of its jobs.
func (a Area) NoteAgentsDeath(below ...int) {
	for _, path := range a.Launches() {
		if keeper := readObservation(path).Keeper; keeper == os.Getpid() || slices.Contains(below, keeper) {
			_ = os.WriteFile(filepath.Join(path, diedFile), nil, 0o600)
		}
	}
}
