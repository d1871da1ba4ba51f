package mpilib

import (
	"os"
	"path/filepath"
	"strings"

	"tutti/internal/job"
)

// SiteSettings returns, as the variables that would override them, the parameters in the Open MPI configuration
// files that a program may read. A wrapper hides which Open MPI it uses, so all likely files count.
func SiteSettings(p Program, libpmix string, env job.Env, find Finder) job.Env {
	files := []string{"/etc/openmpi/openmpi-mca-params.conf", env.Get("HOME") + "/.openmpi/mca-params.conf"}
	for _, name := range []string{"OMPI_MCA_mca_base_param_files", "OMPI_MCA_mca_param_files", "OMPI_MCA_mca_base_envar_file_prefix"} {
		files = append(files, strings.FieldsFunc(env.Get(name), func(r rune) bool { return r == ':' || r == ',' })...)
	}
	landmarks := []string{p.MPI}
	if p.MPI == "" {
		landmarks = []string{p.Path, libpmix, find("ompi_info")}
	}
	prefixes := []string{env.Get("OPAL_PREFIX")}
	for _, path := range landmarks {
		prefixes = append(prefixes, filepath.Dir(filepath.Dir(realPath(path))))
	}
	ucxFiles := []string{"/etc/ucx/ucx.conf", env.Get("HOME") + "/ucx.conf"}
	for _, prefix := range prefixes {
		if prefix == "/usr/lib" || prefix == "/usr" || !filepath.IsAbs(prefix) {
			continue
		}
		if p.MPI != "" {
			files[0] = "" // an Open MPI in its own prefix does not read the system's file
		}
		ucxFiles = append(ucxFiles, prefix+"/etc/ucx/ucx.conf")
		files = append(files, prefix+"/etc/openmpi-mca-params.conf", prefix+"/etc/openmpi-mca-params-override.conf")
	}
	if strings.HasPrefix(p.MPI, "/usr/lib64/openmpi/") {
		redHat, _ := filepath.Glob("/etc/openmpi-*/openmpi-mca-params.conf")
		files = append(files, redHat...)
	}
	var settings job.Env
	for _, file := range files {
		text, _ := os.ReadFile(file)
		settings = append(settings, ParseParameters(string(text))...)
	}
	for _, file := range ucxFiles {
		text, _ := os.ReadFile(file)
		for _, entry := range ParseParameters(string(text)).Only(job.Names("OMPI_MCA_UCX_MEM_*", "OMPI_MCA_UCX_TLS")) {
			settings = append(settings, strings.TrimPrefix(entry, "OMPI_MCA_"))
		}
	}
	return settings
}

// ParseParameters reads lines of "name = value", and the "--mca name value" and "-x NAME[=value]" of a tuning file.
func ParseParameters(text string) job.Env {
	var settings job.Env
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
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
