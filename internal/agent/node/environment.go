package node

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tutti/internal/hw/cxi"
	"tutti/internal/hw/gpu"
	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/tree/wire"
)

// ofOneHost tells the variables that describe a machine or a login there, under any scheduler or none.
var ofOneHost = job.Names(
	"HOSTNAME", "HOST", "DISPLAY", "XAUTHORITY",
	"SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "SSH_AUTH_SOCK", "SSH_AGENT_PID",
	"XDG_RUNTIME_DIR", "XDG_SESSION_*", "DBUS_SESSION_BUS_ADDRESS", "KRB5CCNAME",
)

// localise turns the launcher's environment into this node's. It may wait for TMPDIR's file system.
func localise(config Config, launcher job.Env) job.Env {
	env := withoutForeignGPUs(config, ofThisNode(config, launcher))
	if config.Setup.Traits.Shared {
		return env.Without(job.Names(config.Setup.Rules.LaunchIDs...))
	}
	return env
}

func ofThisNode(config Config, launcher job.Env) job.Env {
	setup, own := config.Setup, config.OwnEnv
	if setup.Direct {
		return launcher
	}

	perNode, perTask := job.Names(setup.Rules.PerNode...), job.Names(setup.Rules.PerTask...)
	ofOneNode := func(name string) bool { return ofOneHost(name) || perNode(name) || perTask(name) }
	local := own.Only(ofOneNode)
	if setup.Traits.Equipped {
		// All that does not echo the agent's start comes from the scheduler, its plug-ins or the site's prolog, and is
		// meant for this node.
		ofTheShell := []string{"PWD", "OLDPWD", "SHLVL", "_", "TMPDIR"}
		echoes := job.Names(slices.Concat(setup.Traits.Echoes, ofTheShell)...)
		local = local.With(own.Without(echoes).Without(cxi.PerStep))
	}
	env := launcher.Without(ofOneNode).With(local.Without(perTask))

	// A list that the user has written is meant for all nodes, and one that the scheduler has written for the first.
	schedulersList := setup.Traits.Equipped && gpu.AreListsGranted(launcher, setup.Rules.GPUGrant)
	if setup.Grant != nil || schedulersList {
		env = withOwnGrant(env, own)
	}

	if dir, set := env.Lookup("TMPDIR"); set && unix.Access(dir, unix.W_OK) != nil {
		return env.Without(job.Names("TMPDIR")).With(own.Only(job.Names("TMPDIR")))
	}
	return env
}

// adoptLibrarySettings gives this process's libraries the user's settings, and hides an outer launcher from them.
func adoptLibrarySettings(user job.Env) {
	for _, entry := range job.Env(os.Environ()).Only(mpilib.IsIdentity) {
		name, _, _ := strings.Cut(entry, "=")
		_ = os.Unsetenv(name)
	}
	for _, entry := range user.Only(job.Names("PMIX_*", "HWLOC_*", "TMPDIR")).Without(mpilib.IsIdentity) {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value)
	}
	_ = os.Setenv("HOME", cmp.Or(os.Getenv("HOME"), mpilib.NoHome))
}

// mayMeetOthers reports whether the ranks may meet those of another agent.
func mayMeetOthers(setup *wire.Setup) bool {
	return setup.Nodes > 1 || setup.Traits.Shared || setup.Traits.Open
}

// adoptEncoding comes before the server's start. The user's own setting wins.
func adoptEncoding(setup *wire.Setup, expected func() []mpilib.Program) {
	if !mayMeetOthers(setup) || setup.Settings.Tolerant || os.Getenv(mpilib.EncodingVariable) != "" {
		return
	}

	if mpilib.NeedsOldEncoding(setup.Spec.Apps, expected()) {
		_ = os.Setenv(mpilib.EncodingVariable, mpilib.OldEncoding)
	}
}
