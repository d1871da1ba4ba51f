package mpilib

import (
	"fmt"
	"strconv"
	"strings"
)

// ParentPort is the variable through which a job that Open MPI spawned finds its parent.
const ParentPort = "OMPI_PARENT_PORT"

// NoPeers returns a list of peers that Open MPI cannot read.
//
// When a connection is refused, or in version 4 a spawn, it returns the error on the root only and leaves its other
// ranks in a broadcast for ever. Given this list instead, it broadcasts it, and every rank returns an error.
func NoPeers(l Library) string {
	if l == OpenMPI5 {
		return "refused.*" // all ranks of a job, whose size is missing
	}
	return "refused"
}

// Rendezvous reads a key through which Open MPI's two sides of a port meet. It connects, accepts and spawns
// through the name service, under keys such as PORT:accept and PORT:nextcid:send:0. A port is JOB.RANK:TAG.
func Rendezvous(key string) (port string, isOne bool) {
	var id, rank, tag uint64
	var step string
	if _, err := fmt.Sscanf(key, "%d.%d:%d:%s", &id, &rank, &tag, &step); err != nil {
		return "", false
	}
	return strings.TrimSuffix(key, ":"+step), true
}

// Owner tells whether a port or a list of peers, which starts with JOB.RANK, is of the job with a name.
// It returns the version of Open MPI that makes that number from that name, or Unknown.
func Owner(text, name string) Library {
	digits, _, _ := strings.Cut(text, ".")
	number, err := strconv.ParseUint(digits, 10, 32)
	family, local, _ := strings.Cut(name, "@")
	serial, _ := strconv.ParseUint(local, 10, 32)
	const reserved = 0x8000
	switch hash := jenkins(family); {
	case digits == name: // version 5 lists peers by name
		return OpenMPI5
	case err != nil:
	case uint32(number)&^reserved == jenkins(name)&^reserved:
		return OpenMPI4
	case uint32(number) == (hash^hash>>16)<<16|uint32(serial&0xffff):
		return OpenMPI5
	}
	return Unknown
}

// jenkins is Bob Jenkins's one-at-a-time hash.
func jenkins(text string) (hash uint32) {
	for _, c := range []byte(text) {
		hash += uint32(c)
		hash += hash << 10
		hash ^= hash >> 6
	}
	hash += hash << 3
	hash ^= hash >> 11
	return hash + hash<<15
}

// PortRank returns the rank that has opened a port.
func PortRank(port string) (rank int) {
	_, _ = fmt.Sscanf(port, "%d.%d:", new(uint64), &rank)
	return rank
}
