package config

import (
	"os"
	"path/filepath"
	"strings"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/trust"
)

// FindTuningFile gives the path of a file that --tune names. A bare name that is not in the working directory may be
// one of the parameter sets of the Open MPI on PATH.
func FindTuningFile(name string, env job.Env) (string, error) {
	if strings.Contains(name, "/") || exists(name) {
		return name, nil
	}

	anchor, folder := mpilib.LauncherFolder(env)
	prefix := filepath.Dir(folder)
	if prefix == "/etc" {
		anchor, prefix = "/usr", "/usr"
	}
	path := filepath.Join(prefix, "share/openmpi/amca-param-sets", name)
	if !exists(path) {
		return name, nil
	}
	return path, trust.Around(anchor).Check(path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
