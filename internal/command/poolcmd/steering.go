package poolcmd

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"tutti/internal/cli"
	"tutti/internal/command/jobfile"
	"tutti/internal/command/launch"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/outliers"
	"tutti/internal/debug/status"
	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/pool"
)

// service answers tutti status, cancel, drain and --pool for this process, from before its pool has started.
type service struct {
	asked  cli.Pool
	origin diagnosis.Origin
	began  time.Time

	// opened is closed once the fields after it are set. sweep is nil without a file of jobs.
	opened chan struct{}
	pool   *pool.Pool
	sweep  *jobfile.Sweep
}

func startService(asked cli.Pool) (s *service, stop func()) {
	s = &service{
		asked: asked, origin: launch.OwnOrigin(asked.Command.Spec.Env), began: time.Now(), opened: make(chan struct{}),
	}
	return s, status.Serve(status.Service{Kind: diagnosis.OfPool, Origin: s.origin, Answer: s.answer, Obey: s.obey})
}

func (s *service) open(p *pool.Pool, sweep *jobfile.Sweep) {
	s.pool, s.sweep = p, sweep
	close(s.opened)
}

func (s *service) answer(ctx context.Context, question diagnosis.Question) *diagnosis.Overview {
	if !question.Concerns(s.origin) {
		return nil
	}
	overview := diagnosis.NewOverview(s.origin, "starting", fmt.Sprintf("pool %d is starting\n", s.origin.PID))
	overview.Kind, overview.Command = diagnosis.OfPool, s.asked.Argv
	overview.Seconds = diagnosis.Seconds(time.Since(s.began))
	select {
	case <-s.opened:
	default:
		return overview
	}

	ofJobs := question
	ofJobs.Ranks = question.Ranks || question.WantsLoad()
	overview.Pool = s.pool.Steering().Overview(ctx, ofJobs)
	if overview.Pool == nil {
		return nil
	}
	if s.sweep != nil {
		addLines(overview.Pool, s.stateOfLines(question), question.Number)
	}
	overview.State, overview.Text = "running", overview.Pool.Text(s.origin, question)
	if question.WantsLoad() {
		reduceToLoad(overview)
	}
	return overview
}

// reduceToLoad leaves one job, without its ranks, to show that one which was asked for exists.
func reduceToLoad(overview *diagnosis.Overview) {
	jobs := overview.Pool.Jobs
	overview.Load = outliers.OfPool(jobs)
	if len(jobs) > 0 {
		jobs[0].Ranks, jobs[0].Launches = nil, nil
		overview.Pool.Jobs = jobs[:1]
	}
}

// stateOfLines lists all waiting lines only to find one of them.
func (s *service) stateOfLines(question diagnosis.Question) jobfile.State {
	state := s.sweep.State(diagnosis.MaxWaitingListed)
	if question.Number > 0 && state.Waiting > diagnosis.MaxWaitingListed {
		return s.sweep.State(state.Waiting)
	}
	return state
}

// addLines takes the lines from their file's state, since the pool knows only a window of them. The pool adds where
// they run, and their launches. A number other than 0 picks one job.
func addLines(overview *diagnosis.Pool, state jobfile.State, number int) {
	overview.Add(state.Counts)
	inPool := map[int]diagnosis.PoolJob{}
	for _, j := range overview.Jobs {
		inPool[j.Number] = j
	}
	jobs := slices.DeleteFunc(overview.Jobs, func(j diagnosis.PoolJob) bool { return j.Line != 0 })

	for _, line := range state.Jobs {
		if number == 0 || number == line.Number {
			jobs = append(jobs, describeLine(line, inPool[line.Number]))
		}
	}
	slices.SortFunc(jobs, func(a, b diagnosis.PoolJob) int { return a.Number - b.Number })
	overview.Jobs = jobs
}

func describeLine(line jobfile.JobState, inPool diagnosis.PoolJob) diagnosis.PoolJob {
	j := diagnosis.NewPoolJob(os.Getpid(), line.Number)
	if line.Running {
		j.State = diagnosis.Running
	}
	// The line may have started, or been tried again, since the pool was asked.
	if line.Running && inPool.Attempt == line.Attempt && inPool.State != diagnosis.Waiting {
		j = inPool
	}

	j.Line, j.Attempt, j.Seconds = line.Line, line.Attempt, diagnosis.Seconds(time.Since(line.Since))
	j.Command, j.Dir, j.Results = line.Text, line.Dir, line.Results
	return j
}

func (s *service) obey(ctx context.Context, order status.Order) status.Receipt {
	if order == (status.Order{Action: status.Cancel}) {
		s.cancelPool()
		return status.Receipt{}
	}
	select {
	case <-s.opened:
	case <-ctx.Done():
		return status.Receipt{Refusal: job.Errorf("pool %d has ended", s.origin.PID)}
	}

	var receipt status.Receipt
	switch order.Action {
	case status.Cancel:
		receipt.Refusal = s.cancelJob(order.Number)
	case status.Watch:
		receipt.Ended = !s.pool.Steering().Has(order.Number)
	case status.Drain:
		s.drain()
	case status.Join:
		receipt.Variables = [][]byte{
			[]byte(leasing.PoolVariable + "=" + s.pool.Address()), []byte(cli.PoolFlagsEntry(s.asked.Defaults)),
		}
	default:
		receipt.Refusal = job.Errorf("this tutti is another build than the pool's")
	}
	return receipt
}

// cancelPool signals this process, which so ends in the way that fits how far it has got.
func (s *service) cancelPool() {
	ending := syscall.SIGTERM
	if s.asked.Jobs == "" && len(s.asked.Argv) == 0 {
		ending = syscall.SIGHUP // The user's shell ignores SIGTERM.
	}
	_ = syscall.Kill(os.Getpid(), ending)
}

func (s *service) cancelJob(number int) *job.Failure {
	found := s.sweep != nil && s.sweep.Cancel(number) || s.pool.Steering().Cancel(number)
	if !found {
		return status.NoSuchJob(s.origin.PID, number)
	}
	return nil
}

// drain stops the lines first, so that none takes the cores for which a refused job was waiting.
func (s *service) drain() {
	if s.sweep != nil {
		s.sweep.Drain()
	}
	s.pool.Steering().Drain()
}
