package pmix

import (
	"fmt"
	"os"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/runtimes/mpilib"
)

// Host receives what ranks ask of their launcher. Its methods run on libpmix's one thread, so they only
// enqueue. Each reply function is called exactly once, from any goroutine.
type Host interface {
	Event(job.Event)
	// Abort reports a rank that stays alive, and so disturbs no peer, until it has the reply.
	Abort(event job.Event, reply func())
	// Log carries text that a rank wants shown, which includes Open MPI 5's fatal errors.
	Log(from job.Proc, stream job.Stream, text string, reply func())
	Request(request exchange.Request, reply func(exchange.Answer))
	// Fence brings this node's part of a collective, once all its members here have called it.
	Fence(part exchange.Fence, reply func(result exchange.Fence))
	// Fetch asks for the data of a rank on another node.
	Fetch(of job.Proc, reply func(data []byte, found bool))
}

// Config describes the node that a server serves.
type Config struct {
	Hostname string
	// Dir is a private directory. Whoever removes it has cleaned up after the server.
	Dir string
	// Topology is an hwloc_topology_t of libpmix's own hwloc, or nil. It must never be freed.
	Topology unsafe.Pointer
	Share    bool
	// MeetsOthers means that its ranks may need the data of another server's.
	MeetsOthers bool
	// Identify, if set, may name the library of a rank that has connected, and that waits meanwhile.
	Identify func(job.Proc) *job.MPIBuild
}

// Server is this process's PMIx server. libpmix allows one, and it lasts until the process exits:
// PMIx_server_finalize can block for ever, and frees nothing that exiting does not.
type Server struct {
	acks   acker
	lib    *Library
	host   Host
	config Config
	stores stores

	encoding encoding

	// calls serialises the library calls that do not move to its own thread.
	calls      sync.Mutex
	xmlDropped sync.Once

	mu    sync.Mutex
	ids   map[string]job.ID
	names map[job.ID]string
	large map[job.ID]bool
	// seats holds each job's ranks on this node.
	seats map[job.ID][]job.Seat
	// local holds the variables that a spawn must not pass on.
	local map[string]bool
	// pending holds what to do when libpmix calls back with a cookie of ours.
	pending map[uintptr]func(data []byte, found bool)
	cookies uintptr

	released, supplied, notified uintptr // our callbacks
}

// Serve starts the server.
func (l *Library) Serve(config Config, host Host) (*Server, error) {
	// Clients that lack munge complain if the server offers it.
	// Fences within one node are to reach us too, for tutti status and the acker.
	for name, value := range map[string]string{"PMIX_MCA_psec": "native", "PMIX_MCA_pmix_server_fence_localonly_opt": "0"} {
		if _, set := os.LookupEnv(name); !set {
			_ = os.Setenv(name, value)
		}
	}
	s := &Server{lib: l, host: host, config: config, ids: map[string]job.ID{}, names: map[job.ID]string{}}
	s.stores, s.large = chooseStores(l.Version), map[job.ID]bool{}
	s.seats, s.local = map[job.ID][]job.Seat{}, map[string]bool{}
	s.pending, s.released, s.supplied = map[uintptr]func([]byte, bool){}, purego.NewCallback(s.onReleased), purego.NewCallback(s.onSupplied)
	s.notified = purego.NewCallback(func(_ status, cookie uintptr) { s.onReleased(cookie) })
	a := l.arena() // never freed: the library keeps pointers into it
	infos := []cInfo{a.text(keyServerTmpdir, config.Dir), a.text(keySystemTmpdir, config.Dir), a.text(keyHostname, config.Hostname), flag(keyKeepFQDN)}
	if config.Topology != nil {
		infos = append(infos, pointerInfo(keyTopology, typeTopology, place(a, cTopology{a.cString("hwloc"), config.Topology})))
	}
	if config.Share {
		infos = append(infos, flag(keyShareTopology))
	}
	known := listeners()
	err := l.check("start the PMIx server", l.serverInit(place(a, s.module()), place(a, infos...), uint64(len(infos))))
	if err != nil {
		return nil, err
	}
	postDoorman(known)
	if config.MeetsOthers {
		s.encoding.watch(l)
	}

	// Of the three copies of the XML that every rank would be sent, these two are for hwloc 1.
	l.withdraw(place(a, flag(keyXMLv1), flag(keyLocalTopology)), 2, 0, 0)
	return s, nil
}

// Admit lets a rank of a registered job connect, and returns the variables with which it does.
func (s *Server) Admit(proc job.Proc) (job.Env, error) {
	a := s.lib.arena()
	defer a.free()
	client := place(a, s.cProc(proc))
	action := fmt.Sprintf("register %v", proc)
	if err := s.lib.check(action, s.lib.registerClient(client, uint32(os.Geteuid()), uint32(os.Getegid()), 0, 0, 0)); err != nil {
		return nil, err
	}
	s.calls.Lock()
	defer s.calls.Unlock()
	list := place[**byte](a)
	if err := s.lib.check(action, s.lib.setupFork(client, list)); err != nil {
		return nil, err
	}
	env := goStrings(*list)
	for _, entry := range cList(*list) {
		s.lib.free(unsafe.Pointer(entry))
	}
	s.lib.free(unsafe.Pointer(*list))
	if os.Getenv(mpilib.EncodingVariable) == mpilib.OldEncoding || proc.Job != job.First && s.encoding.isOld.Load() {
		env = job.Env(env).Without(mpilib.OffersLaterEncoding)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stores.offer(env, s.large[proc.Job]), nil
}

func (s *Server) cProc(proc job.Proc) cProc {
	s.mu.Lock()
	defer s.mu.Unlock()
	if proc.Rank == job.AllRanks {
		return procOf(s.names[proc.Job], rankWildcard)
	}
	return procOf(s.names[proc.Job], uint32(proc.Rank))
}

// proc translates a name from libpmix. A job that this launch does not have gets ID 0.
func (s *Server) proc(p *cProc) job.Proc {
	s.mu.Lock()
	defer s.mu.Unlock()
	proc := job.Proc{Job: s.ids[goString(&p.nspace[0])], Rank: int(p.rank)}
	if p.rank >= job.MaxRanks {
		proc.Rank = job.AllRanks
	}
	return proc
}
