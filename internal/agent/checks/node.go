// Package checks holds the checks that an agent makes of its node for tutti doctor. None changes anything.
package checks

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/mpilib"
)

const mebibyte = 1 << 20

// Node is what the agent already knows.
type Node struct {
	// Name is the program as the user named it, or "". Program is then the MPI on PATH.
	Name     string
	Program  mpilib.Program
	NotFound error
	// PMIx and Hwloc describe the libraries in use, or are "".
	PMIx, Hwloc string
	NoPMIx      error
	Dir         string
	CPUs        topo.Set
	Quota       float64
	Slingshot   bool
	// Services are the systemd services from which jobs inherit their limits.
	Services []string
}

func ok(check, format string, args ...any) diagnosis.Finding {
	return diagnosis.Finding{Check: check, Level: diagnosis.OK, Message: fmt.Sprintf(format, args...)}
}

func grade(f diagnosis.Finding, level diagnosis.Level, fix string) diagnosis.Finding {
	f.Level, f.Fix = level, fix
	return f
}

// Check makes all checks of the node itself.
func (n Node) Check() []diagnosis.Finding {
	var found []diagnosis.Finding
	if n.Name != "" {
		found = append(found, n.program())
	}
	return append(found, n.mpi(), n.pmix(), n.hwloc(), n.directory(),
		space("TMPDIR", os.TempDir(), diagnosis.Warning, "set TMPDIR to a local directory that you can write, with free space"),
		space("/dev/shm", "/dev/shm", diagnosis.Faulty, "remove old files from it, or enlarge it (Docker: --shm-size=1g)"),
		n.openFiles(), n.lockedMemory(), n.cpus(),
		stackLimit(softLimit(unix.RLIMIT_STACK)), coreFiles(softLimit(unix.RLIMIT_CORE)))
}

func (n Node) program() diagnosis.Finding {
	if n.NotFound != nil {
		return grade(ok("program", "cannot run %s: %v", wording.Show(n.Name), n.NotFound), diagnosis.Faulty, "put it at the same path on every node, and make it executable")
	}
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(n.Program.Libraries)), func(name string) bool { return n.Program.Libraries[name] != "" })
	if len(missing) > 0 {
		return grade(ok("program", "%s needs %s, which cannot be found", wording.Show(n.Name), strings.Join(missing, ", ")),
			diagnosis.Faulty, "load its module, or add its directory to LD_LIBRARY_PATH")
	}
	sum := crc32.NewIEEE()
	if file, err := os.Open(n.Program.Path); err == nil {
		_, _ = io.Copy(sum, file)
		_ = file.Close()
	}
	return ok("program", "%s (checksum %08x) has all its libraries", wording.Show(n.Program.Path), sum.Sum32())
}

func (n Node) mpi() diagnosis.Finding {
	file, err := filepath.EvalSymlinks(n.Program.MPI)
	if n.Program.MPI == "" || err != nil {
		return grade(ok("mpi", "found no MPI library to try"), diagnosis.Warning, "name a program that is linked with MPI: `tutti doctor ./app`")
	}
	return ok("mpi", "%v, %s", n.Program.Library, file)
}

func (n Node) pmix() diagnosis.Finding {
	switch {
	case n.PMIx != "":
		return ok("libpmix", "%s", n.PMIx)
	case n.Program.Library.IsOpenMPI() && errors.Is(n.NoPMIx, mpilib.ErrNoLoopback):
		return grade(ok("libpmix", "Open MPI needs it, and %v", n.NoPMIx), diagnosis.Faulty, mpilib.LoopbackCure)
	case n.Program.Library.IsOpenMPI():
		why := "none was found"
		if n.NoPMIx != nil {
			why = n.NoPMIx.Error()
		}
		return grade(ok("libpmix", "Open MPI needs one, and %s", why), diagnosis.Faulty, "install libpmix 4.2 or later, or name one with --libpmix")
	}
	return ok("libpmix", "none is used, which only Open MPI would mind")
}

func (n Node) hwloc() diagnosis.Finding {
	if n.Hwloc == "" {
		return grade(ok("hwloc", "none was found, so ranks are placed without regard to caches or NUMA"), diagnosis.Warning, "install libhwloc15 (hwloc-libs on Red Hat)")
	}
	return ok("hwloc", "%s", n.Hwloc)
}

func (n Node) directory() diagnosis.Finding {
	if err := unix.Access(n.Dir+"/.", unix.X_OK); err != nil {
		return grade(ok("directory", "cannot enter %s: %v", wording.Show(n.Dir), err), diagnosis.Faulty, "create it there, or choose another with -wdir")
	}
	return ok("directory", "%s", wording.Show(n.Dir))
}

// space leaves out the amount unless it is small, so that healthy nodes fold into one line.
func space(check, dir string, level diagnosis.Level, fix string) diagnosis.Finding {
	const tooLittle, enough = 16 * mebibyte, 256 * mebibyte
	var fs unix.Statfs_t
	err := unix.Access(dir, unix.W_OK|unix.X_OK)
	if err == nil {
		err = unix.Statfs(dir, &fs)
	}
	switch free := int64(fs.Bavail) * fs.Bsize; {
	case err != nil:
		return grade(ok(check, "cannot write in %s: %v", wording.Show(dir), err), level, fix)
	case fs.Blocks > 0 && free < enough:
		if free >= tooLittle {
			level = diagnosis.Warning
		}
		return grade(ok(check, "%s has only %d MiB free", wording.Show(dir), free/mebibyte), level, fix)
	}
	return ok(check, "%s is writable and has room", wording.Show(dir))
}

func (n Node) openFiles() diagnosis.Finding {
	const perRank, usual = 3, 1024
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	found := ok("open files", "the hard limit is %d", limit.Max)
	if limit.Max < uint64(usual+perRank*n.CPUs.Len()) {
		return grade(found, diagnosis.Warning, "raise it (ulimit -Hn): tutti takes 3 for each rank, and MPI over TCP 1 for each peer")
	}
	return found
}

func (n Node) lockedMemory() diagnosis.Finding {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit)
	cards, _ := os.ReadDir("/sys/class/infiniband")
	switch {
	case limit.Cur >= 1024*mebibyte:
		return ok("locked memory", "the limit is 1 GiB or more")
	case len(cards) > 0 || n.Slingshot:
		fix := "set memlock to unlimited in /etc/security/limits.conf"
		if len(n.Services) > 0 {
			fix += ", and LimitMEMLOCK=infinity for " + strings.Join(n.Services, " or ")
		}
		found := ok("locked memory", "the limit is %d KiB, too little for the network card", limit.Cur>>10)
		return grade(found, diagnosis.Warning, fix)
	}
	return ok("locked memory", "the limit is %d KiB, and no network card needs more", limit.Cur>>10)
}

func (n Node) cpus() diagnosis.Finding {
	online, _ := filepath.Glob("/sys/devices/system/cpu/cpu[0-9]*")
	found := ok("CPUs", "ranks may use %d of %d (%v)", n.CPUs.Len(), len(online), n.CPUs)
	switch {
	case n.Quota > 0 && n.Quota < float64(n.CPUs.Len()):
		found.Message += fmt.Sprintf(", but a quota allows the time of only %.3g", n.Quota)
		return grade(found, diagnosis.Warning, "start no more ranks than that, or raise the quota (Docker: --cpus)")
	case n.CPUs.Len() == 1 && len(online) > 1:
		return grade(found, diagnosis.Warning, "all ranks would share it; start tutti outside taskset, or ask the scheduler for more")
	}
	return found
}
