package pmi

import (
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
)

// The limits that Hydra announces. Clients split longer values by themselves.
const (
	maxName  = 256
	maxKey   = 64
	maxValue = 1024
)

// Config describes one job on one node.
type Config struct {
	Job job.ID
	// Name must be unique on the node: MPICH names its shared memory after it.
	Name     string
	Layout   job.Layout
	Seats    []job.Seat
	Universe int
	// TopologyFile is the hwloc XML that ranks may read, or "".
	TopologyFile string
	// Parent is the name of the job that spawned this one, and Preset what it put in the store.
	Parent string
	Preset []exchange.Name
}

// Reply is bytes for a local rank.
type Reply struct {
	Local int
	Data  []byte
}

// Effects is what the owner of a Server must do next.
type Effects struct {
	Replies []Reply
	// Event is a step in the rank's life, to be reported before the replies are sent.
	Event *job.Event
	// CodeUnknown marks an abort that came without its code, which the rank's exit status will give.
	CodeUnknown bool
	// Fence means that every local rank is in a barrier. Data goes to all nodes, and FenceDone follows.
	Fence bool
	Data  []byte
	// Request needs the launcher. Answered turns its answer into the reply.
	Request  *exchange.Request
	Answered func(exchange.Answer) Reply
}

// call is a command and the local rank that sent it.
type call struct {
	Command
	local int
	// answered means that the rank has been let out of a barrier that goes on.
	answered bool
}

// Server answers the ranks of one job on one node.
type Server struct {
	config     Config
	store      store
	mapping    *string
	nodeValues store
	nodeWaits  map[string][]call
	barrier    map[int]call
	// dead holds the local ranks for which barriers no longer wait, and fencing means that one has gone to the others.
	dead    map[int]bool
	fencing bool
	// allFinalize means that all ranks of the job are in MPI_Finalize, and its barrier has yet to end.
	allFinalize bool
}

// NewServer returns a server with an empty store.
func NewServer(config Config) *Server {
	values := map[string]string{}
	for _, name := range config.Preset {
		values[name.Key] = name.Value
	}
	return &Server{
		config: config, store: store{values: values}, nodeValues: store{values: map[string]string{}},
		nodeWaits: map[string][]call{}, barrier: map[int]call{}, dead: map[int]bool{},
	}
}

// Handle takes a command from a local rank. Every command but an abort is answered exactly once.
func (s *Server) Handle(local int, command Command) Effects {
	c := call{Command: command, local: local}
	if command.Version == 2 {
		return s.handleV2(c)
	}
	return s.handleV1(c)
}

// InBarrier reports whether a local rank waits in one.
func (s *Server) InBarrier(local int) bool {
	_, waiting := s.barrier[local]
	return waiting
}

// FenceDone ends a barrier with its result, which has the data of all nodes.
func (s *Server) FenceDone(result exchange.Fence) Effects {
	s.store.merge(result.Data)
	s.fencing = false
	if s.endRehearsal() && !result.Failed {
		return s.fenceIfFull()
	}

	var effects Effects
	for local := range s.config.Seats {
		switch c, waiting := s.barrier[local]; {
		case c.answered:
		case waiting && result.Failed:
			effects.Replies = append(effects.Replies, c.fail("the_barrier_failed"))
		case waiting:
			effects.Replies = append(effects.Replies, c.ok())
		}
	}
	clear(s.barrier)
	return effects
}

// Drop has barriers go on without a local rank that has died.
func (s *Server) Drop(local int) Effects {
	s.dead[local] = true
	delete(s.barrier, local)
	return s.fenceIfFull()
}

func (s *Server) fenceIfFull() Effects {
	if s.fencing || len(s.barrier) == 0 || len(s.barrier)+len(s.dead) < len(s.config.Seats) {
		return Effects{}
	}
	s.fencing = true
	return Effects{Fence: true, Data: s.store.takeFresh()}
}

func (s *Server) enterBarrier(c call) Effects {
	if _, again := s.barrier[c.local]; again {
		return send(c.fail("already_in_a_barrier"))
	}
	if s.dead[c.local] { // a process that has outlived its rank
		return send(c.fail("the_rank_has_ended"))
	}
	s.barrier[c.local] = c
	return s.fenceIfFull()
}

func (s *Server) put(c call) Effects {
	if !s.store.put(c.Get("key"), c.Get("value")) {
		return send(c.fail("the_store_is_full"))
	}
	return send(c.ok())
}

// value looks a key up among those that the launcher provides, and then in the store.
func (s *Server) value(key string) (string, bool) {
	switch key {
	case MappingKey:
		if s.mapping == nil {
			s.mapping = new(processMapping(s.config.Layout))
		}
		return *s.mapping, *s.mapping != ""
	case "PMI_hwloc_xmlfile":
		return s.config.TopologyFile, s.config.TopologyFile != ""
	}
	value, found := s.store.values[key]
	return value, found
}

func (s *Server) proc(c call) job.Proc {
	return job.Proc{Job: s.config.Job, Rank: s.config.Seats[c.local].Rank}
}

func (s *Server) step(c call, kind job.EventKind, reply Reply) Effects {
	return Effects{Event: &job.Event{Kind: kind, Proc: s.proc(c), Protocol: job.PMI}, Replies: []Reply{reply}}
}

func (s *Server) abort(c call) Effects {
	code, known := c.Lookup("exitcode")
	if c.Version == 2 {
		// PMI2_Abort takes no code, so clients send none or -1. MPICH's message has the real one.
		_, arguments, _ := strings.Cut(c.Get("msg")+c.Get("message"), "MPI_Abort(")
		arguments, _, _ = strings.Cut(arguments, ")")
		_, code, known = strings.Cut(arguments, ", ")
	}
	event := &job.Event{Kind: job.Aborted, Proc: s.proc(c), Code: 1}
	if n, err := strconv.Atoi(code); err == nil {
		// MPICH's error handler aborts with an error code, which has high bits that users' codes lack.
		event.Code, event.Reflex = n, n > 1<<16 || n < -1<<16
	}
	return Effects{Event: event, CodeUnknown: !known}
}

func send(replies ...Reply) Effects { return Effects{Replies: replies} }

func number(key string, n int) Field { return Field{key, strconv.Itoa(n)} }

func (c call) ok(fields ...Field) Reply { return c.reply(append([]Field{{"rc", "0"}}, fields...)) }

// fail gives a reason without spaces, at which PMI-1 clients would cut it.
func (c call) fail(reason string) Reply {
	if c.Version == 2 {
		return c.reply([]Field{{"rc", "1"}, {"errmsg", reason}})
	}
	return c.reply([]Field{{"rc", "1"}, {"msg", reason}})
}

func (c call) reply(fields []Field) Reply {
	reply := Command{Version: c.Version, Name: replyName(c.Command), Fields: fields}
	if thread, threaded := c.Lookup("thrid"); threaded && c.Version == 2 {
		reply.Fields = append([]Field{{"thrid", thread}}, fields...)
	}
	return Reply{Local: c.local, Data: reply.Encode()}
}
