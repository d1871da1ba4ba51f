package ranks

import (
	"cmp"
	"path/filepath"
	"slices"
	"sync"

	"tutti/internal/debug/frames"
	"tutti/internal/debug/stacks"
	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/sys/proc"
)

// heldView is how the program behind a rank's wrapper sees files.
// By the time that its raw frames are read, it has died.
type heldView struct {
	mu sync.Mutex
	// view is nil if the program has not been seen, and ended means that the rank's stderr has.
	view  *stacks.View
	ended bool
}

// viewGate keeps ranks in MPI_Init until their views have been taken, since a program may crash right after that.
type viewGate struct {
	taking int
	// waiting has at most the fences that the node's ranks are in.
	waiting []func()
}

func (g *viewGate) pass(enterFence func()) {
	if g.taking == 0 {
		enterFence()
		return
	}
	g.waiting = append(g.waiting, enterFence)
}

func (g *viewGate) taken() {
	g.taking--
	if g.taking > 0 {
		return
	}

	waiting := g.waiting
	g.waiting = nil
	for _, enterFence := range waiting {
		enterFence()
	}
}

// Contribute passes this node's part of a fence on to the host.
func (s *Set) Contribute(part exchange.Fence, done func(exchange.Fence)) {
	s.views.pass(func() { s.config.Host.Contribute(part, done) })
}

// followView holds a view from MPI_Init to MPI_Finalize, so that a program that ends well keeps no mount busy.
func (s *Set) followView(event job.Event) {
	j := s.jobs[event.Proc.Job]
	if j == nil || event.Kind != job.Joined && event.Kind != job.Finalized {
		return
	}
	local, here := slices.BinarySearchFunc(j.here.Seats, event.Proc.Rank,
		func(seat job.Seat, rank int) int { return seat.Rank - rank })
	if !here {
		return
	}

	r := j.ranks[local]
	switch {
	case r == nil || !r.recipe.Hidden || r.stderr.Ours == nil:
	case event.Kind == job.Joined:
		s.views.taking++
		go func() {
			r.files.renew(r.presentPID())
			s.config.Host.Post(s.views.taken)
		}()
	default:
		go r.files.release()
	}
}

func (h *heldView) renew(rank int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended {
		return
	}

	view := stacks.ViewOf(rank)
	if view == nil {
		return
	}
	if h.view != nil {
		h.view.Close()
	}
	h.view = view
}

func (h *heldView) isKnown() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.view != nil
}

func (h *heldView) release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.view != nil && !h.ended {
		h.view.Close()
	}
}

// take hands the view over for good. It is never nil.
func (h *heldView) take() *stacks.View {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ended = true
	return cmp.Or(h.view, new(stacks.View))
}

// locate says where the objects of a rank's printed frames are. A frame names the program as that was called.
func (r *rank) locate(trace []frames.Raw, view *stacks.View) {
	root := view.Root()
	if !view.Apart && r.recipe.Container.IsEngine() { // An engine's processes need not be below the rank.
		root = stacks.NoRoot
	}

	for i, raw := range trace {
		trace[i].Root = root
		switch {
		case filepath.IsAbs(raw.Object):
		case raw.Object == view.Name:
			trace[i].Object = view.Path
		case raw.Object == r.command.Argv[0]:
			trace[i].Object = r.command.Path
		case root == "":
			path, _ := proc.Find(raw.Object, r.command.Env.Get("PATH"), r.command.Dir)
			trace[i].Object = cmp.Or(path, raw.Object)
		}
	}
}
