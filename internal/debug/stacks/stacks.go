// Package stacks finds where ranks are: their stacks, and whether they are stopped or in MPI_Finalize.
package stacks

import (
	"cmp"
	"context"
	"encoding/json"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/frames"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/subprocess"
)

// maxOthersTime bounds the time for the threads of one rank, apart from its main one.
const maxOthersTime = 5 * time.Second

// Reader reads stacks in processes of its own, which it can give up.
type Reader struct {
	Processes proc.Starter
	// Path is the ranks' PATH, on which py-spy is looked for.
	Path string
}

// Of returns the folded stacks of the programs that some ranks run.
func (r Reader) Of(limit time.Duration, ranks []int) []diagnosis.Stacks {
	whole, cancelWhole := context.WithTimeout(context.Background(), limit)
	defer cancelWhole()
	sampling, cancelSampling := context.WithTimeout(whole, limit*3/4)
	defer cancelSampling()

	// The other threads of all ranks get a quarter of the time, so that they cannot crowd out a main thread.
	rounds := 1 + len(ranks)/runtime.NumCPU()
	othersLimit := min(limit/4/time.Duration(rounds), maxOthersTime)

	samples := make([]sample, len(ranks))
	var samplers errgroup.Group
	samplers.SetLimit(runtime.NumCPU())
	for i, rank := range ranks {
		samplers.Go(func() error {
			samples[i] = r.sample(sampling, program(rank), othersLimit)
			return nil
		})
	}
	_ = samplers.Wait()

	var native [][]frames.Raw
	for _, s := range samples {
		for _, thread := range s.threads {
			native = append(native, thread.Stack)
		}
	}
	resolved := r.resolve(whole, native)

	stacks := make([]diagnosis.Stacks, len(ranks))
	for i, s := range samples {
		stacks[i] = s.fold(resolved[:len(s.threads)])
		resolved = resolved[len(s.threads):]
	}
	return stacks
}

// OfCrash resolves the frames that a rank has printed.
func (r Reader) OfCrash(limit time.Duration, printed []frames.Raw) diagnosis.Crash {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return frames.OfCrash(r.resolve(ctx, [][]frames.Raw{printed})[0])
}

// resolve gives the last answer that comes in time. A stack for which none does is empty.
func (r Reader) resolve(ctx context.Context, stacks [][]frames.Raw) [][]frames.Frame {
	resolved := make([][]frames.Frame, len(stacks))
	command := proc.Command{Path: reexec.OwnPath, Argv: []string{"tutti", reexec.Symbols}, DieWithParent: true}
	h, err := subprocess.Start(r.Processes, command)
	if err != nil {
		return resolved
	}
	defer h.End(ctx, time.Second)
	defer context.AfterFunc(ctx, func() { _ = h.Close() })()

	_ = json.NewEncoder(h).Encode(stacks)
	answers := json.NewDecoder(h)
	for {
		var better [][]frames.Frame
		err := answers.Decode(&better)
		if err != nil || len(better) != len(stacks) {
			return resolved
		}
		resolved = better
	}
}

// program looks through wrappers, for the nearest process with an MPI library. A container runtime has helpers beside
// it. If there is none, it takes the nearest with PyTorch or JAX, whose children only load data, or else the last
// of the first children.
func program(rank int) int {
	const maxProcesses = 256
	innermost, training := rank, 0
	for queue, seen := []int{rank}, 0; len(queue) > 0 && seen < maxProcesses; seen++ {
		pid := queue[0]
		maps := proc.ReadMaps(pid)
		if maps.Mentions("/libmpi") {
			return pid
		}
		if training == 0 && (maps.Mentions("/libtorch") || maps.Mentions("/jaxlib/")) {
			training = pid
		}

		children := proc.Children(pid)
		if pid == innermost && len(children) > 0 {
			innermost = children[0]
		}
		queue = append(queue[1:], children...)
	}
	return cmp.Or(training, innermost)
}

// Stopped tells, for each of some ranks, whether a signal or a debugger has stopped it or the program that it runs.
// A tracer such as strace stops its process all the time, so that must also stand still for a while.
func Stopped(ranks []int) []bool {
	const while = 50 * time.Millisecond
	stopped, trapped := make([]bool, len(ranks)), map[int]proc.Switches{}
	for i, rank := range ranks {
		outer, _ := proc.Inspect(rank)
		inner, _ := proc.Inspect(program(rank))
		stopped[i] = outer.Stopped || inner.Stopped
		if inner.Trapped {
			trapped[i] = proc.SwitchesOf(inner.PID)
		}
	}
	if len(trapped) > 0 {
		time.Sleep(while)
	}
	for i, before := range trapped {
		stopped[i] = stopped[i] || before == proc.SwitchesOf(program(ranks[i]))
	}
	return stopped
}
