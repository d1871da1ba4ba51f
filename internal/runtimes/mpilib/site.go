package mpilib

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/sys/textfile"
)

// SiteSettings returns, as the variables that would override them, the parameters in the Open MPI configuration
// files that a program may read. A wrapper hides which Open MPI it uses, so all likely files count.
func SiteSettings(p Program, libpmix string, env job.Env, find Finder) job.Env {
	prefixes := prefixesOf(p, libpmix, env, find)

	var settings job.Env
	for _, file := range parameterFiles(p, prefixes, env) {
		settings = append(settings, readParameters(file)...)
	}

	home := env.Get("HOME")
	ucxFiles := []string{beside("/etc", "/etc/ucx/ucx.conf"), beside(home, home+"/ucx.conf")}
	for _, prefix := range prefixes {
		ucxFiles = append(ucxFiles, prefix.file("etc/ucx/ucx.conf"))
	}
	for _, file := range ucxFiles {
		for _, entry := range readParameters(file).Only(job.Names("OMPI_MCA_UCX_MEM_*", "OMPI_MCA_UCX_TLS")) {
			settings = append(settings, strings.TrimPrefix(entry, "OMPI_MCA_"))
		}
	}
	return settings
}

// installation is a prefix, and the file that led to it.
type installation struct{ prefix, landmark string }

func (i installation) file(name string) string { return beside(i.landmark, i.prefix+"/"+name) }

// prefixesOf lists where a program's Open MPI may be installed, other than in the system.
func prefixesOf(p Program, libpmix string, env job.Env, find Finder) []installation {
	landmarks := []string{p.MPI}
	if p.MPI == "" {
		landmarks = []string{p.Path, libpmix, find("ompi_info")}
	}
	found := []installation{{prefix: env.Get("OPAL_PREFIX"), landmark: env.Get("OPAL_PREFIX")}}
	for _, path := range landmarks {
		found = append(found, installation{prefix: filepath.Dir(filepath.Dir(realPath(path))), landmark: path})
	}
	return slices.DeleteFunc(found, func(i installation) bool {
		return i.prefix == "/usr/lib" || i.prefix == "/usr" || !filepath.IsAbs(i.prefix)
	})
}

// parameterFiles has "" in place of a guessed file that is absent or a stranger's.
func parameterFiles(p Program, prefixes []installation, env job.Env) []string {
	var files []string
	if p.MPI == "" || len(prefixes) == 0 { // an Open MPI in its own prefix does not read the system's file
		files = append(files, beside("/etc", "/etc/openmpi/openmpi-mca-params.conf"))
	}
	home := env.Get("HOME")
	files = append(files, beside(home, home+"/.openmpi/mca-params.conf"))

	isSeparator := func(r rune) bool { return r == ':' || r == ',' }
	for _, name := range []string{"mca_base_param_files", "mca_param_files", "mca_base_envar_file_prefix"} {
		files = append(files, strings.FieldsFunc(env.Get("OMPI_MCA_"+name), isSeparator)...)
	}
	for _, prefix := range prefixes {
		files = append(files, prefix.file("etc/openmpi-mca-params.conf"))
		files = append(files, prefix.file("etc/openmpi-mca-params-override.conf"))
	}
	if strings.HasPrefix(p.MPI, "/usr/lib64/openmpi/") {
		redHat, _ := filepath.Glob("/etc/openmpi-*/openmpi-mca-params.conf")
		files = append(files, redHat...)
	}
	return files
}

func readParameters(path string) job.Env {
	text, _ := textfile.Read(path) // most do not exist
	return ParseParameters(text)
}

// ParseParameters reads lines of "name = value", and the "--mca name value" and "-x NAME[=value]" of a tuning file.
func ParseParameters(text string) job.Env {
	var settings job.Env
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) > 0 && strings.HasPrefix(words[0], "-") {
			for i, word := range words {
				if strings.TrimLeft(word, "-") == "mca" && i+2 < len(words) {
					settings = append(settings, "OMPI_MCA_"+words[i+1]+"="+strings.Trim(words[i+2], `"'`))
				} else if word == "-x" && i+1 < len(words) {
					settings = append(settings, words[i+1])
				}
			}
		} else if name, value, found := strings.Cut(line, "="); found {
			settings = append(settings, "OMPI_MCA_"+strings.TrimSpace(name)+"="+strings.TrimSpace(value))
		}
	}
	return settings
}

// LauncherFolder returns where the Open MPI on PATH keeps the parameter files that its mpirun would read, and the
// anchor that led there.
func LauncherFolder(env job.Env) (anchor, folder string) {
	if prefix := env.Get("OPAL_PREFIX"); filepath.IsAbs(prefix) {
		return prefix, prefix + "/etc"
	}
	for _, dir := range filepath.SplitList(env.Get("PATH")) {
		tool := filepath.Join(dir, "ompi_info")
		if !filepath.IsAbs(tool) || existing(tool) == "" {
			continue
		}

		switch prefix := filepath.Dir(filepath.Dir(realPath(tool))); prefix {
		case "/usr":
			return "/etc", "/etc/openmpi"
		case "/usr/lib64/openmpi": // Red Hat's
			return "/etc", "/etc/openmpi-" + map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
		default:
			return tool, prefix + "/etc"
		}
	}
	return "/etc", "/etc/openmpi"
}
