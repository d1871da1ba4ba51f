package rendezvous

import (
	"encoding/json"
	"io"
	"sync"
	"syscall"

	"tutti/internal/job"
	"tutti/internal/sched/rendezvous/roster"
)

// greeting is a caller's first message. It and an order's Failure are JSON that every version must understand.
type greeting struct {
	roster.Card
	// Instance tells the calling process from all others.
	Instance string
}

// order goes from node 0 to another node. It has one of these meanings.
type order struct {
	// Failure refuses the node, or ends a meeting that has not come about.
	Failure *job.Failure `json:",omitempty"`
	// Admitted means that the node holds its index, and Begun that all do or once did.
	Admitted bool `json:",omitempty"`
	Begun    bool `json:",omitempty"`
	// Probe asks for a report with Alive, and Heard answers one with Signal.
	Probe bool `json:",omitempty"`
	Heard bool `json:",omitempty"`
	// Start asks for an agent, in the place of any earlier one. Finish says that the last one is of no more use.
	Start  *agentOrder `json:",omitempty"`
	Finish bool        `json:",omitempty"`
	// Dismissed is the last, and comes with the job's Status.
	Dismissed bool `json:",omitempty"`
	Status    int  `json:",omitempty"`
}

type agentOrder struct {
	// Ticket is repeated in the agent's reports.
	Ticket uint64
	// Host is the node's name in the job, and Secret the one with which the agent's parent will dial.
	Host, Secret string
	// These are node 0's, whose variables and files of settings count for the whole job.
	Interface           string
	Ports               job.Ports
	Daemon, KeepDaemons bool
}

// report goes to node 0. Exactly one field is set.
type report struct {
	Alive bool `json:",omitempty"`
	// Overdue is the node's --join-timeout, which has run out.
	Overdue string `json:",omitempty"`
	// Signal has come to the node, and is to end the job.
	Signal syscall.Signal `json:",omitempty"`
	Agent  *agentState    `json:",omitempty"`
}

// agentState is what has become of an agentOrder.
type agentState struct {
	Ticket    uint64
	Addresses []string
	// Ended means that nothing of it is left, or that it never started. Fate says why, unless all went well.
	Ended bool
	Fate  string
}

// maxUnsent is far more than can pile up for a peer that reads. One that does not is cut off.
const maxUnsent = 64

// line is the connection between node 0 and another node. One goroutine may receive, and any may send.
type line[Out any] struct {
	decoder *json.Decoder
	unsent  chan Out
	// closed is closed by hangUp.
	closed chan struct{}
	hangUp func()
}

// newLine starts a goroutine, which ends with hangUp.
func newLine[Out any](conn io.ReadWriteCloser) *line[Out] {
	l := &line[Out]{decoder: json.NewDecoder(conn), unsent: make(chan Out, maxUnsent), closed: make(chan struct{})}
	l.hangUp = sync.OnceFunc(func() {
		close(l.closed)
		_ = conn.Close()
	})

	go func() {
		encoder := json.NewEncoder(conn)
		for {
			select {
			case message := <-l.unsent:
				_ = encoder.Encode(message) // The receiver learns of a broken connection.
			case <-l.closed:
				return
			}
		}
	}()
	return l
}

// send never blocks.
func (l *line[Out]) send(message Out) {
	select {
	case l.unsent <- message:
	default:
		l.hangUp()
	}
}
