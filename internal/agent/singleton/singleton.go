// Package singleton finds the MPI programs behind wrappers that run as jobs of their own. Such a program tells nobody,
// so the only way to know is to look at the running process.
package singleton

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/container"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/runtimes/pals"
	"tutti/internal/sys/proc"
)

// maxProcesses bounds one look.
const maxProcesses = 256

const (
	permit        = "; --allow-singletons lets ranks run alone"
	keepVariables = "its wrapper or container must keep the variables PMI_*, PMIX_* and OMPI_*"
)

// Observer looks at some processes again and again. It belongs to one goroutine.
type Observer struct {
	// Ignored holds the pids that are passed over, with all below them.
	Ignored map[int]bool
	// Lone means that the job has one rank, which is whole by itself unless its library needs a launch file.
	Lone bool
	// now and before hold what was learnt in this look and in the last, by pid.
	now, before map[int]*subject
}

// subject is what is known of a process for as long as its address space keeps its size.
type subject struct {
	info proc.Info
	// launcher means that the ranks below it are another job's, and blindDocker that it passes on no variable.
	launcher, blindDocker bool
	use                   Use
}

// Look returns the strongest evidence among some processes and their descendants, or nil. namespace is the job's name
// in PMIx, which tells its processes from those of another launcher.
func (o *Observer) Look(roots []int, namespace string) (evidence *job.Singleton, pid int) {
	o.now, o.before = map[int]*subject{}, o.now
	queue := slices.Clone(roots)
	for i := 0; i < min(len(queue), maxProcesses); i++ {
		s := o.examine(queue[i])
		if s == nil || s.launcher || o.Ignored[queue[i]] {
			continue
		}

		var found *job.Singleton
		if !o.Lone || s.use.Library == mpilib.CrayMPICH {
			found = judge(s, namespace)
		}
		if found != nil && found.Certain {
			return found, queue[i]
		}
		if found != nil {
			evidence, pid = found, queue[i]
		}
		// Cray MPICH never joins in tutti's sight, and what a program starts once it has joined is its own business.
		if s.use.Library != mpilib.CrayMPICH {
			queue = append(queue, s.info.Children()...)
		}
	}
	return evidence, pid
}

func (o *Observer) examine(pid int) *subject {
	info, alive := proc.Inspect(pid)
	if !alive || info.Zombie {
		return nil
	}

	s := o.before[pid]
	if s == nil || s.info.Born != info.Born || s.info.Size != info.Size || s.info.Name != info.Name {
		s = describe(pid, info.Name)
	}
	s.info, o.now[pid] = info, s
	return s
}

func describe(pid int, name string) *subject {
	s := &subject{launcher: isLauncher(pid, name), blindDocker: name == "docker" && passesNoVariables(pid)}

	maps := proc.ReadMaps(pid)
	s.use = sharedUse(pid, maps)
	// Ordinary jobs keep their variables, and so have no executable read.
	if s.use.Library == mpilib.Unknown && lacksPMI(pid) {
		s.use = staticUse(pid, maps)
	}
	return s
}

func lacksPMI(pid int) bool {
	env, _ := proc.Environ(pid)
	return mpilib.Lacks(mpilib.MPICH, env) != ""
}

func isLauncher(pid int, name string) bool {
	if mpilib.IsLauncher(name) {
		return true
	}
	theirs, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	ours, _ := os.Executable()
	return theirs == ours
}

// passesNoVariables recognises Docker's own client. Its containers are the daemon's children, and cannot be seen.
func passesNoVariables(pid int) bool {
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	words := strings.Split(string(line), "\x00")
	passes := func(word string) bool { return strings.HasPrefix(word, "--env") || strings.HasPrefix(word, "-e") }
	return filepath.Base(program) == "docker" && slices.Contains(words, "run") && !slices.ContainsFunc(words, passes)
}

func judge(s *subject, namespace string) *job.Singleton {
	name, library := wording.Show(s.info.Name), s.use.Library
	switch {
	case s.blindDocker:
		return &job.Singleton{
			Reason: "its `docker run` passed on no variable, so no MPI program in the container could join the others",
			Advice: "add `--env-file <(env)` there, or give the docker command to tutti itself" + permit,
		}
	case library == mpilib.Unknown:
		return nil
	case library == mpilib.CrayMPICH:
		return judgeCray(name, s.info.PID)
	}

	begun, sure := s.use.HasBegun(s.info)
	if !begun {
		return nil
	}
	// A process that is ending may seem to have no variables.
	env, whole := proc.Environ(s.info.PID)
	theirs := job.Env(env).Get("PMIX_NAMESPACE")
	if !whole || theirs != "" && theirs != namespace {
		return nil
	}

	// Where tutti has no server for Open MPI, it has arranged for MPI_Init to fail and to say why.
	namesCause := func(entry string) bool {
		return strings.HasSuffix(entry, mpilib.MissingPMIx) || strings.HasSuffix(entry, mpilib.MissingLoopback)
	}
	if library.IsOpenMPI() && slices.ContainsFunc(env, namesCause) {
		return nil
	}

	lacking := s.use.Lacks(env)
	switch {
	case lacking != "":
		return &job.Singleton{
			Reason:  fmt.Sprintf("%s uses %v and has no %s", name, s.use, lacking),
			Advice:  cmp.Or(container.CureIn(env), keepVariables) + permit,
			Certain: true,
		}
	case sure:
		return &job.Singleton{
			Reason: fmt.Sprintf("%s called MPI_Init of %v, which never contacted tutti", name, s.use),
			Advice: "look for what clears its variables or hides tutti's files, or try `tutti doctor` on it" + permit,
		}
	}
	return nil
}

func judgeCray(name string, pid int) *job.Singleton {
	env, whole := proc.Environ(pid)
	if !whole {
		return nil
	}

	return pals.Unserved(name, env, func(path string) bool {
		root := fmt.Sprintf("/proc/%d/root/", pid)
		_, err := os.Stat(root + path)
		_, ended := os.Stat(root) // A process that is ending has no files at all.
		return os.IsNotExist(err) && ended == nil
	})
}
