package mpilib

import (
	"slices"
	"testing"

	"tutti/internal/job"
)

func TestTheUsersKeyReachesEveryLibrary(t *testing.T) {
	chosen := job.Env{openMPIKey + "=0123456789abcdef-fedcba9876543210"}
	want := job.Env{
		chosen[0], "I_MPI_HYDRA_UUID=01234567-89ab-cdef-fedc-ba9876543210", "FI_OPX_UUID=0123456789abcdeffedcba9876543210",
	}

	got := KeyOf("any", chosen).Variables()
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAMalformedKeyIsNotSpread(t *testing.T) {
	got := KeyOf("any", job.Env{openMPIKey + "=short"})
	if !keyForm.MatchString(string(got)) {
		t.Errorf("got %q", got)
	}
}
