package linger

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tutti/internal/sys/proc"
)

const grace = 10 * time.Second

// actor is a process of a simulated node. It ends after a time, counted from the end of its input if it has one.
type actor struct {
	name, parent  string
	reads, writes uint64
	daemon        bool
	// from is when it starts. A lasts of zero means that it never ends by itself.
	from, lasts time.Duration
	immortal    bool
}

// stage runs some actors under the rules.
type stage struct {
	actors []actor
	gone   map[string]bool
	// worksFrom is when each actor's input ended.
	worksFrom map[string]time.Duration
}

func (s *stage) pidOf(name string) int {
	return 100 + slices.IndexFunc(s.actors, func(a actor) bool { return a.name == name })
}

func (s *stage) look(at time.Duration) (processes []process) {
	for _, a := range s.actors {
		if at < a.from || s.gone[a.name] {
			continue
		}
		waits := a.reads != 0 && slices.ContainsFunc(s.actors, func(other actor) bool {
			return other.writes == a.reads && !s.gone[other.name]
		})
		if _, works := s.worksFrom[a.name]; !works && !waits {
			s.worksFrom[a.name] = at
		}
		if !waits && a.lasts > 0 && at >= s.worksFrom[a.name]+a.lasts {
			s.gone[a.name] = true
			continue
		}

		p := process{Info: proc.Info{PID: s.pidOf(a.name), Parent: s.pidOf(a.parent), Name: a.name}, daemon: a.daemon}
		if a.reads != 0 {
			p.inputs = []proc.Pipe{{Inode: a.reads}}
		}
		if a.writes != 0 {
			p.outputs = []proc.Pipe{{Inode: a.writes}}
		}
		processes = append(processes, p)
	}
	return processes
}

// play says who is killed and when the wait ends, in whole seconds.
func play(keepDaemons bool, actors []actor) string {
	s := stage{actors: actors, gone: map[string]bool{}, worksFrom: map[string]time.Duration{}}
	r := rules{grace: grace, keepDaemons: keepDaemons}
	var log []string
	for at := time.Duration(0); at < time.Hour; at += 100 * time.Millisecond {
		d := r.decide(time.Unix(0, 0).Add(at), s.look(at))
		for _, p := range d.kill {
			s.gone[p.Name] = !actors[p.PID-100].immortal
			log = append(log, fmt.Sprintf("%s@%d", p.Name, at/time.Second))
		}
		if d.over {
			return strings.Join(append(log, fmt.Sprintf("over@%d", at/time.Second)), " ")
		}
	}
	return "no end"
}

func TestEachKindOfProcessGetsItsTime(t *testing.T) {
	const long = 100 * time.Second
	gzip := actor{name: "gzip", reads: 1, lasts: long}
	for _, c := range []struct {
		name, want  string
		keepDaemons bool
		actors      []actor
	}{
		{name: "nothing", want: "over@0"},
		{name: "a daemon is left to the sweep", want: "over@0", actors: []actor{{name: "agent", daemon: true}}},
		{name: "a filter", want: "over@100", actors: []actor{gzip}},
		{name: "a pipeline", want: "over@200", actors: []actor{gzip, {name: "sort", reads: 2, writes: 1, lasts: long}}},
		{name: "a filter's later child", want: "over@150",
			actors: []actor{gzip, {name: "scp", parent: "gzip", from: long / 2, lasts: long}}},
		{name: "a short copy", want: "over@9", actors: []actor{{name: "cp", lasts: 9 * time.Second}}},
		{name: "a monitor", want: "top@10 over@10", actors: []actor{{name: "top"}}},
		{name: "a monitor that holds a filter's pipe", want: "top@10 over@110",
			actors: []actor{gzip, {name: "top", writes: 1}}},
		{name: "a daemon that holds it", want: "agent@0 over@100",
			actors: []actor{gzip, {name: "agent", daemon: true, writes: 1}}},
		{name: "a kept daemon that holds it", want: "gzip@10 over@10", keepDaemons: true,
			actors: []actor{gzip, {name: "agent", daemon: true, writes: 1}}},
		{name: "a script that goes on after its filter", want: "over@105", actors: []actor{
			{name: "sh", lasts: long + 5*time.Second}, {name: "gzip", parent: "sh", reads: 1, lasts: long},
			{name: "mv", parent: "sh", from: long, lasts: 5 * time.Second},
		}},
		{name: "a loop's later pipeline", want: "sh@10 grep@10 over@10",
			actors: []actor{{name: "sh"}, {name: "grep", parent: "sh", from: time.Second, reads: 1}}},
		{name: "two that wait for each other", want: "a@10 b@10 over@10",
			actors: []actor{{name: "a", reads: 1, writes: 2}, {name: "b", reads: 2, writes: 1}}},
		{name: "one that cannot be killed", want: "stuck@10 over@11", actors: []actor{{name: "stuck", immortal: true}}},
	} {
		if got := play(c.keepDaemons, c.actors); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestADaemonLastsAsLongAsTheChildThatStartedIt(t *testing.T) {
	helper := actor{name: "orted", parent: "app", daemon: true}
	got := play(false, []actor{{name: "app", lasts: 5 * time.Second}, helper})
	if strings.Contains(got, "orted@") {
		t.Errorf("got %q, want orted to stay until app has ended", got)
	}
}

func TestASuspensionDoesNotUseUpTheGracePeriod(t *testing.T) {
	r := rules{grace: grace}
	copying := []process{{Info: proc.Info{PID: 100, Name: "cp"}}}
	resumed := time.Unix(0, 0).Add(time.Hour)
	r.decide(time.Unix(0, 0), copying)

	after := time.Duration(0)
	for after < time.Hour && len(r.decide(resumed.Add(after), copying).kill) == 0 {
		after += time.Second
	}
	if after != grace {
		t.Errorf("got a kill %v after the suspension, want %v", after, grace)
	}
}

func TestOnlyADaemonThatNeverRestsIsWaitedForAndNamed(t *testing.T) {
	for restsAt, want := range map[time.Duration]int{0: 0, DaemonTime / 2: 0, time.Hour: 1} {
		r := rules{grace: grace}
		var d decision
		at := time.Duration(0)
		for ; !d.over && len(d.kill) == 0; at += DaemonTime / 10 {
			daemon := process{Info: proc.Info{PID: 100}, daemon: true, atWork: at < restsAt}
			d = r.decide(time.Unix(0, 0).Add(at), []process{daemon})
		}
		if len(d.working) != want || at > 2*DaemonTime {
			t.Errorf("resting at %v: %d named after %v, want %d at once", restsAt, len(d.working), at, want)
		}
	}
}

func TestADaemonThatHoldsTheRanksOutputIsNamed(t *testing.T) {
	r := rules{grace: grace}
	daemons := []process{
		{Info: proc.Info{PID: 100}, daemon: true},
		{Info: proc.Info{PID: 101}, daemon: true, holdsOutput: true},
	}

	began := time.Unix(0, 0)
	first, later := r.decide(began, daemons), r.decide(began.Add(DaemonTime+1), daemons)
	if first.over || len(first.kill) > 0 {
		t.Errorf("got %+v at first, want time for its last output", first)
	}
	if len(later.kill) != 2 || len(later.holding) != 1 || later.holding[0].PID != 101 {
		t.Errorf("got %+v later, want both killed and one named", later)
	}
}
