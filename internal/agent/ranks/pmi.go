package ranks

import (
	"errors"
	"io"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/runtimes/pmi"
)

// abortCodeWait is how long an abort without a code waits for the rank's exit status.
const abortCodeWait = 500 * time.Millisecond

// servePMI runs off the loop for as long as any process has the rank's end of the socket.
func (j *Job) servePMI(r *rank, socket *pmiSocket) {
	defer socket.file.Close()
	defer socket.markDrained()
	host := j.set.config.Host

	reader := pmi.NewReader(socket)
	for {
		command, err := reader.Next()
		if errors.Is(err, pmi.ErrMalformed) {
			failure := job.Errorf("%v on %s sent a %v", r.proc, j.set.config.Node.Setup.Host, err)
			host.Post(func() { host.Fault(0, failure) })
			break
		}
		if err != nil {
			return
		}

		if command.Name == "init" {
			j.set.config.Node.Wrapped.Correct(r.proc)
		}

		socket.finalized.Store(command.Name == "finalize")
		host.Post(func() {
			j.sockets[r.local] = socket.file
			j.apply(r, j.pmi.Handle(r.local, command))
			if command.Name == "barrier_in" {
				j.watchLastBarrier()
			}
		})
		if command.Name == "abort" {
			break
		}
	}
	_, _ = io.Copy(io.Discard, socket)
}

// apply carries out a server's effects. from is the rank whose command had them, if one did.
func (j *Job) apply(from *rank, effects pmi.Effects) {
	host := j.set.config.Host
	switch {
	case effects.CodeUnknown:
		from.heldAbort = effects.Event
		time.AfterFunc(abortCodeWait, func() { host.Post(func() { j.releaseAbort(from) }) })
	case effects.Event != nil:
		j.set.Report(*effects.Event)
	case effects.Fence:
		part := exchange.Fence{
			Kind: exchange.PMIBarrier, Members: []job.Proc{{Job: j.Job, Rank: job.AllRanks}}, Data: effects.Data,
		}
		j.set.Contribute(part, func(result exchange.Fence) { j.apply(nil, j.pmi.FenceDone(result)) })
	case effects.Request != nil:
		host.Request(*effects.Request, func(answer exchange.Answer) { j.reply(effects.Answered(answer)) })
	}
	for _, reply := range effects.Replies {
		j.reply(reply)
	}
}

// reply never blocks: a client waits for each reply, so the socket's buffer is the only queue needed.
func (j *Job) reply(reply pmi.Reply) {
	n, err := tryNow(j.sockets[reply.Local], unix.Write, reply.Data)
	full := errors.Is(err, unix.EAGAIN) || err == nil && n < len(reply.Data)
	if !full {
		return
	}

	told := j.halted.Swap(true)
	if !told {
		const form = "rank %d on %s does not read the replies to its PMI requests"
		j.set.config.Host.Fault(0, job.Errorf(form, j.here.Seats[reply.Local].Rank, j.set.config.Node.Setup.Host))
	}
}

func (j *Job) releaseAbort(r *rank) {
	if r.heldAbort != nil {
		j.set.Report(*r.heldAbort)
		r.heldAbort = nil
	}
}

func (j *Job) drop(rank int) {
	local, here := slices.BinarySearchFunc(j.here.Seats, rank,
		func(seat job.Seat, rank int) int { return seat.Rank - rank })
	if here {
		j.apply(nil, j.pmi.Drop(local))
	}
}
