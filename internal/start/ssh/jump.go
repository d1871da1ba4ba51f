package ssh

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
	"tutti/internal/sys/textfile"
	"tutti/internal/sys/trust"
)

// ProxyJump runs a second ssh, which gets none of the first one's options. With ControlMaster and no ControlPersist
// that one becomes a master, and cuts off all its other users when its own login ends. In that case the same
// command is given as a ProxyCommand, with ControlMaster=no.

// settings are what ssh -G prints for one host.
type settings map[string]string

func parseSettings(text string) settings {
	s := settings{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		s[name] = value
	}
	return s
}

func (s settings) makeBriefMaster() bool {
	becomes := s["controlmaster"] != "" && s["controlmaster"] != "false"
	return becomes && s["controlpath"] != "" && s["controlpersist"] == "no"
}

// samePath keeps a master that exists within reach. Its name may hold a hash of the ProxyJump that is being replaced.
func (s settings) samePath() []string {
	if s["controlpath"] == "" {
		return nil
	}
	return []string{"-S", s["controlpath"]}
}

// jumps finds the way through a user's jump hosts.
type jumps struct {
	// ssh is the path of the command, and ask runs it with -G. It gives nil if that fails.
	ssh string
	ask func(args []string) settings
}

// withSafeJumps returns the words of a login, which end with the host, with options for its jump hosts if need be.
func withSafeJumps(ctx context.Context, config start.Config, argv []string) []string {
	if filepath.Base(argv[0]) != "ssh" || slices.ContainsFunc(argv, namesConfiguration) || !mayJump(config) {
		return argv
	}
	path, err := proc.FindTool(argv[0], config.Env.Get("PATH"), config.Dir)
	if err != nil {
		return argv
	}

	ask := func(args []string) settings {
		words := slices.Concat([]string{path, "-G"}, args, []string{"true"})
		text, err := subprocess.Query(ctx, config.Processes, config.OwnEnv, words...)
		if err != nil {
			return nil // the login will say what is wrong
		}
		return parseSettings(text)
	}
	last := len(argv) - 1
	return slices.Concat(argv[:last], jumps{ssh: path, ask: ask}.options(argv[1:]), argv[last:])
}

func namesConfiguration(word string) bool {
	_, rest := splitFlags(word)
	return strings.HasPrefix(rest, "F")
}

// mayJump spares most users one more process for each node.
func mayJump(config start.Config) bool {
	home := config.OwnEnv.Get("HOME")
	path := filepath.Join(home, ".ssh", "config")
	if !filepath.IsAbs(home) || !trust.Around(home).Admits(path) {
		return false
	}
	text, _ := textfile.Read(path)
	text = strings.ToLower(text)
	return strings.Contains(text, "proxyjump") || strings.Contains(text, "include")
}

// options gives none unless some ssh on the way to a login would be a brief master.
func (j jumps) options(args []string) []string {
	const maxHops = 8
	way := []settings{j.ask(args)} // from the node back to the first jump host
	var hops []hop
	for next := way[0]["proxyjump"]; next != ""; next = way[len(way)-1]["proxyjump"] {
		h, plain := lastHop(next)
		if !plain || len(hops) == maxHops {
			return nil
		}
		hops = append(hops, h)
		way = append(way, j.ask(h.argsWithEarlier()))
	}
	unanswered := slices.ContainsFunc(way, func(s settings) bool { return s == nil })
	if unanswered || !slices.ContainsFunc(way[1:], settings.makeBriefMaster) {
		return nil
	}

	var options []string
	for i, h := range slices.Backward(hops) {
		words := slices.Concat([]string{j.ssh, "-o", "ControlMaster=no"}, options, h.args)
		options = append(way[i].samePath(), "-o", "ProxyCommand="+proxyCommand(words))
	}
	return options
}

// proxyCommand has a login carry another. It hides the words from ssh's own expansion and from the user's shell.
func proxyCommand(words []string) string {
	escape := strings.NewReplacer("%", "%%", "'", `'\''`)
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, "'"+escape.Replace(word)+"'")
	}
	return strings.Join(slices.Insert(quoted, 1, "-W", "'[%h]:%p'"), " ")
}

// hop is one jump host.
type hop struct {
	// args end with its name.
	args []string
	// earlier lists the jump hosts through which it is reached, if the same ProxyJump names them.
	earlier string
}

func (h hop) argsWithEarlier() []string {
	if h.earlier == "" {
		return h.args
	}
	return slices.Concat([]string{"-J", h.earlier}, h.args)
}

var hopForm = regexp.MustCompile(`^(?:(.+),)?(?:(\w[\w.@-]*)@)?(?:(\w[\w.-]*)|\[([\w:][\w.:]*)\])(?::(\d+))?$`)

// lastHop reads the end of a list of [user@]host[:port]. Any other form is left to ssh.
func lastHop(list string) (h hop, plain bool) {
	parts := hopForm.FindStringSubmatch(list)
	if parts == nil {
		return hop{}, false
	}

	h.earlier = parts[1]
	user, host, port := parts[2], parts[3]+parts[4], parts[5]
	if user != "" {
		h.args = append(h.args, "-l", user)
	}
	if port != "" {
		h.args = append(h.args, "-p", port)
	}
	h.args = append(h.args, host)
	return h, true
}
