package container

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
)

func find(line string, env ...string) Use { return Find(strings.Fields(line), "", env) }

func TestOnlyTheUserAsksForASharedContainer(t *testing.T) {
	for line, want := range map[string]bool{
		"apptainer exec a.sif app":                                 false,
		"apptainer exec a.sif app --sharens":                       false,
		"apptainer exec --sharens=false a.sif app":                 false,
		"apptainer exec --sharens instance://one app":              false,
		"apptainer exec -B/e --env=A=1 --sharens a.sif app":        true,
		"/bin/singularity -s run -B /data -eo o --sharens a.sif x": true,
	} {
		if got := find(line).AsksToShare(); got != want {
			t.Errorf("%s: got %v, want %v", line, got, want)
		}
	}
	if !find("apptainer exec a.sif app", "APPTAINER_SHARENS=1").AsksToShare() {
		t.Error("APPTAINER_SHARENS=1 has no effect, want that of the flag")
	}
}

func TestOnlyACleanEnvironmentGetsCopies(t *testing.T) {
	inherited := job.Env{"MINE=1", "PMI_SIZE=2", "APPTAINERENV_CHOSEN=mine"}
	env := inherited.With(job.Env{"PMI_FD=16", "CHOSEN=ours", "ODD=$(id)", "PWD=/"})
	for line, want := range map[string]string{
		"apptainer exec -B/e a.sif app -e": "",
		"apptainer exec -ce a.sif app":     "APPTAINERENV_PMI_FD=16 APPTAINERENV_PMI_SIZE=2",
		"sh -c singularity exec a.sif app": "APPTAINERENV_PMI_FD=16 APPTAINERENV_PMI_SIZE=2 SINGULARITYENV_PMI_FD=16 SINGULARITYENV_PMI_SIZE=2",
	} {
		added := find(line).Forward(slices.Clone(env), inherited)[len(env):]
		if got := strings.Join(slices.Sorted(slices.Values(added)), " "); got != want {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestRanksThatAreApartDoWithoutSingleCopies(t *testing.T) {
	use, user := find("apptainer exec -c a.sif app"), job.Env{"UCX_TLS=tcp", "APPTAINER_BIND=/data"}
	shared, apart := use.Settings(Shared, "/tmp/job", user), use.Settings(Apart, "/tmp/job", user)
	if !slices.Equal(shared, job.Env{"APPTAINER_BIND=/data,/tmp/job"}) {
		t.Errorf("got %q", shared)
	}
	if apart.Get("MPIR_CVAR_CH4_CMA_ENABLE") != "0" || apart.Has("UCX_TLS") || apart.Has("APPTAINER_SHARENS") {
		t.Errorf("got %q", apart)
	}
	for line, want := range map[string]bool{"ch-run img -- app": true, "ch-run --join img -- app": false, "app": false} {
		if got := find(line).Settings(Apart, "/scratch", nil); len(got) > 0 != want {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestOneProgramsContainerCostsAllTheirSingleCopies(t *testing.T) {
	for programs, want := range map[string]bool{
		"app:apptainer exec a.sif app": true, "app:docker run img": true, "app:ch-run --join img": true,
		"ch-run --join img:app": true, "ch-run --join img a:ch-run -j img b": false, "app:other": false,
	} {
		first, second, _ := strings.Cut(programs, ":")
		use := find(first).Among([]Use{find(first), find(second)})
		if got := use.Settings(Apart, "/tmp/job", nil); got.Has("MPIR_CVAR_CH4_CMA_ENABLE") != want {
			t.Errorf("%s: got %q", programs, got)
		}
	}
}

func ignoresTheProgramsWords(t *rapid.T) {
	word := rapid.OneOf(rapid.SampledFrom([]string{"exec", "run", "-", "--", "-B", "-eB", "--sharens"}), rapid.String())
	words := rapid.SliceOf(word).Draw(t, "words")
	Find(append([]string{"apptainer"}, words...), "", nil)

	use := Find(append([]string{"apptainer", "exec", "a.sif"}, words...), "", nil)
	if use.AsksToShare() || use.clean || use.confined {
		t.Fatalf("got %+v, want no flag taken from the words after the image", use)
	}
}

func TestTheWordsAfterTheImageAreNoFlags(t *testing.T) { rapid.Check(t, ignoresTheProgramsWords) }

func FuzzFind(f *testing.F) { f.Fuzz(rapid.MakeFuzz(ignoresTheProgramsWords)) }
