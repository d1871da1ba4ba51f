package node

import (
	"testing"

	"tutti/internal/job/topo"
	"tutti/internal/start"
)

func TestANodeKeepsToTheCoresThatWereNamed(t *testing.T) {
	set := func(list string) topo.Set {
		cpus, err := topo.ParseSet(list)
		if err != nil {
			t.Fatal(err)
		}
		return cpus
	}
	whole := topo.Flat(set("0-7"))

	for _, c := range []struct {
		grant         *start.Grant
		allowed, want string
		warnings      int
	}{
		{nil, "0-7", "0-7", 0},
		{&start.Grant{Size: 2}, "0-7", "0-7", 0},
		{&start.Grant{CPUs: set("2,5")}, "0-7", "2,5", 0},
		{&start.Grant{CPUs: set("2,5")}, "4-7", "5", 0},
		{&start.Grant{CPUs: set("2")}, "4-7", "4-7", 1},
		{&start.Grant{Cores: []start.GrantedCore{{Core: 3}, {Core: 6}}}, "2-7", "3,6", 0},
	} {
		got, warnings := withinGrant(c.grant, whole, whole.Restrict(set(c.allowed)))
		if got.All().String() != c.want || len(warnings) != c.warnings {
			t.Errorf("%+v within %s: got %s and %q", c.grant, c.allowed, got.All(), warnings)
		}
	}
}
