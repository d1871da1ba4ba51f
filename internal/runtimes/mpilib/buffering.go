package mpilib

import (
	"cmp"
	"slices"

	"tutti/internal/job"
)

// With these, Open MPI 5 and 4 call setvbuf in MPI_Init. The MPICH family turns stdout's buffer off unasked.
const (
	buffering5 = "OMPI_MCA_ompi_stream_buffering"
	buffering4 = "OMPI_MCA_ess_base_stream_buffering"
)

// buffering returns the settings that decide how ranks buffer their output. A chosen mode overrides the environment.
func buffering(mode job.Buffering, env, site job.Env) []Setting {
	const reason = "what a rank has printed survives its crash"
	// The default is not 1. If stdout was used before MPI_Init, glibc goes on holding the lines of puts in that mode.
	openMPI, python, fortran := "0", "1", "y"
	switch mode {
	case job.BufferSafely:
		all := slices.Concat(site, env)
		openMPI = cmp.Or(all.Get(buffering5), all.Get(buffering4), openMPI)
	case job.BufferAsItIs:
		return nil
	case job.BufferLines:
		openMPI = "1"
	case job.BufferFully:
		// Not 2, which would hold back stderr too. stdout is a pipe, and so has a full buffer anyway.
		openMPI, python, fortran = "-1", "", "n"
	}

	settings := []Setting{
		{buffering5, openMPI, reason}, {buffering4, openMPI, reason},
		{"PYTHONUNBUFFERED", python, reason}, {"GFORTRAN_UNBUFFERED_PRECONNECTED", fortran, reason},
	}
	if mode != job.BufferSafely {
		return settings
	}
	if env.Has("_STDBUF_O") { // tutti runs under stdbuf
		settings = settings[2:]
	}
	return slices.DeleteFunc(settings, func(s Setting) bool { return env.Has(s.Name) || site.Has(s.Name) })
}

// KeepsLines reports whether Open MPI has been told to hold back no whole line. That takes effect in MPI_Init, and
// before then only a terminal keeps the C library from doing so. Open MPI's own launcher always gives one.
func KeepsLines(env, site job.Env) bool {
	all := slices.Concat(site, env)
	mode := cmp.Or(all.Get(buffering5), all.Get(buffering4))
	return mode == "0" || mode == "1"
}
