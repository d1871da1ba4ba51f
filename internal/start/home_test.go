package start

import (
	"slices"
	"testing"

	"tutti/internal/job"
)

func TestAMovedRequestKeepsOnlyItsOwnChanges(t *testing.T) {
	first := Home{Env: job.Env{"WHO=a", "FIRST=1", "SET=old", "UNSET=1"}, Dir: "/a"}
	other := Home{Env: job.Env{"WHO=b", "OTHER=1", "SET=own", "UNSET=1"}, Dir: "/b"}
	spec := job.Spec{
		Env: job.Env{"WHO=a", "FIRST=1", "SET=new", "EMPTY="}, Dir: "/a",
		Apps: []job.App{{}, {Dir: "/a/x", RelativeDir: "x"}, {Dir: "/a/x"}},
	}

	moved := first.Move(spec, other)
	if want := (job.Env{"WHO=b", "OTHER=1", "SET=new", "EMPTY="}); !slices.Equal(moved.Env, want) {
		t.Errorf("got %q, want %q", moved.Env, want)
	}
	got := []string{moved.Dir, moved.Apps[0].Dir, moved.Apps[1].Dir, moved.Apps[2].Dir, spec.Apps[1].Dir}
	if want := []string{"/b", "", "/b/x", "/a/x", "/a/x"}; !slices.Equal(got, want) {
		t.Errorf("got the directories %q, want %q", got, want)
	}

	spec.Dir = "/elsewhere"
	if dir := first.Move(spec, other).Dir; dir != spec.Dir {
		t.Errorf("got %s for a request that has changed its directory, want %s", dir, spec.Dir)
	}
}

func TestASpawnMovesAsItsParentDid(t *testing.T) {
	first, other := Home{Dir: "/a"}, Home{Dir: "/b"}
	for _, c := range []struct{ dir, asked, want string }{
		{"/a/x", "x", "/b/x"},
		{"/a/./x/", "x", "/b/x"},
		{"/a", "/a", "/a"},
		{"/elsewhere/x", "x", "/elsewhere/x"},
	} {
		spec := job.Spec{Dir: c.dir, AskedDir: c.asked, Apps: []job.App{{Dir: c.dir + "/y", RelativeDir: "y"}}}
		moved := first.Move(spec, other)
		if moved.Dir != c.want || moved.Apps[0].Dir != c.want+"/y" {
			t.Errorf("%+v: got %s and %s", c, moved.Dir, moved.Apps[0].Dir)
		}
	}
}
