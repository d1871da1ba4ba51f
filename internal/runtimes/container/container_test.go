package container

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
)

func find(line string, env ...string) Use { return Find(strings.Fields(line), Program{}, env) }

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
	needs := Needs{
		Inherited: job.Env{"MINE=1", "PMI_SIZE=2", "APPTAINERENV_CHOSEN=mine", "RANK=0", "ZE_AFFINITY_MASK=1"},
		Always:    []string{"RANK"},
	}
	env := needs.Inherited.With(job.Env{"CHOSEN=ours", `ODD=$(id)\`, "PWD=/"})
	const others = " PMI_SIZE=2 RANK=0 ZE_AFFINITY_MASK=1"
	const escaped, literal = `ODD=\$(id)\\${0:+}` + others, `ODD=$(id)\` + others

	for line, want := range map[string]string{
		"apptainer exec -B/e a.sif app -e":                   "",
		"apptainer exec -ce a.sif app":                       escaped,
		"apptainer exec --containlibs a --no-env B -e a.sif": escaped,
		"apptainer exec --compat a.sif app":                  literal,
		"apptainer exec -e --no-eval a.sif app":              literal,
		"apptainer exec --oci a.sif app":                     literal,
	} {
		added := find(line).Forward(slices.Clone(env), needs)[len(env):]
		got := strings.ReplaceAll(strings.Join(slices.Sorted(slices.Values(added)), " "), "APPTAINERENV_", "")
		if got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestAWrapperGetsOnlyWhatARuntimeReads(t *testing.T) {
	use := Find([]string{"./job", "apptainer", "exec"}, Program{Script: true}, nil)
	added := use.Settings(Apart, "/scratch/job", nil)
	if others := added.Without(job.Names("APPTAINER*", "SINGULARITY*", "OMPI_OFF_*", "_*")); len(others) > 0 {
		t.Errorf("got %q, want nothing that the host's programs read", others)
	}

	offer := OfferOf(job.Env{"SECRET=word"}, Needs{}, true)
	for _, want := range []string{"SECRET", "CUDA_VISIBLE_DEVICES", "UCX_TLS=^cma"} {
		if !slices.Contains(offer.Entries, want) {
			t.Errorf("got %q, want %s among them", offer.Entries, want)
		}
	}
}

func TestAShimCompletesAnotherRuntimesFlags(t *testing.T) {
	const opened = "--network=host --ipc=host --pid=host img"
	for line, want := range map[string]string{
		"ch-run --join img":                "ch-run --join-tag=g --join-ct=2 --join img",
		"ch-run --join-tag=own img":        "ch-run --join-tag=own img",
		"podman run " + opened:             "podman run --env-file list " + opened,
		"podman run img":                   "podman run --env-file settings img",
		"podman --root x run img":          "podman --root x run --env-file settings img",
		"podman --transient-store run img": "podman --transient-store run --env-file settings img",
		"podman ps":                        "podman ps",
		"enroot start img":                 "enroot start --env KEPT img",
	} {
		call := Call{
			Argv: strings.Fields(line), Env: job.Env{"KEPT=1", "OTHER=1", "CUDA_VISIBLE_DEVICES=3"}, Root: true,
			Entries: []string{"KEPT", "GONE"}, Group: "g", Peers: "2",
		}
		argv, _ := call.completed()
		if got := strings.Join(argv, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCharliecloudsGroupIsOneProgramsRanks(t *testing.T) {
	const group = "--join-tag=g --join-ct=2 "
	for line, want := range map[string]bool{
		"--join img -- app": true, "-wj img app": true, "-b /a img --join -- app": true,
		"img -- make -j": false, "img make -j": false, "-b -j img": false, "--join --join-ct=4 img": false,
	} {
		argv := strings.Fields("ch-run " + line)
		use := Find(argv, Program{}, nil)
		handover := Handover{Group: "g", Peers: "2"}
		got := use.TakesFlags() && strings.Join(use.Command(argv, handover), " ") == "ch-run "+group+line
		if got != want {
			t.Errorf("%s: got a group: %v, want %v", line, got, want)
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
	for line, want := range map[string]bool{"ch-run img -- app": true, "ch-run --join img -- app": false} {
		if got := find(line).Settings(Apart, "/scratch", nil); len(got) > 0 != want {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestOneProgramsContainerCostsAllTheirSingleCopies(t *testing.T) {
	for programs, want := range map[string]bool{
		"app:apptainer exec a.sif app": true, "app:docker run img": true, "app:ch-run --join img": true,
		"ch-run --join img:app": true, "ch-run --join img a:ch-run -j img b": true, "app:other": false,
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
	Find(append([]string{"apptainer"}, words...), Program{}, nil)

	use := Find(append([]string{"apptainer", "exec", "a.sif"}, words...), Program{}, nil)
	if use.AsksToShare() || use.clean || use.confined {
		t.Fatalf("got %+v, want no flag taken from the words after the image", use)
	}
}

func TestTheWordsAfterTheImageAreNoFlags(t *testing.T) { rapid.Check(t, ignoresTheProgramsWords) }

func FuzzFind(f *testing.F) { f.Fuzz(rapid.MakeFuzz(ignoresTheProgramsWords)) }

func TestOpenMPISharesNoMemoryBetweenRanksThatMayHaveOnePid(t *testing.T) {
	for _, c := range []struct{ flags, users, want string }{
		{"--compat", "", "^sm,smcuda,vader"},
		{"-C", "OMPI_MCA_btl=^ofi", "^sm,smcuda,vader,ofi"},
		{"--pid", "OMPI_MCA_btl=self,sm", ""},
		{"-ce", "", ""},
	} {
		settings := find("apptainer exec "+c.flags+" a.sif").Settings(Apart, "/tmp/job", strings.Fields(c.users))
		if got := settings.Get("OMPI_MCA_btl"); got != c.want {
			t.Errorf("%s with %q: got %q, want %q", c.flags, c.users, got, c.want)
		}
	}
}
