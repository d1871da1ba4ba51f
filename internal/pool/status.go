package pool

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/status"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// listing is a client as tutti status shows it. Off the loop, client only says whom to ask.
type listing struct {
	diagnosis.PoolJob
	client      *client
	peer        int
	hasLaunches bool
}

// inquiries are a client's open questions.
type inquiries struct {
	lastTicket uint64
	// answers has room for the one reply to each.
	answers map[uint64]chan<- *diagnosis.Overview
}

func (i *inquiries) open(answer chan<- *diagnosis.Overview) (ticket uint64) {
	if i.answers == nil {
		i.answers = map[uint64]chan<- *diagnosis.Overview{}
	}
	i.lastTicket++
	i.answers[i.lastTicket] = answer
	return i.lastTicket
}

func (i *inquiries) replied(reply wire.Reply) {
	answer, open := i.answers[reply.Ticket]
	if open {
		delete(i.answers, reply.Ticket)
		answer <- reply.Overview
	}
}

// abandon is for a client that has left.
func (i *inquiries) abandon() {
	for ticket := range i.answers {
		i.replied(wire.Reply{Ticket: ticket})
	}
}

// Overview says what runs, what waits and what is idle, or gives nil if the pool has ended. Its counts leave out the
// lines of a file. The jobs' launchers are asked only if the question needs their ranks.
func (s Steering) Overview(ctx context.Context, question diagnosis.Question) *diagnosis.Pool {
	var overview diagnosis.Pool
	var listings []listing
	if !s.pool.call(func() { overview, listings = s.survey(time.Now(), question.Number) }) {
		return nil
	}

	var asking sync.WaitGroup
	for i, l := range listings {
		// The stacks of a script that has launches would be those of their launchers.
		asked := question
		asked.Stacks = question.Stacks && !l.hasLaunches
		if l.State != diagnosis.Waiting {
			asking.Go(func() { s.complete(ctx, &listings[i], asked) })
		}
	}
	asking.Wait()

	overview.Jobs = nest(listings)
	return &overview
}

// survey lists the clients of one job, or with 0 those of all, oldest first within each job.
func (s Steering) survey(now time.Time, number int) (diagnosis.Pool, []listing) {
	p := s.pool
	overview := diagnosis.Pool{
		Counts: p.jobs.census.ended, Drained: p.jobs.census.drained, Nodes: p.fleet.States.Present(),
	}
	overview.IdleCores, overview.Cores = p.scheduler.Cores()

	var listings []listing
	inOrder := func(a, b *client) int { return cmp.Or(a.Number-b.Number, a.id-b.id) }
	for _, c := range slices.SortedFunc(maps.Values(p.jobs.clients), inOrder) {
		switch {
		case c.Trial, c.isOfLine() && c.gone:
			continue
		case c.isOfLine():
		case c.waits():
			overview.Waiting++
		default:
			overview.Running++
		}

		fits := !c.waits() || c.isOfLine() || overview.Waiting <= diagnosis.MaxWaitingListed
		if c.Number == number || number == 0 && fits {
			listings = append(listings, listing{
				PoolJob: s.describe(now, c), client: c, peer: c.peer,
				hasLaunches: c.script != nil && len(c.script.launches) > 0,
			})
		}
	}
	return overview, listings
}

func (s Steering) describe(now time.Time, c *client) diagnosis.PoolJob {
	j := diagnosis.NewPoolJob(os.Getpid(), c.Number)
	j.Line, j.Attempt, j.Added = c.Line, c.Attempt, c.Added
	j.Command, j.Dir, j.Seconds = c.Title, c.Dir, diagnosis.Seconds(now.Sub(c.since))
	if c.waits() {
		return j
	}

	j.State = diagnosis.Running
	var nodes []int
	for _, lease := range c.leases {
		for _, part := range slices.Concat(lease.Parts...) {
			nodes = append(nodes, part.Node)
		}
	}
	slices.Sort(nodes)
	for _, node := range slices.Compact(nodes) {
		j.Hosts = append(j.Hosts, s.pool.options.Cluster.Nodes[node].Name)
	}
	return j
}

// complete adds what only a running job's launcher knows. It runs off the loop.
func (s Steering) complete(ctx context.Context, l *listing, question diagnosis.Question) {
	if !question.Ranks && !question.Stacks && question.Number == 0 {
		return
	}
	info, _ := proc.Inspect(l.peer)
	if info.Stopped {
		l.State, l.Whereabouts = "suspended", "  its launcher is suspended\n"
		return
	}

	ctx, cancel := context.WithTimeout(ctx, status.PatienceWithin(question))
	defer cancel()
	question.Target, question.Answered = diagnosis.Target{}, nil // They have led here, and would not name the launcher.
	answer, err := s.ask(ctx, l.client, question)
	switch {
	case err != nil:
		l.State, l.Whereabouts = "silent", "  its launcher does not answer\n"
	case answer != nil:
		l.Ranks = append(l.Ranks, answer.Ranks...)
		_, l.Whereabouts, _ = strings.Cut(answer.Text, "\n")
	}
}

// ask gives nil for a launch that has ended.
func (s Steering) ask(ctx context.Context, c *client, question diagnosis.Question) (*diagnosis.Overview, error) {
	answer := make(chan *diagnosis.Overview, 1)
	var ticket uint64 // the loop's own
	s.pool.post(func() {
		ticket = c.inquiries.open(answer)
		c.tell(wire.Pool{Inquiry: &wire.Inquiry{Ticket: ticket, Question: question}})
		if c.gone {
			c.inquiries.abandon()
		}
	})
	defer s.pool.post(func() { delete(c.inquiries.answers, ticket) })

	select {
	case overview := <-answer:
		return overview, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// nest puts a script's launches below it. They have its number, and are younger.
func nest(listings []listing) []diagnosis.PoolJob {
	jobs := []diagnosis.PoolJob{}
	for _, l := range listings {
		last := len(jobs) - 1
		if last >= 0 && jobs[last].Number == l.Number {
			jobs[last].Launches = append(jobs[last].Launches, l.PoolJob)
		} else {
			jobs = append(jobs, l.PoolJob)
		}
	}
	return jobs
}
