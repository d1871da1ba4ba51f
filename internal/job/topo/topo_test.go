package topo

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestSetSurvivesItsListForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := rapid.SliceOfNDistinct(rapid.IntRange(0, 300), 1, 200, rapid.ID).Draw(t, "members")
		parsed, err := ParseSet(SetOf(members...).String())
		if slices.Sort(members); err != nil || !slices.Equal(slices.Collect(parsed.All()), members) || parsed.Len() != len(members) {
			t.Fatalf("got %v, %v", parsed, err)
		}
	})
}

func TestParseSetRefuses(t *testing.T) {
	for _, list := range []string{"", "a", "3-1", "1,", "-1", "1-2-3", "0-99999999"} {
		if set, err := ParseSet(list); err == nil {
			t.Errorf("%q gave %v", list, set)
		}
	}
}

func FuzzParseSet(f *testing.F) {
	f.Add("0-3,8")
	f.Fuzz(func(t *testing.T, list string) {
		if set, err := ParseSet(list); err == nil {
			if again, _ := ParseSet(set.String()); !slices.Equal(set, again) {
				t.Fatalf("%v became %v", set, again)
			}
		}
	})
}

func TestLocality(t *testing.T) {
	machine := &Topology{}
	for i := range 8 {
		machine.CPUs = append(machine.CPUs, CPU{ID: i/2 + i%2*4, In: [Levels]int{0, i / 4, i / 4, i / 2, Absent, i / 2, i}})
	}
	for _, c := range []struct {
		cpus  Set
		bound bool
		want  string
	}{
		{SetOf(2, 6), true, "SK0:L31:L22:CR2:HT4-5:NM1"},
		{SetOf(1, 2), true, "SK0:L30-1:L21-2:CR1-2:HT2,4:NM0-1"},
		{machine.All(), false, "SK0"},
		{SetOf(0, 1), false, "SK0:L30:NM0"},
	} {
		if got := machine.Locality(c.cpus, c.bound); got != c.want {
			t.Errorf("CPUs %v, bound %v: got %s, want %s", c.cpus, c.bound, got, c.want)
		}
	}
}

func TestRestrictedObjectsKeepTheirIndexes(t *testing.T) {
	whole := Flat(SetOf(2, 4, 6))
	part := whole.Restrict(SetOf(4, 6, 7))

	cores := part.Objects(Core)
	if len(cores) != 2 || cores[0][0].ID != 4 || cores[0][0].In[Core] != 1 {
		t.Errorf("got the cores %v", cores)
	}
	if len(part.Objects(Package)) != 0 {
		t.Errorf("a flat machine has the packages %v", part.Objects(Package))
	}
	if whole.All().String() != "2,4,6" {
		t.Errorf("the original became %v", whole.All())
	}
}
