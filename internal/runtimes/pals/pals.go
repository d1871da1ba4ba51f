// Package pals holds what Cray MPICH needs of a launcher: a launch file on each node, some variables, and ports that
// are free on all nodes. From those the library builds its own network, and it never contacts the launcher.
//
// It is a pure core.
package pals

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
)

// FileVariable names the launch file.
const FileVariable = "PALS_APINFO"

const pidVariable = "MPICH_OFI_CXI_PID_BASE"

// Job is what all nodes of a job must agree on, besides its layout.
type Job struct {
	// Hosts is the folded list of the nodes' names, in the order of their first ranks.
	Hosts       string
	CPUsPerRank int
	Ports       []uint16
	// Number and Step tell it from the other jobs of a node.
	Number, Step uint32
	// Secret admits a process to the library's network. Only the ranks' variables may show it.
	Secret uint64
}

// Identify gives the job its numbers and its secret.
func (j *Job) Identify(random [16]byte) {
	// The library may read these two as signed numbers.
	j.Number = binary.LittleEndian.Uint32(random[0:]) >> 1
	j.Step = binary.LittleEndian.Uint32(random[4:]) >> 1
	j.Secret = binary.LittleEndian.Uint64(random[8:])
}

// FileIn gives the path of the launch file in a spool folder.
func FileIn(spool string) string { return filepath.Join(spool, "apinfo") }

// NodeVariables are those that all ranks of one node share.
func (j *Job) NodeVariables(layout job.Layout, node int, spool string) job.Env {
	ports := make([]string, len(j.Ports))
	for i, port := range j.Ports {
		ports[i] = strconv.Itoa(int(port))
	}

	return job.Env{
		fmt.Sprintf("PALS_APID=%d.%d", j.Number, j.Step),
		FileVariable + "=" + FileIn(spool),
		"PALS_SPOOL_DIR=" + spool,
		fmt.Sprintf("PALS_NODEID=%d", slices.Index(nodesOf(layout), node)),
		fmt.Sprintf("PMI_JOBID=%d", j.Number),
		fmt.Sprintf("PMI_UNIVERSE_SIZE=%d", layout.Size()),
		"PMI_CONTROL_PORT=" + strings.Join(ports, ","),
		fmt.Sprintf("PMI_SHARED_SECRET=%d", j.Secret),
	}
}

// PIDVariables has a node's ranks count their PIDs on the NICs from base. The library begins at 0 by itself, and so
// fails beside another job of the same VNI.
func PIDVariables(base int) job.Env {
	if base == 0 {
		return nil
	}
	return job.Env{pidVariable + "=" + strconv.Itoa(base)}
}

// RankVariables completes those of a node, for a rank that has env so far. Every rank has PMI_RANK and PMI_SIZE there.
func RankVariables(ofNode, env job.Env, rank mpilib.Identity) job.Env {
	if env.Has(pidVariable) {
		ofNode = ofNode.Without(job.Names(pidVariable))
	}
	return slices.Concat(ofNode, rank.PALSVariables())
}

// Described is what a dry run shows of a job, which may be nil. No ports or secret have been chosen by then.
func (j *Job) Described() job.Env {
	if j == nil {
		return nil
	}
	return job.Env{
		FileVariable + "=(each node's launch file for Cray MPICH)",
		"PMI_CONTROL_PORT=(ports that are free on all nodes)",
		"PMI_SHARED_SECRET=(a random number)",
	}
}

// WithoutFluxPMI takes Flux's libpmi off the library path, where it would be found before Cray's of the same name.
// inherited is the environment as Flux has left it.
func WithoutFluxPMI(env, inherited job.Env) job.Env {
	const variable = "LD_LIBRARY_PATH"
	library := inherited.Get("FLUX_PMI_LIBRARY_PATH")
	if library == "" || !env.Has(variable) {
		return env
	}

	isFluxs := func(folder string) bool { return filepath.Clean(folder) == filepath.Dir(library) }
	others := slices.DeleteFunc(filepath.SplitList(env.Get(variable)), isFluxs)
	if len(others) == 0 {
		return env.Without(job.Names(variable))
	}
	return env.With(job.Env{variable + "=" + strings.Join(others, ":")})
}

// nodesOf lists a job's nodes as the launch file numbers them: in the order of their first ranks. A spare that has
// replaced a lost node so takes its number.
func nodesOf(layout job.Layout) (nodes []int) {
	seen := map[int]bool{}
	for _, block := range layout {
		for node := block.Node; node < block.Node+block.Nodes; node++ {
			if !seen[node] {
				nodes = append(nodes, node)
			}
			seen[node] = true
		}
	}
	return nodes
}
