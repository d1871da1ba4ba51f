// Command onenode is one node of a large job, with a real libpmix and real clients. No other node exists, so fences
// end at once. It prints a row of a Markdown table.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"tutti/internal/hw/hwloc"
	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/runtimes/pmix"
)

const perNode = 100

var (
	library = flag.String("libpmix", mpilib.PMIxSoname, "the server's library")
	client  = flag.String("client", "", "member.c, built")
	size    = flag.Int("size", 100_000, "ranks in the job")
	local   = flag.Int("local", perNode, "ranks on this node")
)

// alone is a host with no other node.
type alone struct{}

func (alone) Event(job.Event)                                  {}
func (alone) Abort(_ job.Event, reply func())                  { go reply() }
func (alone) Log(_ job.Proc, _ job.Stream, _ string, r func()) { go r() }
func (alone) Request(_ exchange.Request, reply func(exchange.Answer)) {
	go reply(exchange.Answer{Outcome: exchange.Failed})
}
func (alone) Fence(part exchange.Fence, reply func(result exchange.Fence)) { go reply(part) }
func (alone) Fetch(_ job.Proc, reply func([]byte, bool))                   { go reply(nil, false) }

func main() {
	flag.Parse()
	err := measure()
	if err != nil {
		log.Fatal(err)
	}
}

func measure() error {
	dir, err := os.MkdirTemp("", "onenode")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	env := os.Environ() // before the server adds its own
	lib, err := pmix.Open(*library)
	if err != nil {
		return err
	}
	server, err := serve(lib, dir)
	if err != nil {
		return err
	}
	err = server.Register(describe())
	if err != nil {
		return err
	}
	private, err := runRanks(server, env)
	if err != nil {
		return err
	}

	var agent, ranks syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &agent)
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &ranks)
	cpu := time.Duration(agent.Utime.Nano() + agent.Stime.Nano() + ranks.Utime.Nano() + ranks.Stime.Nano())
	const mib = 1024.0
	each, peak := float64(slices.Max(private))/mib, float64(agent.Maxrss)/mib
	fmt.Printf("| %v | %d of %d | %.1f | %.0f | %.0f | %.1f |\n",
		lib.Version, *local, *size, each, peak, peak+each*float64(*local), cpu.Seconds())
	return nil
}

// serve shares the topology, as an agent does.
func serve(lib *pmix.Library, dir string) (*pmix.Server, error) {
	hardware, err := hwloc.Open(lib.Path)
	if err != nil {
		return nil, err
	}
	topology, err := hardware.Load(job.Machine{}, false)
	if err != nil {
		return nil, err
	}
	return lib.Serve(pmix.Config{Hostname: "n0", Dir: dir, Topology: topology.Pointer(), Share: true}, alone{})
}

func describe() pmix.Job {
	j := pmix.Job{
		ID: job.First, Name: "bench@1", Apps: []job.App{{Argv: []string{*client}, Count: *size, Dir: "/"}},
		Hosts: []string{"n0"}, Universe: *size, Topology: topo.Flat(topo.SetOf(0)),
	}
	nodeOf := make([]int, *size)
	for rank := range nodeOf {
		if rank < *local {
			j.Here.Seats = append(j.Here.Seats, job.Seat{Rank: rank, CPUs: topo.SetOf(0), Bound: true})
			continue
		}
		if (rank-*local)%perNode == 0 {
			j.Hosts = append(j.Hosts, fmt.Sprint("n", len(j.Hosts)))
		}
		nodeOf[rank] = len(j.Hosts) - 1
	}
	j.Layout = job.LayoutOf(nodeOf)
	return j
}

// runRanks returns the private KiB of each.
func runRanks(server *pmix.Server, env job.Env) ([]int, error) {
	private := make([]int, *local)
	ranks, ctx := errgroup.WithContext(context.Background())
	for rank := range private {
		own, err := server.Admit(job.Proc{Job: job.First, Rank: rank})
		if err != nil {
			return nil, err
		}

		cmd := exec.CommandContext(ctx, *client)
		cmd.Env, cmd.Stderr = env.With(own), os.Stderr
		ranks.Go(func() error {
			out, err := cmd.Output()
			if err == nil {
				private[rank], err = strconv.Atoi(strings.TrimSpace(string(out)))
			}
			return err
		})
	}
	return private, ranks.Wait()
}
