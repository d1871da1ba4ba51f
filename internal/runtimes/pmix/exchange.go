package pmix

import (
	"slices"
	"unsafe"

	"github.com/ebitengine/purego"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
)

// A collective must be answered through its completion, even to refuse it. libpmix passes an error that
// the upcall returns to the last caller only, and the others wait for ever.

func (s *Server) part(kind exchange.FenceKind, members []cProc, infos []cInfo) exchange.Fence {
	part := exchange.Fence{Kind: kind}
	for i := range members {
		part.Members = append(part.Members, s.proc(&members[i]))
	}
	if local := find(infos, keyLocalStatus); local != nil && local.kind == typeStatus {
		part.Failed = status(local.data[0]) != success
	}
	return part
}

func statusOf(result exchange.Fence) status {
	if result.Refused {
		return errNotSupported
	}
	if result.Failed {
		return errUnreachable
	}
	return success
}

func (s *Server) onFence(members *cProc, n uint64, infos *cInfo, nInfos uint64, data *byte, size uint64, done, cookie uintptr) status {
	part := s.part(exchange.PMIxFence, view(members, n), view(infos, nInfos))
	collect := find(view(infos, nInfos), keyCollect)
	part.Collects = collect != nil && (collect.kind != typeBool || collect.number() != 0)
	part.Data = slices.Clone(view(data, size))
	s.lib.free(unsafe.Pointer(data)) // it is the host's to free
	s.host.Fence(part, func(result exchange.Fence) {
		s.completeData(completion{done, cookie}, statusOf(result), result.Data)
		s.acks.hurry()
	})
	return success
}

func (s *Server) barrier(kind exchange.FenceKind) uintptr {
	return purego.NewCallback(func(members *cProc, n uint64, infos *cInfo, nInfos uint64, done, cookie uintptr) status {
		s.host.Fence(s.part(kind, view(members, n), view(infos, nInfos)), func(result exchange.Fence) { completion{done, cookie}.op(statusOf(result)) })
		return success
	})
}

func (s *Server) onDirectModex(of *cProc, _ *cInfo, _ uint64, done, cookie uintptr) status {
	s.host.Fetch(s.proc(of), func(data []byte, found bool) {
		s.completeData(completion{done, cookie}, map[bool]status{true: success, false: errNotFound}[found], data)
	})
	return success
}

// Supply gets the data that a local rank has published, waiting until it has. reply runs on libpmix's thread.
func (s *Server) Supply(of job.Proc, reply func(data []byte, found bool)) {
	a := s.lib.arena()
	defer a.free()
	cookie := s.expect(reply)
	if s.lib.dmodexRequest(place(a, s.cProc(of)), s.supplied, cookie) != success {
		s.claim(cookie)(nil, false)
	}
}

func (s *Server) onSupplied(outcome status, data *byte, size uint64, cookie uintptr) {
	s.claim(cookie)(slices.Clone(view(data, size)), outcome == success)
}

// onGroup serves MPI Sessions, and MPI_Comm_create_group in Open MPI 5.
func (s *Server) onGroup(operation int32, name *byte, members *cProc, n uint64, infos *cInfo, nInfos uint64, done, cookie uintptr) status {
	if operation != groupConstruct {
		// A group holds nothing of ours. libpmix 5.0.8 also asks twice, with one cookie, unless it is answered at once.
		return operationSucceeded
	}
	membership, directives := slices.Clone(view(members, n)), view(infos, nInfos)
	part := s.part(exchange.GroupConstruct, membership, directives)
	part.Name, part.Data = goString(name), s.groupData(directives)
	s.host.Fence(part, func(result exchange.Fence) {
		a := s.lib.arena()
		reply := []cInfo{info(keyGroupContext, typeSize, result.Context), array(a, keyGroupMembers, typeProc, membership...)}
		s.completeInfo(completion{done, cookie}, statusOf(result), a, append(reply, s.groupInfo(a, result.Data)...))
	})
	return success
}

// groupData returns what the other nodes need of this one's members. Up to version 5 libpmix packs that
// itself. Version 6 hands over a list for each member.
func (s *Server) groupData(directives []cInfo) []byte {
	if s.lib.Version.Major < 6 {
		if data := find(directives, keyGroupData); data != nil {
			return data.bytes()
		}
		return nil
	}
	a := s.lib.arena()
	defer a.free()
	buffer := place[cBuffer](a)
	for i := range directives {
		if directives[i].name() == keyGroupInfo && namesItsRank(&directives[i].value) {
			s.lib.pack(nil, buffer, &directives[i], 1, typeInfo)
		}
	}
	defer s.lib.free(unsafe.Pointer(buffer.base))
	return slices.Clone(view(buffer.base, buffer.used))
}

// groupInfo is the inverse of groupData, for the data of all nodes.
func (s *Server) groupInfo(a *arena, data []byte) []cInfo {
	if len(data) == 0 {
		return nil
	}
	if s.lib.Version.Major < 6 {
		return []cInfo{a.blob(keyGroupData, data)}
	}
	memory := append(a.bytes(len(data) + 1)[:0], data...)[:len(data)+1]
	buffer := place(a, cBuffer{base: &memory[0], unpack: &memory[0], pack: &memory[len(data)], allocated: uint64(len(data)), used: uint64(len(data))})
	var infos []cInfo
	for {
		next := place[cInfo](a)
		if s.lib.unpack(nil, buffer, next, place[int32](a, 1), typeInfo) != success {
			return infos
		}
		infos, a.owned = append(infos, *next), append(a.owned, &next.value)
	}
}

// namesItsRank is false for the group information of a client older than 6. Given that back, libpmix 6 never releases the ranks.
func namesItsRank(value *cValue) bool {
	if value.kind != typeDataArray {
		return false
	}
	list := *(**cDataArray)(unsafe.Pointer(&value.data))
	return list != nil && list.kind == typeInfo && list.size > 0 && (*cInfo)(list.items).name() == keyProcID
}

// Announce tells this node's ranks, of all jobs, that a rank has died. It does not wait for them to hear it.
func (s *Server) Announce(dead job.Proc) {
	a := s.lib.arena()
	source := place(a, s.cProc(dead))
	affected := place(a, pointerInfo(keyAffected, typeProc, source))

	cookie := s.lend(a)
	outcome := s.lib.notifyEvent(errEndedUnfinalized, source, rangeLocal, affected, 1, s.notified, cookie)
	if outcome != success {
		s.onReleased(cookie)
	}
}
