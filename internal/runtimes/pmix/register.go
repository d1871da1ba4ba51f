package pmix

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/mpilib"
)

// Job is what a node's ranks can learn of a job.
type Job struct {
	ID   job.ID
	Name string
	// Apps have their Count and Dir filled in.
	Apps     []job.App
	Layout   job.Layout
	Hosts    []string
	Universe int
	Here     job.NodePlan
	Topology *topo.Topology
	Key      mpilib.FabricKey
	// Parent is the name of the job that spawned it, or "", and ParentRank the rank that asked.
	Parent     string
	ParentRank int
	// Offset counts the ranks of the launch's earlier jobs.
	Offset int
}

// Register makes a job known. It blocks until libpmix has taken it in.
func (s *Server) Register(j Job) error {
	s.encoding.inherit(j)

	dir := s.jobDir(j.ID)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return fmt.Errorf("make the job's directory: %w", err)
	}
	large := s.stores.treatsAsLarge(j.Layout.Size())
	s.mu.Lock()
	s.ids[j.Name], s.names[j.ID], s.large[j.ID] = j.ID, j.Name, large
	s.seats[j.ID] = j.Here.Seats
	s.mu.Unlock()
	a := s.lib.arena()
	defer a.free()
	if j.ID > job.First {
		s.xmlDropped.Do(s.dropXML)
	}
	infos := slices.Concat(
		[]cInfo{a.text(keyTmpdir, s.config.Dir), a.text(keyNsdir, dir), flag(keyRMCleans)},
		jobInfo(a, j), nodeInfo(a, j), s.neighbourInfo(a, j), appInfo(a, j), rankInfo(a, j, large))
	return s.lib.check("register the job",
		s.lib.registerNspace(a.cString(j.Name), int32(len(j.Here.Seats)), place(a, infos...), uint64(len(infos)), 0, 0))
}

// dropXML takes the topology's XML, up to some hundred KiB, out of the jobs' data before the first spawn. Up to 6.1,
// libpmix never frees the copies of that data which it packs for a connection. The first job's ranks have theirs by
// now, and spawned ones do with the shared-memory form, which ranks prefer anyway.
func (s *Server) dropXML() {
	a := s.lib.arena()
	defer a.free()
	s.lib.withdraw(place(a, flag(keyXMLv2)), 1, 0, 0)
	first := s.cProc(job.Proc{Job: job.First, Rank: job.AllRanks})
	s.lib.storeInternal(place(a, first), a.cString(keyXMLv2), place(a, a.text(keyXMLv2, "").value))
}

func (s *Server) jobDir(id job.ID) string { return filepath.Join(s.config.Dir, strconv.Itoa(int(id))) }

func jobInfo(a *arena, j Job) []cInfo {
	size := j.Layout.Size()
	sizes, firsts := mpilib.AppLists(j.Apps)
	return []cInfo{
		a.text(keyJobID, j.Name), u32(keyJobSize, size), u32(keyMaxProcs, size), u32(keyUniverseSize, j.Universe),
		u32(keyNumApps, len(j.Apps)), a.text(mpilib.AppSizesKey, sizes), a.text(mpilib.FirstRanksKey, firsts),
		a.text(keyCredential, string(j.Key)), info(keyOffset, typeRank, uint64(j.Offset)),
	}
}

// neighbourInfo lists this node's ranks of all jobs that have not ended.
func (s *Server) neighbourInfo(a *arena, j Job) []cInfo {
	if len(j.Here.Seats) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()

	var procs []cProc
	for _, id := range slices.Sorted(maps.Keys(s.seats)) {
		for _, seat := range s.seats[id] {
			procs = append(procs, procOf(s.names[id], uint32(seat.Rank)))
		}
	}
	return []cInfo{u32(keyNodeSize, len(procs)), array(a, keyLocalProcs, typeProc, procs...)}
}

func nodeInfo(a *arena, j Job) []cInfo {
	ranksOf := map[int][]string{}
	for rank, node := range j.Layout.All() {
		ranksOf[node] = append(ranksOf[node], strconv.Itoa(rank))
	}
	var hosts, ranks []string
	for _, node := range slices.Sorted(maps.Keys(ranksOf)) {
		hosts, ranks = append(hosts, j.Hosts[node]), append(ranks, strings.Join(ranksOf[node], ","))
	}
	// libpmix takes plain lists for the two maps, which spares its generators' trouble with odd host names.
	infos := []cInfo{u32(keyNumNodes, len(hosts)), a.text(keyNodeMap, strings.Join(hosts, ",")), a.text(keyProcMap, strings.Join(ranks, ";"))}
	if local := ranksOf[j.Here.Node]; len(local) > 0 {
		// Without the peers, Open MPI 4 runs with no shared memory and says nothing.
		infos = append(infos, u32(keyLocalSize, len(local)), a.text(keyLocalPeers, strings.Join(local, ",")))
	}
	if j.Here.Oversubscribed {
		// Open MPI 5 yields whenever this key is present, even if it is false.
		infos = append(infos, flag(keyOversubscribed))
	}
	return infos
}

func appInfo(a *arena, j Job) []cInfo {
	var infos []cInfo
	first := 0
	for i, app := range j.Apps {
		infos = append(infos, array(a, keyAppArray, typeInfo, u32(keyAppNum, i), u32(keyAppSize, app.Count),
			info(keyAppLeader, typeRank, uint64(first)), a.text(keyAppArgv, strings.Join(app.Argv, " ")), a.text(keyWdir, app.Dir)))
		first += app.Count
	}
	return infos
}

// rankInfo describes remote ranks too: once it is given one rank's keys, libpmix derives only the others' host names.
// In a large job they keep just the keys that MPI libraries read of a remote rank, as each costs the agent 2 KiB.
func rankInfo(a *arena, j Job, large bool) []cInfo {
	infos := make([]cInfo, 0, j.Layout.Size())
	placed := map[int]int{}
	app, appEnd := 0, j.Apps[0].Count
	for rank, node := range j.Layout.All() {
		for rank >= appEnd {
			app++
			appEnd += j.Apps[app].Count
		}
		local := placed[node]
		placed[node]++

		keys := []cInfo{info(keyRank, typeRank, uint64(rank)), u32(keyAppNum, app), u32(keyNodeID, node)}
		if node == j.Here.Node || !large {
			keys = append(keys, u16(keyLocalRank, local), u16(keyNodeRank, local))
			appRank := rank - (appEnd - j.Apps[app].Count)
			keys = append(keys, info(keyAppRank, typeRank, uint64(appRank)))
			keys = append(keys, info(keyGlobalRank, typeRank, uint64(j.Offset+rank)))
		}
		if node == j.Here.Node {
			keys = append(keys, seatKeys(a, j, j.Here.Seats[local])...)
		}
		infos = append(infos, array(a, keyProcArray, typeInfo, keys...))
	}
	return infos
}

func seatKeys(a *arena, j Job, seat job.Seat) []cInfo {
	keys := []cInfo{a.text(keyCPUSet, "hwloc:"+seat.CPUs.String())}
	if locality := j.Topology.Locality(seat.CPUs, seat.Bound); locality != "" {
		keys = append(keys, a.text(keyLocality, locality))
	}
	if j.Parent != "" { // An MPICH that is built on PMIx learns only from this that it was spawned.
		parent := place(a, procOf(j.Parent, uint32(j.ParentRank)))
		keys = append(keys, pointerInfo(keyParent, typeProc, parent), flag(keySpawned))
	}
	return keys
}
