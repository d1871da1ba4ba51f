// Package roster decides who may join a rendezvous, and under which name. It is a pure core.
//
// These hold whatever callers do, and in whichever order:
//   - An index has at most one holder, whose card agrees with node 0's.
//   - A holder loses its index only by leaving.
//   - A caller gets at most one verdict. One that waits for it gets it as soon as the holder answers or leaves.
//     If indexes are dealt, that is once any holder leaves or all have answered.
package roster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// Card is what a node says of itself. Its fields keep their names in every version, so that a refusal can be given.
type Card struct {
	Index, Nodes int
	// Dealt means that any index but 0 only asks for a free one.
	Dealt bool
	Host  string
	// Release is tutti's version, and Build tells one build of that from another.
	Release, Build string
	// Command is a digest of the command line, which may hold secrets.
	Command string
	// Jobs holds the variables that name the batch job in which it runs, if those are to agree.
	Jobs job.Env
	// Part is set if each node has its own, which Command then leaves out.
	Part *job.NodePart
	Task Task
}

// Caller stands for one connection. No number is used twice, and none is zero.
type Caller uint64

// Kind says what is to be done with a caller.
type Kind uint8

const (
	// Admit means that it now holds its index.
	Admit Kind = iota
	// Refuse means that it is to be told of a failure. Nothing more need be said of it.
	Refuse
	// Probe asks a holder for a sign of life. Answered or Leave must follow.
	Probe
)

// Action is one thing to do.
type Action struct {
	Kind    Kind
	To      Caller
	Failure *job.Failure
}

type claim struct {
	caller Caller
	host   string
	dealt  bool
	part   *job.NodePart
}

func claimOf(caller Caller, card Card) claim { return claim{caller, card.Host, card.Dealt, card.Part} }

// seat is an index that is held. A machine that dies closes no connection, so a second claim waits for a probe.
type seat struct{ holder, rival claim }

// Roster is the nodes of one rendezvous, as node 0 knows them.
type Roster struct {
	own   Card
	seats map[int]*seat
	// indexes holds the index of each holder and rival.
	indexes map[Caller]int
	// probed holds the holders that have yet to answer.
	probed map[Caller]bool
	dealer
	step step
}

// New returns a roster with only node 0, whose card is given.
func New(own Card) *Roster {
	return &Roster{
		own: own, seats: map[int]*seat{}, indexes: map[Caller]int{}, probed: map[Caller]bool{},
		dealer: dealer{former: map[string]int{}, lowestFree: 1},
		step:   step{heard: map[int]bool{}, calling: map[Caller]string{}},
	}
}

// Arrive takes a new caller's card.
func (r *Roster) Arrive(caller Caller, card Card) []Action {
	r.noteTask(caller, card)
	failure := r.objection(card)
	if failure != nil {
		return []Action{{Refuse, caller, failure}}
	}

	if card.Dealt {
		return r.deal(claimOf(caller, card))
	}
	s := r.seats[card.Index]
	if s == nil {
		return r.admit(claimOf(caller, card), card.Index)
	}

	actions := r.refuseRival(card.Index)
	r.indexes[caller], s.rival = card.Index, claimOf(caller, card)
	return append(actions, r.probe(s)...)
}

func (r *Roster) admit(c claim, index int) []Action {
	r.indexes[c.caller], r.seats[index] = index, &seat{holder: c}
	return []Action{{Kind: Admit, To: c.caller}}
}

func (r *Roster) probe(s *seat) []Action {
	if r.probed[s.holder.caller] {
		return nil
	}
	r.probed[s.holder.caller] = true
	return []Action{{Kind: Probe, To: s.holder.caller}}
}

func (r *Roster) objection(card Card) *job.Failure {
	const otherJob = "give all nodes of a job the same %s, and each job a port of its own"
	own, host := r.own, wording.Show(r.own.Host)
	switch {
	case card.Release != own.Release:
		const form = "node 0 (%s) has tutti %s, and this node has %s"
		return job.Errorf(form, host, own.Release, wording.Show(card.Release)).Advise("use the same tutti on all nodes")
	case card.Build != own.Build:
		const form = "node 0 (%s) has another build of tutti %s than this node"
		return job.Errorf(form, host, own.Release).Advise("use the same tutti on all nodes")
	case card.Nodes != own.Nodes:
		const form = "node 0 (%s) has --nnodes %d, and this node has %d"
		return job.Errorf(form, host, own.Nodes, card.Nodes).Advise(otherJob, "count")
	case card.Command != own.Command, (card.Part == nil) != (own.Part == nil):
		return job.Errorf("node 0 (%s) runs another command than this node", host).
			Advise(otherJob, "flags, program and arguments")
	case card.Index == 0:
		return taken(0, own.Host)
	case card.Index < 0 || card.Index >= own.Nodes:
		return job.Errorf("there is no node %d among %d", card.Index, own.Nodes)
	}
	return r.otherBatchJob(card.Jobs)
}

// otherBatchJob keeps apart two batch jobs that have one script, and so one command and one port.
func (r *Roster) otherBatchJob(jobs job.Env) *job.Failure {
	own := r.own.Jobs.Map()
	for _, name := range slices.Sorted(maps.Keys(own)) {
		value, set := jobs.Lookup(name)
		if set && value != own[name] {
			const form = "node 0 (%s) is in another batch job: its %s is %s, and this node's is %s"
			return job.Errorf(form, wording.Show(r.own.Host), name, wording.Show(own[name]), wording.Show(value)).
				Advise("give each job a port of its own; to make one job of several, give them a --secret-file")
		}
	}
	return nil
}

func taken(index int, host string) *job.Failure {
	return job.Errorf("node %d of this job is already there, on %s", index, wording.Show(host)).
		Advise("give each node a --node-rank of its own, and each job a port of its own")
}

func (r *Roster) refuseRival(index int) []Action {
	s := r.seats[index]
	rival := s.rival.caller
	if rival == 0 {
		return nil
	}
	s.rival = claim{}
	delete(r.indexes, rival)
	return []Action{{Refuse, rival, taken(index, s.holder.host)}}
}

// Answered takes a holder's sign of life.
func (r *Roster) Answered(caller Caller) []Action {
	index, holds := r.IndexOf(caller)
	if !holds {
		return nil
	}
	delete(r.probed, caller)
	return append(r.refuseRival(index), r.refuseSurplus()...)
}

// Leave takes the end of a caller's connection.
func (r *Roster) Leave(caller Caller) []Action {
	r.noteTaskLeft(caller)
	index, known := r.indexes[caller]
	if !known {
		r.surplus = slices.DeleteFunc(r.surplus, func(c claim) bool { return c.caller == caller })
		return nil
	}
	delete(r.indexes, caller)
	delete(r.probed, caller)

	s := r.seats[index]
	switch s.rival.caller {
	case caller:
		s.rival = claim{}
	case 0:
		delete(r.seats, index)
		return r.dealAgain(index, s.holder.host)
	default:
		*s = seat{holder: s.rival}
		return append([]Action{{Kind: Admit, To: s.holder.caller}}, r.refuseSurplus()...)
	}
	return nil
}

// IndexOf returns the index that a caller holds, if it holds one.
func (r *Roster) IndexOf(caller Caller) (index int, holds bool) {
	index, known := r.indexes[caller]
	return index, known && r.seats[index].holder.caller == caller
}

// Holder returns the caller that holds an index, or zero.
func (r *Roster) Holder(index int) Caller {
	s := r.seats[index]
	if s == nil {
		return 0
	}
	return s.holder.caller
}

// IsComplete reports whether every index is held.
func (r *Roster) IsComplete() bool { return len(r.seats) == r.own.Nodes-1 }

// Missing lists the indexes that are not, in order.
func (r *Roster) Missing() (indexes []int) {
	for index := 1; index < r.own.Nodes; index++ {
		if r.seats[index] == nil {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// Names is for a complete roster. It gives each node its host's name, made fit for a list of hosts. A name that an
// earlier node has gets the index added.
func (r *Roster) Names() []string {
	names := make([]string, r.own.Nodes)
	used := map[string]bool{}
	for index := range names {
		host := r.own.Host
		if index > 0 {
			host = r.seats[index].holder.host
		}

		name := plain(host)
		for used[strings.ToLower(name)] {
			name = fmt.Sprintf("%s-%d", name, index)
		}
		names[index], used[strings.ToLower(name)] = name, true
	}
	return names
}

// Parts is for a complete roster. It gives each node's, or nil if they have none.
func (r *Roster) Parts() []job.NodePart {
	if r.own.Part == nil {
		return nil
	}

	parts := []job.NodePart{*r.own.Part}
	for index := 1; index < r.own.Nodes; index++ {
		parts = append(parts, *r.seats[index].holder.part)
	}
	return parts
}

func plain(host string) string {
	isOdd := func(r rune) bool {
		return r != '-' && r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}
	name := strings.Join(strings.FieldsFunc(host, isOdd), "-")
	if name == "" {
		return "node"
	}
	return name
}
