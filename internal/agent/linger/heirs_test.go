package linger

import (
	"slices"
	"testing"

	"tutti/internal/sys/proc"
)

func TestWhichOrphansMayBeTheChildOfSetsid(t *testing.T) {
	const born, ended = 1000, 5000
	detached := func(born uint64) proc.Info { return proc.Info{PID: 20, Group: 20, Session: 20, Born: born} }
	for name, c := range map[string]struct {
		orphan          proc.Info
		hasWaited, want bool
	}{
		"born at the end":               {orphan: detached(ended), hasWaited: true, want: true},
		"heard of late":                 {orphan: detached(born + 1), want: true},
		"a daemon before setsid -w":     {orphan: detached(born + 1), hasWaited: true},
		"a daemon that has only forked": {orphan: proc.Info{PID: 20, Session: 20, Born: ended, Forked: true}},
		"older than the rank":           {orphan: detached(born - 1)},
		"born later":                    {orphan: detached(ended + 1)},
		"about to detach":               {orphan: proc.Info{PID: 20, Group: 10, Name: "setsid", Born: ended}, want: true},
		"about to detach, of another":   {orphan: proc.Info{PID: 20, Group: 11, Name: "setsid", Born: ended}},
		"a child that stays in a group": {orphan: proc.Info{PID: 20, Group: 10, Name: "cp", Born: ended}},
	} {
		setsid := proc.Info{PID: 10, Group: 10, Born: born, HasWaited: c.hasWaited}
		if got := mayBeChildOf(setsid, ended, c.orphan); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestTheLikeliestChildLivesHasTheRanksVariablesAndIsYoung(t *testing.T) {
	rising := []orphan{
		{proc.Info{PID: 9, Born: 9, Zombie: true}, unreadable},
		{proc.Info{PID: 8, Born: 8}, anyones},
		{proc.Info{PID: 7, Born: 1}, own},
		{proc.Info{PID: 2, Born: 2}, own},
		{proc.Info{PID: 3, Born: 2}, own},
	}
	sorted := slices.Clone(rising)
	slices.Reverse(sorted)
	slices.SortStableFunc(sorted, byLikelihood)
	if !slices.Equal(sorted, rising) {
		t.Errorf("got the order %v", sorted)
	}
}

func TestAProcessInTheBackgroundIsTheChildOfSetsidOnlyIfNoOtherCanBe(t *testing.T) {
	const intAndQuit = 0b110
	monitor, work := orphan{Info: proc.Info{PID: 1, Ignored: intAndQuit}}, orphan{Info: proc.Info{PID: 2}}
	for name, c := range map[string]struct {
		setsid           proc.Info
		candidates, want []orphan
	}{
		"beside another": {candidates: []orphan{monitor, work}, want: []orphan{work}},
		"alone":          {candidates: []orphan{monitor}, want: []orphan{monitor}},
		"after a wait":   {setsid: proc.Info{HasWaited: true}, candidates: []orphan{monitor}},
		"like its rank":  {proc.Info{HasWaited: true, Ignored: intAndQuit}, []orphan{monitor}, []orphan{monitor}},
	} {
		if got := withoutBackground(c.setsid, c.candidates); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
