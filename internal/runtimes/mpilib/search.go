package mpilib

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
)

// The sonames of libpmix 4 to 7 and of hwloc 2.
const (
	PMIxSoname  = "libpmix.so.2"
	hwlocSoname = "libhwloc.so.15"
)

// Finder locates a command on the job's PATH, or gives "".
type Finder func(command string) string

// PMIxCandidates yields the places to try for libpmix, the best match for the programs first: their own
// libraries, the prefix of their MPI or interpreter, the Open MPI on PATH, and the system.
func PMIxCandidates(programs []Program, env job.Env, find Finder) iter.Seq[string] {
	return func(yield func(string) bool) {
		seen := map[string]bool{"": true}
		offer := func(path string) bool {
			fresh := !seen[path]
			seen[path] = true
			return !fresh || yield(path)
		}
		for _, search := range []func(Program) string{
			func(p Program) string { return p.Libraries[PMIxSoname] },
			func(p Program) string { return pmixOfMPI(p.MPI, env) },
			func(p Program) string { return besideInterpreter(p.Path, PMIxSoname, find) },
		} {
			for _, p := range programs {
				if !offer(search(p)) {
					return
				}
			}
		}
		_ = offer(pmixOnPath(env, find)) && offer(onLibraryPath(PMIxSoname, env)) &&
			offer(locateInSystem(PMIxSoname)) && offer(PMIxSoname)
	}
}

// HwlocCandidates lists the places to try for hwloc when no libpmix brings its own.
func HwlocCandidates(programs []Program, env job.Env, find Finder) []string {
	var paths []string
	for _, p := range programs {
		for _, path := range []string{p.Libraries[hwlocSoname], besideInterpreter(p.Path, hwlocSoname, find)} {
			if path != "" {
				paths = append(paths, path)
			}
		}
	}
	return append(paths, onLibraryPath(hwlocSoname, env), locateInSystem(hwlocSoname), hwlocSoname)
}

// onLibraryPath finds a library that no program has asked for. An empty entry, which a stray colon makes, stands for
// the working directory, but nobody meant to name that.
func onLibraryPath(soname string, env job.Env) string {
	for _, dir := range filepath.SplitList(env.Get("LD_LIBRARY_PATH")) {
		path := "./" + filepath.Join(dir, soname)
		if filepath.IsAbs(dir) {
			path = existing(filepath.Join(dir, soname))
		} else {
			path = beside(".", path)
		}
		if path != "" {
			return path
		}
	}
	return ""
}

// HwlocBesidePMIx returns the hwloc of a program that links libpmix too, or "".
func (p Program) HwlocBesidePMIx() string {
	if p.Libraries[PMIxSoname] == "" {
		return ""
	}
	return p.Libraries[hwlocSoname]
}

// pmixOfMPI looks around an Open MPI library. Version 4 links libpmix only from a plug-in.
func pmixOfMPI(libmpi string, env job.Env) string {
	if libmpi == "" {
		return ""
	}
	dir := filepath.Dir(realPath(libmpi))
	for _, plugins := range []string{"openmpi", "openmpi/lib/openmpi3"} {
		plugin := beside(libmpi, filepath.Join(dir, plugins, "mca_pmix_ext3x.so"))
		if plugin != "" {
			o := readObject(plugin)
			dirs := slices.Concat(o.rpath, filepath.SplitList(env.Get("LD_LIBRARY_PATH")), o.runpath)
			return locate(PMIxSoname, dirs)
		}
	}
	return beside(libmpi, filepath.Join(dir, PMIxSoname))
}

// besideInterpreter looks in the prefix of a program, or of the interpreter that its #! line names.
// The system's own prefixes do not count: /bin/sh says nothing about what a wrapper will start.
func besideInterpreter(program, soname string, find Finder) string {
	if words := Interpreter(program); len(words) > 0 {
		if program = words[0]; filepath.Base(program) == "env" {
			for _, word := range words[1:] {
				if !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
					program = find(word)
					break
				}
			}
		}
	}
	for _, path := range []string{program, realPath(program)} {
		if prefix := filepath.Dir(filepath.Dir(path)); filepath.IsAbs(prefix) && prefix != "/" && prefix != "/usr" {
			if library := inPrefix(program, prefix, soname); library != "" {
				return library
			}
		}
	}
	return ""
}

func inPrefix(anchor, prefix, soname string) string {
	for _, lib := range []string{"lib", "lib64", "lib/" + multiarch()} {
		if path := beside(anchor, filepath.Join(prefix, lib, soname)); path != "" {
			return path
		}
	}
	return ""
}

// pmixOnPath goes by ompi_info, since the mpirun on PATH may be another MPI's or a link to tutti.
func pmixOnPath(env job.Env, find Finder) string {
	tool := find("ompi_info")
	if tool == "" {
		return ""
	}
	if path := inPrefix(tool, filepath.Dir(filepath.Dir(realPath(tool))), PMIxSoname); path != "" {
		return path
	}
	p := Inspect(tool, env)
	if path := p.Libraries[PMIxSoname]; path != "" {
		return path
	}
	return pmixOfMPI(p.MPI, env)
}

// OnPath returns the MPI whose tools come first on PATH, as a program of that MPI. Its Library is Unknown if there is none.
func OnPath(env job.Env) Program {
	for _, dir := range filepath.SplitList(env.Get("PATH")) {
		libmpi := behindCraysWrappers(dir, env)
		if libmpi != "" {
			return Program{Path: libmpi, Library: CrayMPICH, MPI: libmpi}
		}

		for _, tool := range toolsIn(dir) {
			if path := existing(filepath.Join(dir, tool)); filepath.IsAbs(path) {
				if p := Inspect(path, env); p.Library != Unknown {
					return p
				}
				if libmpi := inPrefix(path, filepath.Dir(dir), "libmpi.so.12"); libmpi != "" {
					return Program{Path: path, Library: recognise("libmpi.so.12", libmpi), MPI: libmpi}
				}
			}
		}
	}
	return Program{}
}

// toolsIn lists the tools by which an MPI is known, the likeliest first. Debian puts those of two MPIs into one folder,
// and links mpicc to that of the chosen one.
func toolsIn(dir string) []string {
	if filepath.Base(realPath(filepath.Join(dir, "mpicc"))) == "mpicc.mpich" {
		return []string{"mpichversion", "ompi_info", "impi_info"}
	}
	return []string{"ompi_info", "mpichversion", "impi_info"}
}
