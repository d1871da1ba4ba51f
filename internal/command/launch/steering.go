package launch

import (
	"context"
	"sync"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/status"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/pool/client"
)

// steering is how tutti status and tutti cancel reach one launch.
type steering struct {
	origin diagnosis.Origin
	// inPool is nil outside one.
	inPool    *client.Client
	questions chan launcher.Question
	// wanted ends when the launch is cancelled.
	wanted context.Context
	cancel func()
}

func newSteering(ctx context.Context, env job.Env, inPool *client.Client) steering {
	origin := OwnOrigin(env)
	if inPool != nil {
		origin.PoolPID, origin.Number = inPool.PoolPID, inPool.Number
	}

	wanted, cancel := context.WithCancelCause(ctx)
	return steering{
		origin: origin, inPool: inPool, questions: make(chan launcher.Question),
		wanted: wanted, cancel: func() { cancel(job.Cancelled()) },
	}
}

// run is launcher.Run, during which any pool can ask the launch and cancel it.
func (s steering) run(command job.Command, options launcher.Options) launcher.Result {
	defer s.cancel()
	var attending sync.WaitGroup
	defer attending.Wait()
	running, ended := context.WithCancel(context.Background())
	defer ended()
	if s.inPool != nil {
		attending.Go(func() { s.inPool.Attend(running, s.answer, s.cancel) })
	}

	options.Origin, options.Questions = s.origin, s.questions
	return launcher.Run(s.wanted, command, options)
}

// serve is for a launch that has its process to itself.
func (s steering) serve() (stop func()) {
	return status.Serve(status.Service{Kind: diagnosis.OfLaunch, Origin: s.origin, Answer: s.answer, Obey: s.obey})
}

// answer gives nil if the launch ends first.
func (s steering) answer(ctx context.Context, question diagnosis.Question) *diagnosis.Overview {
	if !question.Concerns(s.origin) {
		return nil
	}

	answer := make(chan *diagnosis.Overview, 1)
	select {
	case s.questions <- launcher.Question{Question: question, Answer: answer}:
	case <-ctx.Done():
	}
	select {
	case overview := <-answer:
		return overview
	case <-ctx.Done():
		return nil
	}
}

func (s steering) obey(_ context.Context, order status.Order) status.Receipt {
	if order != (status.Order{Action: status.Cancel}) {
		return status.Receipt{Refusal: job.Errorf("%d is a launch, and not a pool", s.origin.PID)}
	}
	s.cancel()
	return status.Receipt{}
}
