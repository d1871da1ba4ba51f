package container

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
)

var handover = Handover{Names: []string{"A", "B"}, List: "list", CPUs: "2-3", Label: "one"}

func TestOurFlagsComeBeforeTheUsers(t *testing.T) {
	const ours = "--label tutti.launch=one --env-file list"
	for line, want := range map[string]string{
		"podman run --rm img run":                  "podman run " + ours + " --rm img run",
		"podman --root run --syslog run img":       "podman --root run --syslog run " + ours + " img",
		"/bin/docker -H=x container run -e A=1 im": "/bin/docker -H=x container run " + ours + " --cpuset-cpus 2-3 -e A=1 im",
		"enroot start -m a:b img":                  "enroot start --env A --env B -m a:b img",
		"docker --debug compose run service":       "",
		"podman exec container run":                "",
		"env podman run img":                       "",
		"docker ps":                                "",
	} {
		got := ""
		if use := find(line); use.TakesFlags() {
			got = strings.Join(use.Command(strings.Fields(line), handover), " ")
		}
		if got != want {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestADockerThatIsPodmanIsTakenForThat(t *testing.T) {
	argv := []string{"docker", "run", "img"}
	use := Find(argv, Program{Script: true, BesidePodman: true}, nil)
	if got := use.Command(argv, handover); slices.Contains(got, "--cpuset-cpus") || !slices.Contains(got, "list") {
		t.Errorf("got %q", got)
	}
}

func TestAWarningNamesJustTheFlagsThatLack(t *testing.T) {
	const host = " --network=host --ipc=host --pid=host "
	for line, want := range map[string]string{
		"podman run img": "--network=host --ipc=host --pid=host --userns=keep-id",
		"podman run --userns keep-id" + host + "img": "",
		"docker run --net host --ipc host -u 7 img":  "--pid=host",
		"docker run --rm" + host + "img -u 7":        `--user "$(id -u):$(id -g)"`,
		"sudo docker run img":                        "",
		"podman-hpc run --gpu --mpi img":             "",
		"podman-hpc run --userns=keep-id img":        "--network=host --ipc=host --pid=host",
		"enroot start img":                           "",
	} {
		_, got, _ := strings.Cut(find(line).Warning(false), "; add ")
		got, _, _ = strings.Cut(got, " after `")
		if got != want {
			t.Errorf("%s: got %q", line, got)
		}
	}
	if got := find("docker run" + host + "img").Warning(true); got != "" {
		t.Errorf("root gets %q", got)
	}
}

func TestOnlyContainersThatTheUserWouldLoseAnywayAreRemoved(t *testing.T) {
	const stop, remove = "[docker -H x stop -t 0]", " [docker -H x rm --force]"
	for flags, want := range map[string]string{
		"--rm img":             "[" + stop + remove + "]",
		"--new --rm -v a:b im": "[" + stop + remove + "]",
		"--init img --rm -d":   "[" + stop + "]",
		"--rm=false img":       "[" + stop + "]",
		"-itd --rm img":        "[]",
	} {
		argv := strings.Fields("docker -H x run " + flags)
		remains, _ := Find(argv, Program{}, nil).Remains(argv, "one")
		if got := fmt.Sprint(remains.Ends); got != want {
			t.Errorf("%s: got %s", flags, got)
		}
	}
}

func TestSingleCopiesStayWhereDockerAllowsThem(t *testing.T) {
	filtered := find("docker run img").Settings(Apart, "/dev/shm/job", nil)
	if filtered.Get("OMPI_MCA_btl_vader_single_copy_mechanism") != "none" || filtered.Has("UCX_TLS") {
		t.Errorf("got %q", filtered)
	}
	if got := find("docker run --cap-add sys_ptrace img").Settings(Apart, "/dev/shm/job", nil); len(got) > 0 {
		t.Errorf("got %q", got)
	}
}

func TestOnlyPlainNamesAreHandedOver(t *testing.T) {
	inherited := job.Env{"MINE=1", "UCX_TLS=tcp"}
	env := inherited.With(job.Env{"A*=1", "#B=1", "C D=1", "E\nF=1", "--g=1", "7=1", "_ok7=$x", "PATH=/"})
	if got := (Needs{Inherited: inherited}).In(env); !slices.Equal(got, []string{"UCX_TLS", "_ok7"}) {
		t.Errorf("got %q", got)
	}
}

func keepsTheUsersWords(t *rapid.T) {
	word := rapid.OneOf(rapid.SampledFrom([]string{"run", "start", "container", "-H", "--rm", "-", "a=b"}), rapid.String())
	name := rapid.SampledFrom(engines).Draw(t, "engine")
	argv := append([]string{string(name)}, rapid.SliceOf(word).Draw(t, "words")...)
	use := Find(argv, Program{}, nil)
	if !use.TakesFlags() {
		return
	}

	got := use.Command(argv, handover)
	action, added := use.flagsAt-1, len(got)-len(argv)
	if got[action] != name.action() || !slices.Equal(slices.Delete(got, action+1, action+1+added), argv) {
		t.Fatalf("got %q", use.Command(argv, handover))
	}
}

func TestACommandKeepsTheUsersWords(t *testing.T) { rapid.Check(t, keepsTheUsersWords) }

func FuzzCommand(f *testing.F) { f.Fuzz(rapid.MakeFuzz(keepsTheUsersWords)) }
