// Package config finds and reads the files of settings: tutti's own, and Open MPI's parameter files.
package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/textfile"
	"tutti/internal/sys/trust"
)

// SiteVariable names the site's file in the place of SiteFile.
const (
	SiteVariable = "TUTTI_SITE_CONFIG"
	SiteFile     = "/etc/tutti/config.toml"
)

// Kind is whose file an entry is from.
type Kind uint8

// The kinds.
const (
	Own Kind = iota
	OpenMPI
	PRRTE
)

// Entry is one key of a file.
type Entry struct {
	Key    string
	Values []string
	// List means that the values were an array, and Boolean that one of them was true or false.
	List, Boolean bool
	// Export means that Key is not a parameter, but the value of an -x in one of Open MPI's files.
	Export bool
	// Origin is the file and the line.
	Origin string
}

// File is the entries of one, in order.
type File struct {
	Kind    Kind
	Entries []Entry
}

// Found is all that was read. A later file overrides an earlier one.
type Found struct {
	Files    []File
	Warnings []string
}

// source is a file that may exist. One that tutti has guessed has an anchor.
type source struct {
	kind         Kind
	anchor, path string
}

// Load reads the site's files and then the user's.
func Load(env job.Env) (found Found, err error) {
	for _, s := range append(siteSources(env), userSources(env)...) {
		err = found.read(s)
		if err != nil {
			return found, err
		}
	}
	return found, nil
}

func siteSources(env job.Env) []source {
	anchor, folder := mpilib.LauncherFolder(env)
	sources := []source{
		{OpenMPI, anchor, folder + "/openmpi-mca-params.conf"},
		{PRRTE, anchor, folder + "/prte-mca-params.conf"},
		{OpenMPI, anchor, folder + "/openmpi-mca-params-override.conf"},
	}
	if prefix := env.Get("PRTE_PREFIX"); filepath.IsAbs(prefix) {
		sources[1] = source{PRRTE, prefix, prefix + "/etc/prte-mca-params.conf"}
	}

	if named := env.Get(SiteVariable); named != "" {
		return append(sources, source{kind: Own, path: named})
	}
	return append(sources, source{Own, filepath.Dir(SiteFile), SiteFile})
}

// userSources passes over a relative path in a variable, as XDG's rules say: no file is read from the working
// directory.
func userSources(env job.Env) (sources []source) {
	if home := env.Get("HOME"); filepath.IsAbs(home) {
		sources = []source{
			{OpenMPI, home, filepath.Join(home, ".openmpi/mca-params.conf")},
			{PRRTE, home, filepath.Join(home, ".prte/mca-params.conf")},
		}
	}

	anchor, folder := UserFolder(env)
	if folder == "" {
		return nil
	}
	return append(sources, source{Own, anchor, filepath.Join(folder, "config.toml")})
}

// UserFolder returns that of the user's own files for tutti, or "", and the folder from which its path is guessed.
func UserFolder(env job.Env) (anchor, folder string) {
	home, base := env.Get("HOME"), env.Get("XDG_CONFIG_HOME")
	switch {
	case filepath.IsAbs(base):
		return base, filepath.Join(base, "tutti")
	case filepath.IsAbs(home):
		return home, filepath.Join(home, ".config/tutti")
	}
	return "", ""
}

func (f *Found) read(s source) error {
	if s.anchor != "" && !f.admits(s) {
		return nil
	}

	text, err := textfile.Read(s.path)
	file := File{Kind: s.kind}
	switch {
	case err != nil && s.anchor == "":
		return job.Errorf("%s: %v", SiteVariable, err).Advise("correct that variable, or use --no-config")
	case err != nil && s.kind == Own:
		return job.Errorf("%v", err).Advise("correct that file, or use --no-config")
	case err != nil: // Open MPI's own launcher goes on without such a file too
		f.Warnings = append(f.Warnings, err.Error())
		return nil
	case s.kind == Own:
		file.Entries, err = ParseTOML(wording.Show(s.path), text)
		var warnings []string
		file.Entries, warnings = migrate(file.Entries)
		f.Warnings = append(f.Warnings, warnings...)
	default:
		file.Entries = parseParameters(wording.Show(s.path), text)
	}
	f.Files = append(f.Files, file)
	return err
}

// admits warns of a file that is there, but a stranger's.
func (f *Found) admits(s source) bool {
	_, err := os.Stat(s.path)
	if err == nil {
		err = trust.Around(s.anchor).Check(s.path)
	}
	if errors.Is(err, trust.ErrStranger) {
		f.Warnings = append(f.Warnings, fmt.Sprintf("%s was not read, since %v", wording.Show(s.path), err))
	}
	return err == nil
}

func parseParameters(name, text string) (entries []Entry) {
	number := 0
	for line := range strings.SplitSeq(text, "\n") {
		number++
		for _, variable := range mpilib.ParseParameters(line) {
			origin := fmt.Sprintf("%s:%d", name, number)
			assignment, isParameter := strings.CutPrefix(variable, "OMPI_MCA_")
			if !isParameter {
				entries = append(entries, Entry{Key: variable, Export: true, Origin: origin})
				continue
			}

			key, value, _ := strings.Cut(assignment, "=")
			if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
				value = value[1 : len(value)-1]
			}
			entries = append(entries, Entry{Key: key, Values: []string{value}, Origin: origin})
		}
	}
	return entries
}
