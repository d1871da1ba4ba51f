package pals

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
)

const (
	version = 5
	// maxHost leaves room for a NUL.
	maxHost = len(nodeEntry{}.Host) - 1
	// nicSize is that of an entry in the table of NICs, which is left empty.
	nicSize = 112
)

// The launch file is a header and its tables, as C lays them out on a machine of 64 bits.
type (
	header struct {
		Version                                int32
		_                                      int32
		Size                                   uint64
		Profiles, Programs, Ranks, Nodes, NICs table
		// These locate the ranks' status and the NICs' distances, which are left out.
		_ [3]uint64
	}
	table struct {
		EntrySize, Offset uint64
		Count             int32
		_                 int32
	}
	profileEntry struct {
		Service, TrafficClasses uint32
		VNIs                    [4]uint16
		VNICount                uint8
		Device                  [16]byte
		_                       [3]byte
	}
	programEntry struct{ Ranks, MostOnANode, CPUsPerRank int32 }
	rankEntry    struct{ Local, Program, Node int32 }
	nodeEntry    struct {
		NID  int32
		Host [64]byte
	}
)

// File gives one node's launch file. apps have their counts, and env has that node's Slingshot credentials, if any.
func (j *Job) File(apps []job.App, layout job.Layout, env job.Env) ([]byte, error) {
	profiles, err := profilesOf(env)
	if err != nil {
		return nil, err
	}
	nodes, err := j.nodeEntries()
	if err != nil {
		return nil, err
	}
	programs, ranks := j.placeEntries(apps, layout)

	file := make([]byte, binary.Size(header{}))
	h := header{Version: version}
	file, h.Profiles = appendTable(file, profiles)
	file, h.Programs = appendTable(file, programs)
	file, h.Ranks = appendTable(file, ranks)
	file, h.Nodes = appendTable(file, nodes)
	h.Size = uint64(len(file))
	h.NICs = table{EntrySize: nicSize, Offset: h.Size}

	_, err = binary.Encode(file, binary.NativeEndian, h)
	return file, err
}

func appendTable[Entry any](file []byte, entries []Entry) ([]byte, table) {
	var one Entry
	place := table{EntrySize: uint64(binary.Size(one)), Offset: uint64(len(file)), Count: int32(len(entries))}
	file, _ = binary.Append(file, binary.NativeEndian, entries) // It fails only for entries of no fixed size.
	return file, place
}

func (j *Job) placeEntries(apps []job.App, layout job.Layout) ([]programEntry, []rankEntry) {
	numbers := map[int]int32{}
	for number, node := range nodesOf(layout) {
		numbers[node] = int32(number)
	}

	programs := make([]programEntry, len(apps))
	ranks := make([]rankEntry, 0, layout.Size())
	onNode := make([]int32, len(numbers))
	for i, app := range apps {
		program := programEntry{Ranks: int32(app.Count), CPUsPerRank: int32(j.CPUsPerRank)}
		ofProgram := map[int32]int32{}
		for range app.Count {
			node := numbers[layout.NodeOf(len(ranks))]
			ranks = append(ranks, rankEntry{Local: onNode[node], Program: int32(i), Node: node})
			onNode[node]++
			ofProgram[node]++
			program.MostOnANode = max(program.MostOnANode, ofProgram[node])
		}
		programs[i] = program
	}
	return programs, ranks
}

func (j *Job) nodeEntries() ([]nodeEntry, error) {
	hosts, err := hostlist.Expand(j.Hosts)
	if err != nil {
		return nil, fmt.Errorf("read the job's hosts: %w", err)
	}

	nodes := make([]nodeEntry, len(hosts))
	for i, host := range hosts {
		nodes[i].NID = nidOf(host)
		copy(nodes[i].Host[:maxHost], host)
	}
	return nodes, nil
}

// nidOf gives the number in a name such as nid001234, and for any other name -1, as Slurm does.
func nidOf(host string) int32 {
	rest, isCrays := strings.CutPrefix(host, "nid")
	digits := strings.TrimSuffix(rest, strings.TrimLeft(rest, "0123456789"))
	nid, err := strconv.ParseInt(digits, 10, 32)
	if !isCrays || err != nil {
		return -1
	}
	return int32(nid)
}
