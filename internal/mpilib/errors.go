package mpilib

import (
	"bytes"
	"slices"
)

// Symptom is an error text of some library, and what it means.
type Symptom struct {
	// Marks all occur in one line of that text.
	Marks []string
	// Sample is a line that the library really printed.
	Sample      string
	Cause, Cure string
	// Refusal marks a capability that the library lacks. It is explained at once, since the program may carry on.
	Refusal bool
}

// Symptoms is the table of known error texts.
func Symptoms() []Symptom {
	return []Symptom{
		{
			Marks: []string{"MPID_Comm_spawn_multiple(", "Error in spawn call"}, Sample: "MPID_Comm_spawn_multiple(86): Error in spawn call",
			Cause: "MPI_Comm_spawn failed in the MPI library: MPICH 4.0 cannot spawn over UCX",
			Cure:  "use a later MPICH, or one built with ch4:ofi", Refusal: true,
		},
		{
			Marks:  []string{"not supported with ucx netmod"},
			Sample: "MPIDI_UCX_get_local_upids(31): The function is currently not supported with ucx netmod",
			Cause:  "MPI_Open_port failed in the MPI library: this MPICH has no ports over UCX",
			Cure:   "use a later MPICH, or one built with ch4:ofi", Refusal: true,
		},
		{
			Marks: []string{"no space for port_name"}, Sample: "MPID_Open_port(246)...: no space for port_name tag",
			Cause: "MPI_Open_port failed in the MPI library: a UCX address does not fit in a port name",
			Cure:  "set MPIR_CVAR_CH4_NETMOD=ofi", Refusal: true,
		},
		{
			Marks:  []string{"PMIX ERROR", "pmix_client_group.c"},
			Sample: "[vm:19103] PMIX ERROR: PMIX_ERR_BAD_PARAM in file client/pmix_client_group.c at line 1125",
			Cause:  "MPI_Comm_create_from_group failed: the libpmix that tutti found is too old for the program's",
			Cure:   "name the program's own libpmix with --libpmix, or put its Open MPI first on PATH", Refusal: true,
		},
	}
}

// Recognise returns the indexes of the symptoms that some output shows.
func Recognise(symptoms []Symptom, text []byte) (found []int) {
	for i, symptom := range symptoms {
		for rest := text; ; {
			at := bytes.Index(rest, []byte(symptom.Marks[0]))
			if at < 0 {
				break
			}
			line, after, _ := bytes.Cut(rest[bytes.LastIndexByte(rest[:at], '\n')+1:], []byte{'\n'})
			if rest = after; !slices.ContainsFunc(symptom.Marks, func(mark string) bool { return !bytes.Contains(line, []byte(mark)) }) {
				found = append(found, i)
				break
			}
		}
	}
	return found
}
