package mpilib

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"tutti/internal/job"
)

const (
	// openMPIKey is read by Open MPI's PSM transports, and by libfabric's psm2 and psm3 providers under any MPI.
	openMPIKey = "OMPI_MCA_orte_precondition_transports"
	// hydraKey is read by Intel MPI, which hands it to its providers as a UUID.
	hydraKey = "I_MPI_HYDRA_UUID"
	// opxKey is read by libfabric's opx provider. It refuses a UUID's hyphens, and would prefer SLURM_JOB_ID to hydraKey.
	opxKey = "FI_OPX_UUID"
)

var keyForm = regexp.MustCompile(`^[[:xdigit:]]{16}-[[:xdigit:]]{16}$`)

// FabricKey lets ranks talk over Omni-Path, and keeps other jobs' packets out. It has Open MPI's form.
type FabricKey string

// KeyOf returns the key of the job with a name, unless env has one. All jobs of a Namer get the same.
func KeyOf(name string, env job.Env) FabricKey {
	if chosen := env.Get(openMPIKey); keyForm.MatchString(chosen) {
		return FabricKey(chosen)
	}

	// Libraries log the key, so it must not give the name away.
	family, _, _ := strings.Cut(name, "@")
	sum := sha256.Sum256([]byte(family))
	return FabricKey(fmt.Sprintf("%x-%x", sum[:8], sum[8:16]))
}

// Variables gives the key in each library's form.
func (k FabricKey) Variables() job.Env {
	digits := strings.ReplaceAll(string(k), "-", "")
	uuid := strings.Join([]string{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, "-")
	return job.Env{openMPIKey + "=" + string(k), hydraKey + "=" + uuid, opxKey + "=" + digits}
}
