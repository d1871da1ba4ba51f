package container

import (
	"regexp"
	"slices"

	"tutti/internal/job"
)

// labelName marks the containers of a launch, whose directory's name is the value.
const labelName = "tutti.launch"

// Remains is how to end the containers that have outlived their ranks. Killing Podman or Docker does not end its
// container, and killing Podman's monitor leaves a record that says it runs.
type Remains struct {
	// List prints their ids, which each of Ends takes as further arguments. Running prints those that still run.
	List, Running []string
	Ends          [][]string
}

// Remains is for a command that Command has labelled. It is false if the user wants the container to stay.
func (u Use) Remains(argv []string, label string) (Remains, bool) {
	if !u.TakesList() || u.has(`(-[it]*d[it]*|--detach)(=true)?(\s|$)`) {
		return Remains{}, false
	}

	runtime := argv[:u.flagsAt-1]
	command := func(words ...string) []string { return slices.Concat(runtime, words) }
	filter := "--filter=label=" + labelName + "=" + label
	r := Remains{
		List:    command("ps", "--quiet", filter, "--all"),
		Running: command("ps", "--quiet", filter),
		Ends:    [][]string{command("stop", "-t", "0")},
	}
	if u.has(`--rm(=true)?(\s|$)`) { // which does nothing for one that was made and never started
		r.Ends = append(r.Ends, command("rm", "--force"))
	}
	return r, true
}

// ConfiguresRuntime tells the variables by which Docker or Podman finds its daemon, its storage and its helpers.
var ConfiguresRuntime = job.Names(
	"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS*", "DOCKER_API_VERSION",
	"CONTAINER_HOST", "CONTAINER_CONNECTION", "CONTAINER_SSHKEY", "CONTAINERS_*", "STORAGE_DRIVER", "STORAGE_OPTS",
	"PATH", "LD_LIBRARY_PATH", "HOME", "USER", "TMPDIR", "XDG_*", "DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK",
)

// has reports whether some word of the flags starts with a pattern.
func (u Use) has(pattern string) bool {
	return regexp.MustCompile(`(^|\s)` + pattern).MatchString(u.text)
}

// JoinFiles are those in /dev/shm that stay if a rank of a group ends before it has joined.
func JoinFiles(group string) []string {
	return []string{"sem.ch-run_sem-" + group, "ch-run_shm-" + group}
}
