package vnid

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"tutti/internal/hw/cxi"
	"tutti/test/testenv"
)

// fakeTool stands in for cxi_service. It keeps each service's listing in a file NIC.ID beside itself.
const fakeTool = `
cd "${0%/*}" || exit
[ ! -e "refuse-$1-$3" ] || { echo "the NIC  refuses"; exit 1; }
case $1 in
list) for file in "$4".*; do [ ! -e "$file" ] || cat "$file"; done ;;
delete) rm "$3.$5" ;;
create)
	id=2
	while [ -e "$3.$id" ]; do id=$((id + 1)); done
	while read -r key value; do
		case $key in vni:) vni=$value ;; id:) uid=$value ;; esac
	done
	printf 'ID: %s\nRestricted Members: Yes\nValid Members: uid=%s\nVNIs: %s\n' $id $uid $vni >"$3.$id"
	echo "Successfully created service: $id" ;;
esac
`

// node is a broker with two NICs. Its table gives uid 5 the VNI 105, and uid 6 the VNI 106.
type node struct {
	*Broker
	t     *testing.T
	dir   string
	table Table
}

func newNode(t *testing.T) *node {
	n := &node{t: t, dir: t.TempDir(), table: Table{First: 100, Last: 199, VNIs: map[int]int{5: 105, 6: 106}}}
	n.write("cxi_service", "#!"+testenv.Tool(t, "sh")+fakeTool)
	n.Broker = &Broker{
		tool:      filepath.Join(n.dir, "cxi_service"),
		first:     n.table.First,
		last:      n.table.Last,
		changed:   make(chan struct{}, 1),
		nics:      func() []cxi.NIC { return []cxi.NIC{{Name: "cxi0"}, {Name: "cxi1"}} },
		loadTable: func(string) (Table, error) { return n.table, nil },
		leases:    map[grant]int{},
		seen:      map[grant]bool{},
	}
	return n
}

func (n *node) write(name, text string) {
	n.t.Helper()
	err := os.WriteFile(filepath.Join(n.dir, name), []byte(text), 0o700)
	if err != nil {
		n.t.Fatal(err)
	}
}

// preset puts a service on cxi0.
func (n *node) preset(id int, members, vnis string) {
	const listing = "ID: %d\nRestricted Members: Yes\nValid Members: %s\nVNIs: %s\n"
	n.write(fmt.Sprint("cxi0.", id), fmt.Sprintf(listing, id, members, vnis))
}

func (n *node) acquire(uid int, want cxi.Credentials) (release func()) {
	n.t.Helper()
	got, release, err := n.Acquire(uid)
	if err != nil || got != want {
		n.t.Fatalf("uid %d got %+v, %v", uid, got, err)
	}
	return release
}

func (n *node) refuses(uid int, want string) {
	n.t.Helper()
	_, _, err := n.Acquire(uid)
	if err == nil || !strings.Contains(err.Error(), want) {
		n.t.Errorf("uid %d got %v, want %q", uid, err, want)
	}
}

// sweepLeaves sweeps, and compares the services that remain.
func (n *node) sweepLeaves(want string) {
	n.t.Helper()
	n.reclaim()
	n.holds(want)
}

func (n *node) holds(want string) {
	n.t.Helper()
	files, _ := filepath.Glob(n.dir + "/cxi[01].*")
	got := strings.ReplaceAll(strings.Join(files, " "), n.dir+"/", "")
	if got != want {
		n.t.Errorf("the services are %q, want %q", got, want)
	}
}

func onBoth(vni, services string) cxi.Credentials {
	return cxi.Credentials{VNIs: vni, Devices: "cxi0,cxi1", Services: services}
}

func TestAServiceLastsUntilItsUsersLastLeaseEnds(t *testing.T) {
	n := newNode(t)
	first := n.acquire(5, onBoth("105", "2,2"))
	second := n.acquire(5, onBoth("105", "2,2"))
	n.acquire(6, onBoth("106", "3,3"))

	first()
	n.sweepLeaves("cxi0.2 cxi0.3 cxi1.2 cxi1.3")
	second()
	n.sweepLeaves("cxi0.3 cxi1.3")
}

func TestSweepSparesServicesThatAreNotTheDaemons(t *testing.T) {
	n := newNode(t)
	n.preset(cxi.DefaultService, "uid=5", "105")
	n.preset(2, "uid=5", "99")
	n.preset(3, "uid=5", "200")
	n.preset(4, "uid=5 gid=5", "105")
	n.preset(5, "uid=5 uid=6", "105")
	n.preset(6, "uid=5", "105-106")
	n.preset(7, "uid=5", "105 106")
	n.preset(8, "uid=5", "100")
	n.preset(9, "uid=5", "199")

	// Even once it is told to stop, it sweeps.
	ctx, stop := context.WithCancel(t.Context())
	stop()
	n.Reclaim(ctx)
	n.holds("cxi0.1 cxi0.2 cxi0.3 cxi0.4 cxi0.5 cxi0.6 cxi0.7")
}

func TestJobsFromBeforeARestartHaveTimeToComeBack(t *testing.T) {
	n := newNode(t)
	n.graceEnds = time.Now().Add(time.Hour)
	n.preset(7, "uid=5", "105")
	n.preset(8, "uid=6", "106")

	release := n.acquire(5, onBoth("105", "7,2"))
	release()
	n.sweepLeaves("cxi0.8")

	n.graceEnds = time.Time{}
	n.sweepLeaves("")
}

func TestAPartialCreationIsUndone(t *testing.T) {
	n := newNode(t)
	n.graceEnds = time.Now().Add(time.Hour)
	n.write("refuse-create-cxi1", "")

	n.refuses(5, "create -d cxi1 -y /dev/stdin: exit status 1: the NIC refuses")
	n.holds("cxi0.2")
	n.sweepLeaves("")
}

func TestABusyServiceIsLeftForAnotherSweep(t *testing.T) {
	n := newNode(t)
	if !n.reclaim() {
		t.Error("empty NICs are not clean")
	}

	n.preset(2, "uid=5", "105")
	n.write("refuse-delete-cxi0", "")
	if n.reclaim() {
		t.Error("the sweep would not be repeated")
	}
}

func TestRefusals(t *testing.T) {
	n := newNode(t)
	n.refuses(7, "uid 7 has no VNI within 100-199")

	n.preset(2, "uid=9", "105")
	n.refuses(5, "uid 9 still has VNI 105 on cxi0")

	n.leases[grant{6, 106}] = maxLeasesPerUser
	n.refuses(6, "already has 256 jobs")

	n.nics = func() []cxi.NIC { return nil }
	n.refuses(5, "no CXI device")
}

// serve returns the path of the broker's socket, which is relative so that it is short enough.
func (n *node) serve() string {
	n.t.Chdir(n.dir)
	listener, err := net.Listen("unix", "socket")
	if err != nil {
		n.t.Fatal(err)
	}

	var serving sync.WaitGroup
	serving.Go(func() { _ = n.Serve(listener) })
	n.t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return "socket"
}

func TestALeaseIsTheCallersAndEndsWithItsContext(t *testing.T) {
	n := newNode(t)
	n.table.VNIs = map[int]int{os.Geteuid(): 150}
	ctx, end := context.WithCancel(t.Context())
	defer end()

	got, err := Lease(ctx, n.serve())
	if err != nil || got != onBoth("150", "2,2") {
		t.Fatalf("got %+v, %v", got, err)
	}
	n.sweepLeaves("cxi0.2 cxi1.2")

	end()
	<-n.changed
	n.sweepLeaves("")
}

func TestAClientLearnsWhyItGetsNothing(t *testing.T) {
	n := newNode(t)
	n.table.VNIs = nil

	_, err := Lease(t.Context(), n.serve())
	if err == nil || !strings.HasPrefix(err.Error(), fmt.Sprintf("tutti-vnid: uid %d has no VNI", os.Geteuid())) {
		t.Errorf("got %v", err)
	}

	_, err = Lease(t.Context(), "absent")
	if !errors.Is(err, ErrAbsent) {
		t.Errorf("without a daemon, got %v", err)
	}
}

func TestOnlyRootsFilesAreTrusted(t *testing.T) {
	err := CheckTrusted("/etc/passwd")
	if err != nil {
		t.Errorf("a file of root's: %v", err)
	}

	n := newNode(t)
	n.write("table", "range 100-199\n")
	t.Chdir(n.dir)
	err = os.Chmod("table", 0o666)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		n.dir + "/table":  "table must belong to root, and nobody else may write it",
		"table":           "not an absolute path",
		n.dir + "/absent": "no such file",
	} {
		_, err = NewBroker(n.tool, path, 0)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
