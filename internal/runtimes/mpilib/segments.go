package mpilib

import (
	"fmt"
	"hash/fnv"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// segmentForm matches the whole name of a file that an MPI library or one of its transports makes in /dev/shm.
var segmentForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join([]string{
		`(vader_segment|sm_segment|osc_sm|osc_rdma|osc_ucx)\..+\.[0-9a-f]+\.\d.*`, `open_mpi\.\d{4}`,
		`mpich_(shm|vci)_[0-9a-f]+_\d+`, `(mpich_shar_tmp|Intel_MPI_)[0-9A-Za-z]{6}`,
		`(ib_shmem|ib_pool|slot_shmem|mvp_shm)\w*-.+\.tmp`, // These are MVAPICH's.
		`ucx_shm_posix_[0-9a-f]+`, `fi_shm_[0-9a-f:_]+`,
		`psm[23]?_shm\.[0-9a-f].*`, `(sem\.)?psm[23]_\w+_affinity_shm\w*\.\d+`,
		`__KMP_REGISTERED_LIB_[0-9_]+`, // This is LLVM's and Intel's OpenMP.
		`sharens_instance_\d+`,         // This is the lock through which Apptainer's ranks share a container.
	}, "|") + `)$`)
})

// IsSegment tells the names that MPI libraries and their transports give to files in /dev/shm.
func IsSegment(name string) bool { return segmentForm().MatchString(name) }

// NamesItsMaker tells the file that an OpenMP runtime has made for a process, and closed at once.
func NamesItsMaker(name string, pid int) bool {
	return strings.HasPrefix(name, "__KMP_REGISTERED_LIB_"+strconv.Itoa(pid)+"_")
}

// NamesItsJob tells the segments that have one of SegmentMarks as a field of their names.
func NamesItsJob(name string) bool {
	for _, prefix := range []string{"vader_segment.", "sm_segment.", "osc_", "mpich_shm_", "mpich_vci_"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// SegmentMarks returns the numbers that Open MPI 4, Open MPI 5 and MPICH 5 make of a job's name.
func SegmentMarks(name string) []string {
	family, member, _ := strings.Cut(name, "@")
	number, _ := strconv.ParseUint(member, 10, 32)
	ofFamily := jenkins(family)

	mpich := fnv.New32a()
	_, _ = mpich.Write([]byte(name)) // A hash takes all that it is given.

	var marks []string
	for _, id := range []uint32{
		jenkins(name) &^ 0x8000,
		(ofFamily>>16^ofFamily)<<16 | uint32(number)&0xffff,
		mpich.Sum32(),
	} {
		marks = append(marks, strconv.FormatUint(uint64(id), 16))
	}
	return marks
}

// SessionJobs is the folder in one of SessionFolders that has a folder for each job. That one's name is one of
// SegmentMarks, in decimal.
const SessionJobs = "jf.0"

// SessionFolders returns the names of those that an Open MPI 5 program may make in TMPDIR if it finds its launcher dead.
func SessionFolders() (names []string) {
	host, _ := os.Hostname()
	short, _, _ := strings.Cut(host, ".")
	for _, name := range slices.Compact([]string{short, host}) {
		names = append(names, fmt.Sprintf("ompi.%s.%d", name, os.Geteuid()))
	}
	return names
}
