package container

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// engine is a runtime that gives its container only the variables that its flags name, and no descriptor of ours.
type engine string

const (
	podman engine = "podman"
	docker engine = "docker"
	enroot engine = "enroot"
)

var engines = []engine{podman, docker, enroot}

// action is the word that starts a container.
func (e engine) action() string {
	if e == enroot {
		return "start"
	}
	return "run"
}

// flagsAt returns where the flags of a new container begin, or 0 if the command does something else.
func (e engine) flagsAt(argv []string) int {
	switches := strings.Fields("-D --debug --tls --tlsverify -r --remote --syslog --noout --transient-store")
	for i := 1; i < len(argv); i++ {
		word := argv[i]
		switch {
		case word == e.action():
			return i + 1
		case word == "container", slices.Contains(switches, word):
		case !strings.HasPrefix(word, "-"):
			return 0
		case !strings.Contains(word, "="):
			i++ // its value
		}
	}
	return 0
}

// beforeImage returns the flags at the start of some words. Any that it does not know is taken to have a value.
func beforeImage(words []string) []string {
	isSwitch := regexp.MustCompile(
		`^(-[ditqP]+|--(rm|detach|interactive|tty|init|privileged|read-only|env-host|quiet|gpu|mpi|cuda-mpi))$|=`)
	end := 0
	for end < len(words) && strings.HasPrefix(words[end], "-") {
		mayHaveValue := !isSwitch.MatchString(words[end])
		end++
		if mayHaveValue && end < len(words) && !strings.HasPrefix(words[end], "-") {
			end++
		}
	}
	return words[:end]
}

func (e engine) use(argv []string) Use {
	at := e.flagsAt(argv)
	if at == 0 {
		return Use{ownTemp: true}
	}

	u := Use{apart: e != docker, ownTemp: true, engine: e, flagsAt: at, text: strings.Join(beforeImage(argv[at:]), " ")}
	u.filtered = e == docker && !u.has(`(?i)(--cap-add[= ](CAP_)?SYS_PTRACE|--privileged)`)
	return u
}

// IsEngine reports whether the runtime is Podman, Docker or enroot.
func (u Use) IsEngine() bool { return u.engine != "" }

// TakesFlags reports whether Command applies.
func (u Use) TakesFlags() bool { return u.flagsAt > 0 }

// TakesList reports whether Command will name a file, which must then hold the names, one on each line.
func (u Use) TakesList() bool { return u.engine == podman || u.engine == docker }

// Handover is what one rank's container must be told in flags.
type Handover struct {
	// Names are those of variables, and List is a file of them.
	Names []string
	List  string
	// CPUs is the rank's binding, or "". Label is the same for all containers of a launch on one node, or is "".
	CPUs, Label string
	// Group is the same for a program's ranks on one node and for no others, and Peers is their number.
	Group, Peers string
}

// Command adds a rank's flags. They come first, because of two that disagree the runtime obeys the later.
func (u Use) Command(argv []string, h Handover) []string {
	return slices.Concat(argv[:u.flagsAt], u.flags(h), argv[u.flagsAt:])
}

func (u Use) flags(h Handover) (flags []string) {
	if u.ungrouped {
		return joinFlags(h)
	}
	if u.engine == enroot {
		for _, name := range h.Names {
			flags = append(flags, "--env", name)
		}
		return flags
	}

	if h.Label != "" {
		flags = []string{"--label", labelName + "=" + h.Label}
	}
	flags = append(flags, "--env-file", h.List) // --env would override the user's own files
	if u.engine == docker && h.CPUs != "" {
		flags = append(flags, "--cpuset-cpus", h.CPUs) // the daemon's child inherits no binding
	}
	return flags
}

// Warning names the flags without which MPI ranks cannot meet, or is "". Those that open a container to the host are
// for the user to give.
func (u Use) Warning(root bool) string {
	lacking := slices.DeleteFunc(u.needs(root), func(n need) bool { return u.has(n.pattern) })
	if len(lacking) == 0 {
		return ""
	}

	var flags []string
	for _, n := range lacking {
		flags = append(flags, n.flag)
	}
	const form = "MPI ranks in %s containers cannot join one job without more flags; add %s after `%[1]s %[3]s`"
	return fmt.Sprintf(form, u.engine, strings.Join(flags, " "), u.engine.action())
}

// need is a flag, and the pattern of all that would do in its place.
type need struct{ flag, pattern string }

func (u Use) needs(root bool) (needs []need) {
	if u.has(`--(cuda-)?mpi(\s|$)`) { // With it, podman-hpc opens the container by itself.
		return nil
	}

	if u.engine == podman || u.engine == docker {
		needs = []need{
			{"--network=host", `--net(work)?[= ]host\b`},
			{"--ipc=host", `--ipc[= ]host\b`},
			{"--pid=host", `--pid[= ]host\b`},
		}
	}
	if u.engine == podman && !root {
		needs = append(needs, need{"--userns=keep-id", `--userns[= ]keep-id\b`})
	}
	if u.engine == docker && !root {
		needs = append(needs, need{`--user "$(id -u):$(id -g)"`, `(--user[= ]|-u)`})
	}
	return needs
}
