package node

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/runtimes/container"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// shims is the folder of container.Shim scripts for the programs that the node has.
type shims struct {
	install sync.Once
	folder  string
	// names are those that it holds.
	names []string
}

// shimVariables put the shims before a wrapper's other programs.
func (f *Forwarder) shimVariables(o order, env job.Env) job.Env {
	n, s, path := f.node, &f.shims, env.Get("PATH")
	if path == "" || strings.Contains(n.Directory(), ":") {
		return nil
	}

	s.install.Do(func() {
		defer n.config.Step("looking for container runtimes")()
		s.folder = filepath.Join(n.Directory(), "bin")
		s.names = installShims(s.folder, env)
	})
	if len(s.names) == 0 {
		return nil
	}

	group, sharing := n.groupOf(o.Job, o.index), container.Alone
	if o.isCrowd() {
		sharing = container.Apart
	}
	if slices.Contains(s.names, "ch-run") {
		n.Segments.Claim(container.JoinFiles(group)...)
	}

	place := fmt.Sprintf("%s=%s,%d,%d", container.GroupVariable, group, o.peers(), sharing)
	return job.Env{"PATH=" + s.folder + ":" + path, place}
}

// installShims passes over a shim that cannot be written, since most wrappers start no container.
func installShims(folder string, env job.Env) (installed []string) {
	// Other shells drop exported functions. With -p, bash passes them on unread, and runs no BASH_ENV.
	shell := "/bin/bash -p"
	if unix.Access("/bin/bash", unix.X_OK) != nil {
		shell = "/bin/sh"
	}
	self := reexec.Self()
	if !self.HasPath() {
		self = reexec.At(fmt.Sprintf("/proc/%d/exe", os.Getpid()))
	}

	for _, name := range container.Shimmed() {
		program, err := proc.FindTool(name, env.Get("PATH"), "/")
		if err != nil {
			continue
		}

		_ = os.Mkdir(folder, 0o700)
		err = writeShim(filepath.Join(folder, name), container.Shim(shell, program, []string{self.Path, reexec.Shim}), env)
		if err == nil {
			installed = append(installed, name)
		}
	}
	return installed
}

// writeShim makes a link where the folder is mounted noexec, as /dev/shm often is.
func writeShim(path, text string, env job.Env) error {
	// A child that is forked meanwhile would hold the shim open for writing, and nobody could then run it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()

	err := os.WriteFile(path, []byte(text), 0o700)
	if err != nil || unix.Access(path, unix.X_OK) == nil {
		return err
	}

	_ = os.Remove(path)
	return os.Symlink(keptFile{text, unix.X_OK}.keep(env), path)
}

// AnswerShim takes a shim's command and environment, and writes what the shim is to do before it runs that command.
func AnswerShim(argv []string, env job.Env, to io.Writer) error {
	if len(argv) == 0 {
		return errors.New("only tutti's shims ask for this")
	}
	runtime, err := proc.FindTool(argv[0], env.Get("PATH"), "/")
	if err != nil {
		return err
	}

	// What a wrapper has cleared, or what the job's end has removed, leaves nothing to add.
	folder := env.Get(container.OfferVariable)
	entries, _ := os.ReadDir(filepath.Join(folder, container.OfferEntries))
	place := strings.Split(env.Get(container.GroupVariable), ",")
	if folder == "" || len(entries) == 0 || len(place) != 3 {
		return nil
	}

	sharing, _ := strconv.ParseUint(place[2], 10, 8)
	call := container.Call{
		Argv: argv, Program: kindOf(mpilib.Program{Path: runtime}), Env: env, Root: os.Geteuid() == 0,
		Offer: folder, Group: place[0], Peers: place[1], Sharing: container.Sharing(sharing),
	}
	for _, entry := range entries {
		call.Entries = append(call.Entries, entry.Name())
	}

	_, err = io.WriteString(to, call.Answer())
	return err
}
