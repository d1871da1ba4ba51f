package mpilib

import (
	"slices"
	"strings"
	"unicode"

	"tutti/internal/job"
)

var (
	ofFabricLibraries = job.Names("FI_*", "UCX_*", "UCC_*", "PSM*")
	ofMPILibraries    = job.Names("OMPI_MCA_*", "MPIR_CVAR_*", "MPICH_*", "MVP_*", "I_MPI_*")
	// isTrimmed tells the components that trimming takes away.
	isTrimmed = job.Names("ucx", "uct", "ucc", "ofi", "psm*", "cm", "usnic", "openib")
)

// countsOnFabrics reports whether a setting shows that someone has plans for what trimming would take away.
func countsOnFabrics(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	if !ofMPILibraries(name) {
		return ofFabricLibraries(name)
	}

	if list, excludes := strings.CutPrefix(value, "^"); excludes && slices.ContainsFunc(words(list), isLastResort(name)) {
		return true
	}
	// Packagers' files say such things as coll_ucc_enable = 0.
	if strings.HasSuffix(name, "_enable") && slices.Contains([]string{"0", "false", "no"}, strings.ToLower(value)) {
		return false
	}
	chosen := !strings.HasPrefix(value, "^") && slices.ContainsFunc(words(value), isTrimmed)
	return chosen || slices.ContainsFunc(words(name), isTrimmed)
}

// isLastResort tells the components of a framework that do the work once the others are trimmed.
func isLastResort(variable string) func(component string) bool {
	return job.Names(map[string][]string{
		"OMPI_MCA_pml": {"ob1"},
		"OMPI_MCA_bml": {"r2"},
		"OMPI_MCA_btl": {"self", "sm", "vader", "tcp"},
		"OMPI_MCA_osc": {"sm", "rdma"},
	}[variable]...)
}

// words keeps "profile" from passing for "ofi".
func words(text string) []string {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return strings.FieldsFunc(strings.ToLower(text), isSeparator)
}
