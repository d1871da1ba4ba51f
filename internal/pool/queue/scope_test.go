package queue

import (
	"fmt"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
)

// avoiding is submit for a job that keeps off some hosts.
func (b *bench) avoiding(need leasing.Need, want string, hosts ...string) int {
	b.t.Helper()
	return b.ask(leasing.Demand{Needs: []leasing.Need{need}, Avoid: hosts}, want)
}

func TestAJobWaitsToKeepOffTheHostsThatItAvoids(t *testing.T) {
	b := newBench(t, 2)
	first := b.submit(leasing.Need{Ranks: 4, Hosts: on("n1")}, "1=n1:0-3")
	b.avoiding(leasing.Need{Ranks: 1}, "", "N0", "unknown")
	b.Release(first)
	b.starts("2=n1:0")
}

func TestAvoidedHostsGiveWayFromTheLast(t *testing.T) {
	for want, need := range map[string]leasing.Need{
		"1=n1:0-3":               {Ranks: 4},
		"1=n0:0-3+n1:0":          {Ranks: 5},
		"1=n0:0-3+n1:0-3+n2:0":   {Ranks: 9},
		"1=n0:0-3+n1:0-3+n2:0-3": {},
		"1=n2:0":                 {Ranks: 1, Hosts: on("n2")},
		"1=n1:0":                 {Ranks: 1, Hosts: on("n0", "n1")},
	} {
		newBench(t, 3).avoiding(need, want, "n2", "n0", "n1")
	}
}

func TestAllJobsKeepOffANodeThatIsSetAside(t *testing.T) {
	b := newBench(t, 2)
	first := b.submit(leasing.Need{Ranks: 8}, "1=n0:0-3+n1:0-3")
	b.submit(leasing.Need{}, "")
	b.submit(leasing.Need{Ranks: 1}, "")
	b.SetAside("n0")
	b.Release(first)
	b.starts("2=n1:0-3")
	b.Release(2)
	b.starts("3=n1:0")

	// The job's own wish gives way first, and a spawn takes what is idle.
	b.avoiding(leasing.Need{Ranks: 1}, "4=n1:1", "n1")
	for _, want := range []int{1, 0} {
		lease, err := b.Take(100+want, demand(leasing.Need{Ranks: 2}))
		if err != nil || lease.Parts[0][0].Node != want {
			t.Errorf("a spawn got %+v and %v, want node %d", lease, err, want)
		}
	}
}

func TestAJobThatCannotFitOtherwiseUsesANodeThatIsSetAside(t *testing.T) {
	for want, asked := range map[string]leasing.Demand{
		"1=n0:0-3+n1:0":           demand(leasing.Need{Ranks: 5}),
		"1=n0:0":                  demand(leasing.Need{Ranks: 1, Hosts: on("n0")}),
		"1=n0:0-3+n1:0-3":         demand(leasing.Need{Hosts: on("n0", "n1")}),
		"1=n0:0-3/0-1+n1:0-3/0-1": demand(leasing.Need{Whole: true, AllNodes: true}),
		"1=n1:0-3/0-1":            {Needs: []leasing.Need{{Ranks: 9}}, Shrinks: true},
	} {
		b := newBench(t, 2)
		b.SetAside("n0")
		b.ask(asked, want)
	}

	b := newBench(t, 1)
	b.SetAside("n0")
	b.submit(leasing.Need{}, "1=n0:0-3")
}

func TestANodeIsNotHeldForAJobThatAvoidsIt(t *testing.T) {
	for _, hosts := range [][]job.Host{nil, on("n0", "n1")} {
		b := newBench(t, 2)
		first := b.submit(leasing.Need{Ranks: 1}, "1=n0:0")
		b.avoiding(leasing.Need{Ranks: 4, Hosts: hosts}, "", "n1")
		for range maxPassed {
			b.Release(b.submit(leasing.Need{Ranks: 1}, fmt.Sprint(b.last+1, "=n0:1")))
		}

		b.submit(leasing.Need{Ranks: 1}, "19=n1:0")
		b.avoiding(leasing.Need{Ranks: 1}, "", "n1")
		b.Release(first)
		b.starts("2=n0:0-3")
	}
}

func TestUrgentJobsGoFirstInTheirOwnOrder(t *testing.T) {
	b, whole := newBench(t, 1), leasing.Need{Ranks: 4}
	running := b.submit(whole, "1=n0:0-3")
	b.submit(whole, "")
	for range 2 {
		b.ask(leasing.Demand{Needs: []leasing.Need{whole}, Urgent: true}, "")
	}

	for _, next := range []int{3, 4, 2} {
		b.Release(running)
		b.starts(fmt.Sprint(next, "=n0:0-3"))
		running = next
	}
}
