package pbs

import (
	"cmp"
	"path/filepath"
	"strings"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/sys/textfile"
)

// site is where PBS is installed, as a job's environment shows it.
type site struct {
	env job.Env
	// settings are those of pbs.conf, which variables of the same names override. Torque has no such file.
	settings job.Env
}

func findSite(env job.Env) site {
	text, _ := textfile.Read(cmp.Or(env.Get("PBS_CONF_FILE"), "/etc/pbs.conf")) // PATH may do without it.
	var settings job.Env
	for line := range strings.Lines(text) {
		settings = append(settings, strings.TrimSpace(line))
	}
	return site{env: env, settings: settings.With(env.Only(job.Names("PBS_EXEC", "PBS_HOME", "PBS_MOM_HOME")))}
}

// command returns the absolute path of one of PBS's, or "".
func (s site) command(name string) string {
	found := sched.FindShell(s.env, s.settings.Get("PBS_EXEC"), filepath.Join("bin", name))
	if found == nil {
		return ""
	}
	path, _ := filepath.Abs(found[0])
	return path
}

// nodeFile returns the path of the file that PBS itself has written. A script may have pointed PBS_NODEFILE at one of
// its own, and PBS's commands would then start on the wrong nodes, since they go by the numbers of the lines.
func (s site) nodeFile() string {
	named, own := s.env.Get("PBS_NODEFILE"), filepath.Join("/aux", s.env.Get("PBS_JOBID"))
	if strings.HasSuffix(filepath.Clean(named), own) {
		return named
	}
	return filepath.Join(cmp.Or(s.settings.Get("PBS_MOM_HOME"), s.settings.Get("PBS_HOME"), torqueHome), own)
}

const torqueHome = "/var/spool/torque"
