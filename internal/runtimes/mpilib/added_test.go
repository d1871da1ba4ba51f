package mpilib

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
)

func undone(env job.Env) job.Env {
	unset, restore := Undo(env)
	kept := env.Without(func(name string) bool { return slices.Contains(unset, name) })
	return slices.Sorted(slices.Values(kept.With(restore)))
}

func TestUndoGivesBackTheUsersEnvironment(t *testing.T) {
	entry := rapid.StringMatching(`[A-D]=[a-c=&;%+,^ \né]{0,5}`)
	someEnv := rapid.Map(rapid.SliceOfN(entry, 0, 4), func(entries []string) job.Env { return job.Env{}.With(entries) })

	rapid.Check(t, func(t *rapid.T) {
		users := someEnv.Draw(t, "the user's")
		ranks := Add(Add(users, someEnv.Draw(t, "first")), someEnv.Draw(t, "second"))

		got := undone(ranks)
		if !slices.Equal(got, slices.Sorted(slices.Values(users))) {
			t.Fatalf("%q became %q", ranks, got)
		}
	})
}

func TestWhatARankChangesIsItsOwn(t *testing.T) {
	ranks := Add(job.Env{"A=user"}, job.Env{"A=tutti", "B=tutti", "C=tutti"})
	changed := ranks.Without(job.Names("A")).With(job.Env{"B=rank"})

	got := undone(changed)
	if !slices.Equal(got, job.Env{"B=rank"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzUndo(f *testing.F) {
	f.Add("A=1&A=2&B&%zz")
	f.Fuzz(func(t *testing.T, record string) {
		got := undone(job.Env{"A=1", addedVariable + "=" + record})
		if len(got.Without(job.Names("A", addedVariable))) > 0 {
			t.Fatalf("%q brings in %q", record, got)
		}
	})
}
