// Command queue is a simulation. It gives a pool's real scheduler 100,000 seeded jobs on 10,000 nodes, with a clock of
// its own, and prints what that cost and how well the cores were used.
package main

import (
	"container/heap"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/place"
	"tutti/internal/job/topo"
	"tutti/internal/pool/queue"
)

const nodeCount, coresEach, jobCount = 10_000, 64, 100_000

var mixed = flag.Bool("mixed", false, "let jobs ask for memory or whole nodes and avoid hosts, and set nodes aside")

// ending is when a running job gives its cores back.
type ending struct {
	at float64
	id int
}

// endings is a heap.Interface.
type endings []ending

func (e endings) Len() int           { return len(e) }
func (e endings) Less(i, j int) bool { return e[i].at < e[j].at }
func (e endings) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *endings) Push(item any)     { *e = append(*e, item.(ending)) }

func (e *endings) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func nodes() []place.Node {
	var cpus topo.Set
	for cpu := range coresEach {
		cpus.Add(cpu)
	}
	machine, all := topo.Flat(cpus), make([]place.Node, nodeCount)
	machine.Memory = 256 << 30
	for i := range all {
		all[i] = place.Node{Host: job.Host{Name: fmt.Sprint("n", i)}, Topology: machine}
	}
	return all
}

// submit draws 1 to 512 ranks, of 1 or 4 cores. One job in a thousand has 32,768 ranks.
func submit(s *queue.Scheduler, random *rand.Rand) {
	for id := range jobCount {
		need := leasing.Need{Ranks: 1 << random.IntN(10), Cores: []int{1, 1, 4}[random.IntN(3)]}
		if id%1000 == 999 {
			need = leasing.Need{Ranks: 1 << 15, Cores: 1}
		}
		demand := leasing.Demand{Needs: []leasing.Need{need}}
		if *mixed {
			vary(&demand, random)
		}

		err := s.Submit(id, demand)
		if err != nil {
			log.Fatal(err)
		}
	}
}

// vary gives each rank up to 6 GiB. One job in twenty takes whole nodes, and one in ten avoids a host.
func vary(demand *leasing.Demand, random *rand.Rand) {
	demand.Needs[0].Memory = random.Int64N(7) << 30
	demand.Needs[0].Whole = random.IntN(20) == 0
	if random.IntN(10) == 0 {
		demand.Avoid = []string{fmt.Sprint("n", random.IntN(nodeCount))}
	}
}

func main() {
	flag.Parse()
	began, random := time.Now(), rand.New(rand.NewPCG(1, 1))
	s := queue.New(nodes())
	for i := 0; *mixed && i < nodeCount; i += 1000 {
		s.SetAside(fmt.Sprint("n", i))
	}
	submit(s, random)

	var running endings
	var now, used float64
	for started := 0; ; {
		for _, lease := range s.Start() {
			heap.Push(&running, ending{now + 1 + 9*random.Float64(), lease.ID})
			started++
		}
		if started == jobCount {
			break
		}

		next := heap.Pop(&running).(ending)
		idle, all := s.Cores()
		used += (next.at - now) * float64(all-idle) / float64(all)
		now = next.at
		s.Release(next.id)
	}

	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	fmt.Printf("The scheduler, %d jobs on %d nodes: %.1f s, %d MiB, %.1f%% of the cores busy while jobs waited\n",
		jobCount, nodeCount, time.Since(began).Seconds(), usage.Maxrss>>10, 100*used/now)
}
