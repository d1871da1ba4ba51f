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
	// folder is "" if there are none.
	folder          string
	hasCharliecloud bool
}

// shimVariables put the shims before a wrapper's other programs.
func (f *Forwarder) shimVariables(o order, env job.Env) job.Env {
	n, s, path := f.node, &f.shims, env.Get("PATH")
	if path == "" {
		return nil
	}

	s.install.Do(func() {
		defer n.config.Step("looking for container runtimes")()
		namesAreLocal := f.scriptIsLocal || container.MountsJob(n.Directory())
		s.write(env, n.Directory(), namesAreLocal, n.Setup.Rules.Submitters)
	})
	if s.folder == "" {
		return nil
	}

	group, sharing := n.groupOf(o.Job, o.index), container.Alone
	if o.isCrowd() {
		sharing = container.Apart
	}
	if s.hasCharliecloud {
		n.Segments.Claim(container.JoinFiles(group)...)
	}

	place := fmt.Sprintf("%s=%s,%d,%d", container.GroupVariable, group, o.peers(), sharing)
	return job.Env{"PATH=" + s.folder + ":" + path, place}
}

// write leaves the folder unset if it fails, since most wrappers start no container. A name in this node's /tmp, or
// that of the job's directory, must not reach a batch job, which lacks it and where anyone could take it. So if the
// wrapper's variables hold such names, the submitters get shims too.
func (s *shims) write(env job.Env, jobDirectory string, namesAreLocal bool, submitters []string) {
	runtimes := shimsFor(container.Runtimes(), env)
	if len(runtimes.files) > 0 && !namesAreLocal {
		s.folder = runtimes.inCache(env)
	}

	if namesAreLocal || len(runtimes.files) > 0 && s.folder == "" {
		all := shimsFor(slices.Concat(container.Runtimes(), submitters), env)
		if len(all.files) > 0 {
			s.folder = all.inTemp()
		}
	}
	if s.folder == "" {
		return
	}

	self := reexec.Self()
	if !self.HasPath() {
		self = reexec.At(fmt.Sprintf("/proc/%d/exe", os.Getpid()))
	}
	_ = os.Symlink(self.Path, filepath.Join(jobDirectory, container.AskedFile))
	_, s.hasCharliecloud = runtimes.files["ch-run"]
}

// shimsFor has one for each of some programs that is on PATH.
func shimsFor(names []string, env job.Env) keptFolder {
	// Other shells drop exported functions. With -p, bash passes them on unread, and runs no BASH_ENV.
	shell := "/bin/bash -p"
	if unix.Access("/bin/bash", unix.X_OK) != nil {
		shell = "/bin/sh"
	}

	folder := keptFolder{files: map[string]string{}, access: unix.X_OK}
	for _, name := range names {
		program, err := proc.FindTool(name, env.Get("PATH"), "/")
		if err == nil {
			folder.files[name] = container.Shim(shell, program, reexec.Shim)
		}
	}
	return folder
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
	entries, _ := os.ReadDir(folder)
	place := strings.Split(env.Get(container.GroupVariable), ",")
	if len(entries) == 0 || len(place) != 3 {
		return nil
	}

	// The parent is the shim, or a copy of it.
	given, _ := proc.Environ(os.Getppid())
	sharing, _ := strconv.ParseUint(place[2], 10, 8)
	call := container.Call{
		Argv: argv, Program: kindOf(mpilib.Program{Path: runtime}), Env: env, Root: os.Geteuid() == 0,
		Given: given, Offer: filepath.Dir(folder),
		Group: place[0], Peers: place[1], Sharing: container.Sharing(sharing),
	}
	for _, entry := range entries {
		call.Entries = append(call.Entries, entry.Name())
	}

	_, err = io.WriteString(to, call.Answer())
	return err
}
