package vnid

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"tutti/internal/hw/cxi"
)

const (
	maxLeasesPerUser = 256
	toolLimit        = 30 * time.Second
	// retryDelay is the time between attempts to delete a service that is still in use.
	retryDelay = time.Second
	// noSpace is how cxi_service words ENOSPC. It runs with no environment, and so in the C locale.
	noSpace = "No space left on device"
)

// grant is a user and their VNI. A service is known by these, never by its id, which the driver reuses.
type grant struct{ uid, vni int }

// Broker makes and removes services. Whatever is in its range and not leased is removed, so undoing a
// partial creation, ending a lease and recovering from a crash are all one sweep.
type Broker struct {
	tool, tablePath string
	first, last     int
	changed         chan struct{}
	// Tests replace these two, which need Slingshot cards and a file of root's.
	nics      func() []cxi.NIC
	loadTable func(path string) (Table, error)

	mu     sync.Mutex
	leases map[grant]int
	// Until graceEnds, only grants in seen are swept: jobs from before a restart have yet to come back.
	graceEnds time.Time
	seen      map[grant]bool
}

// NewBroker checks the table and the site's cxi_service.
func NewBroker(tool, tablePath string, grace time.Duration) (*Broker, error) {
	table, err := LoadTable(tablePath)
	if err == nil {
		err = CheckTrusted(tool)
	}
	return &Broker{
		tool: tool, tablePath: tablePath, first: table.First, last: table.Last, changed: make(chan struct{}, 1),
		leases: map[grant]int{}, graceEnds: time.Now().Add(grace), seen: map[grant]bool{},
		nics: cxi.NICs, loadTable: LoadTable,
	}, err
}

func (b *Broker) run(input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), toolLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, b.tool, args...)
	cmd.Env, cmd.Dir, cmd.Stdin, cmd.WaitDelay = []string{}, "/", strings.NewReader(input), time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("cxi_service %s: %w: %s", strings.Join(args, " "), err, strings.Join(strings.Fields(string(output)), " "))
	}
	return string(output), nil
}

func (b *Broker) list(nic string) (listing string, err error) {
	return b.run("", "list", "-v", "-d", nic)
}

// services returns the ids of the listed services that are the daemon's: for one user and one VNI of its range.
func (b *Broker) services(listing string) map[grant][]int {
	found := map[grant][]int{}
	for _, s := range cxi.ParseServices(listing) {
		if s.ID != cxi.DefaultService && !s.System && s.Restricted && len(s.UIDs) == 1 && len(s.GIDs) == 0 &&
			s.Namespace == 0 && len(s.VNIs) == 1 && !s.IsRange && b.first <= s.VNIs[0] && s.VNIs[0] <= b.last {
			found[grant{s.UIDs[0], s.VNIs[0]}] = append(found[grant{s.UIDs[0], s.VNIs[0]}], s.ID)
		}
	}
	return found
}

// Acquire gives a user a service on every NIC, until release is called.
func (b *Broker) Acquire(uid int) (credentials cxi.Credentials, release func(), err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	table, err := b.loadTable(b.tablePath)
	g := grant{uid, table.VNIs[uid]}
	switch {
	case err != nil:
		return credentials, nil, err
	case g.vni < b.first || g.vni > b.last:
		return credentials, nil, fmt.Errorf("uid %d has no VNI within %d-%d in %s", uid, b.first, b.last, b.tablePath)
	case b.leases[g] >= maxLeasesPerUser:
		return credentials, nil, fmt.Errorf("uid %d already has %d jobs on this node", uid, maxLeasesPerUser)
	}
	var devices, ids []string
	for _, nic := range b.nics() {
		id, err := b.ensure(nic.Name, g)
		if err != nil {
			b.retire(g)
			return credentials, nil, err
		}
		devices, ids = append(devices, nic.Name), append(ids, strconv.Itoa(id))
	}
	if len(devices) == 0 {
		return credentials, nil, errors.New("this node has no CXI device")
	}
	b.leases[g]++
	return cxi.Credentials{VNIs: strconv.Itoa(g.vni), Devices: strings.Join(devices, ","), Services: strings.Join(ids, ",")}, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.leases[g]--; b.leases[g] == 0 {
			delete(b.leases, g)
			b.retire(g)
		}
	}, nil
}

func (b *Broker) retire(g grant) {
	b.seen[g] = true
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

func (b *Broker) ensure(nic string, g grant) (id int, err error) {
	listing, err := b.list(nic)
	existing := b.services(listing)
	if err != nil || len(existing[g]) > 0 {
		return append(existing[g], 0)[0], err
	}
	for other := range existing {
		if other.vni == g.vni { // the table has given it to a new user
			return 0, fmt.Errorf("uid %d still has VNI %d on %s", other.uid, g.vni, nic)
		}
	}
	output, err := b.create(nic, g, cxi.ParseTotals(listing))
	if err != nil {
		return 0, err
	}
	_, number, _ := strings.Cut(output, "Successfully created service:")
	if id, err = strconv.Atoi(strings.TrimSpace(number)); err != nil {
		return 0, fmt.Errorf("cxi_service did not say which service it made on %s", nic)
	}
	log.Printf("made service %d on %s for uid %d with VNI %d", id, nic, g.uid, g.vni)
	return id, nil
}

// create asks for a pool of trigger list entries, and does without if none is free: a NIC has only three to give.
func (b *Broker) create(nic string, g grant, totals map[string]int) (output string, err error) {
	args := []string{"create", "-d", nic, "-y", "/dev/stdin"}
	output, err = b.run(serviceFile(g, totals, smallestPool), args...)
	if err == nil || !strings.Contains(err.Error(), noSpace) {
		return output, err
	}

	output, err = b.run(serviceFile(g, totals, 0), args...)
	if err == nil {
		log.Printf("%s has no pool of trigger list entries left for uid %d", nic, g.uid)
	}
	return output, err
}

// reclaim deletes what is not leased, and reports whether nothing is left to try again.
func (b *Broker) reclaim() (clean bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	inGrace := time.Now().Before(b.graceEnds)
	clean = !inGrace
	for _, nic := range b.nics() {
		listing, err := b.list(nic.Name)
		for g, ids := range b.services(listing) {
			for _, id := range slices.DeleteFunc(ids, func(int) bool { return b.leases[g] > 0 || inGrace && !b.seen[g] }) {
				_, deleteErr := b.run("", "delete", "-d", nic.Name, "-s", strconv.Itoa(id))
				err = errors.Join(err, deleteErr)
			}
		}
		if err != nil {
			log.Print(err)
			clean = false
		}
	}
	return clean
}

// Reclaim keeps the NICs clean until ctx ends.
func (b *Broker) Reclaim(ctx context.Context) {
	for {
		var retry <-chan time.Time
		if !b.reclaim() {
			retry = time.After(retryDelay)
		}
		select {
		case <-ctx.Done():
			b.reclaim()
			return
		case <-b.changed:
		case <-retry:
		}
	}
}
