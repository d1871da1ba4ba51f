package pool

import (
	"time"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/tree/wire"
)

// account sums up a script and its launches.
type account struct {
	usage leasing.Usage
	// cores is how many they have held from since.
	cores              int
	since              time.Time
	hosts, launchHosts map[string]bool
	// failures holds the first of each status since the last launch began. A script that starts another has dealt
	// with the earlier ones.
	failures map[int]*job.Failure
	lost     map[int]time.Time
}

func newAccount() account {
	return account{
		hosts: map[string]bool{}, launchHosts: map[string]bool{},
		failures: map[int]*job.Failure{}, lost: map[int]time.Time{},
	}
}

// hold says what they have from now on.
func (a *account) hold(now time.Time, ranks, cores int) {
	if a.cores > 0 {
		a.usage.CoreTime += time.Duration(a.cores) * now.Sub(a.since)
	}
	a.cores, a.since = cores, now
	a.usage.Ranks, a.usage.Cores = max(a.usage.Ranks, ranks), max(a.usage.Cores, cores)
}

func (a *account) use(host string, byLaunch bool) {
	if byLaunch && !a.launchHosts[host] {
		a.launchHosts[host] = true
		a.usage.LaunchHosts = append(a.usage.LaunchHosts, host)
	}
	if !a.hosts[host] {
		a.hosts[host] = true
		a.usage.Hosts = append(a.usage.Hosts, host)
	}
}

func (a *account) add(outcome wire.Outcome) {
	a.usage.Usage = a.usage.Plus(outcome.Usage)
	if failure := outcome.Failure; failure != nil && a.failures[failure.Status] == nil {
		a.failures[failure.Status] = failure
	}
}

// close gives the sum so far.
func (a *account) close(now time.Time) *wire.Account {
	a.hold(now, 0, 0)
	return &wire.Account{Usage: a.usage, Failures: a.failures, Lost: a.lost}
}
