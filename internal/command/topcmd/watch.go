package topcmd

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"tutti/internal/command/catch"
	"tutti/internal/command/statuscmd"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/sys/deadlines"
)

// pauseAfter grows with the ranks, so that what their agents send in a second does not.
func pauseAfter(answers []diagnosis.Overview) time.Duration {
	const least, forEachRank = 2 * time.Second, time.Second / 2500
	ranks := 0
	for _, answer := range answers {
		if answer.Load != nil {
			ranks += answer.Load.Total.Ranks
		}
	}
	return max(least, time.Duration(ranks)*forEachRank)
}

// feed asks off the view's loop, since an answer may take a minute.
type feed struct {
	answers chan []diagnosis.Overview
	// ended gets nil once there is no job to ask.
	ended chan error
}

func (f feed) run(ctx context.Context, question diagnosis.Question) {
	f.ended <- statuscmd.Follow(ctx, question, func(answers []diagnosis.Overview) bool {
		select {
		case f.answers <- answers:
		case <-ctx.Done():
			return false
		}

		select {
		case <-time.After(pauseAfter(answers)):
			return true
		case <-ctx.Done():
			return false
		}
	})
}

// watch runs until the user or the jobs end it.
func watch(question diagnosis.Question) (int, error) {
	const closingLimit = 2 * time.Second
	ending := catch.Ending()
	defer signal.Stop(ending)

	f := feed{answers: make(chan []diagnosis.Overview), ended: make(chan error, 1)}
	ctx, cancel := context.WithCancel(context.Background())
	var feeding sync.WaitGroup
	feeding.Go(func() { f.run(ctx, question) })
	defer deadlines.WaitFor(&feeding, closingLimit)
	defer cancel()

	v := view{target: question.Target}
	defer v.display.leave()
	return v.loop(f, ending)
}

// view takes the terminal only with the first answers, so that an error before those is an ordinary one.
type view struct {
	target  diagnosis.Target
	display display
	answers []diagnosis.Overview
	asOf    time.Time
}

func (v *view) loop(f feed, ending <-chan os.Signal) (int, error) {
	const keyInterval = 100 * time.Millisecond
	keys := time.NewTicker(keyInterval)
	defer keys.Stop()
	changes := make(chan os.Signal, 8)
	signal.Notify(changes, syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGCONT)
	defer signal.Stop(changes)

	for {
		select {
		case v.answers = <-f.answers:
			v.asOf = time.Now()
			v.draw()
		case err := <-f.ended:
			return 0, v.finish(err)
		case received := <-ending:
			return job.StatusSignal + int(received.(syscall.Signal)), nil
		case change := <-changes:
			v.follow(change)
		case <-keys.C:
			if v.display.wasQuit() {
				return 0, nil
			}
		}
	}
}

func (v *view) follow(change os.Signal) {
	switch {
	case change == syscall.SIGTSTP:
		v.suspend()
	case isInForeground():
		v.draw()
	}
}

func (v *view) suspend() {
	v.display.leave()
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
}

// draw stops a view that was sent to the background, where it would have the ranks sampled for nobody.
func (v *view) draw() {
	if v.answers == nil {
		return
	}
	if !isInForeground() {
		v.suspend()
		return
	}

	columns, rows := screenSize()
	lines := render(v.answers, columns, rows-1)
	lines = append(lines, make([]string, rows-1-len(lines))...)
	footer := fmt.Sprintf("as of %s; q quits", v.asOf.Format(time.TimeOnly))
	v.display.show(append(lines, footer[:min(len(footer), columns)]))
}

// finish leaves the last screen to be read.
func (v *view) finish(cause error) error {
	v.display.leave()
	if cause != nil {
		return cause
	}

	err := printOnce(v.answers)
	if err == nil && v.answers != nil {
		_, err = fmt.Println(farewell(v.target, v.answers))
	}
	return err
}
