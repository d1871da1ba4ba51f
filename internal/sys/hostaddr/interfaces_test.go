package hostaddr

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"tutti/test/testenv"
)

const manyInterfaces = `set -e
add() { "$0" link add name "$1" type "$2"; "$0" link set "$1" up; }
add docker0 bridge; add guest veth; "$0" link set guest master docker0; "$0" addr add 172.17.0.1/16 dev docker0
add routed bridge; "$0" addr add 10.1.0.1/24 dev routed; "$0" route add default dev routed
add cable veth; "$0" addr add 10.2.0.1/24 dev cable label cable:1; "$0" addr add 10.3.0.1/24 dev cable
add uplinked bridge; add port ifb; "$0" link set port master uplinked
"$0" addr add 10.4.0.1/24 dev uplinked
"$0" link add name off type bridge; "$0" addr add 10.5.0.1/24 dev off
"$0" link set lo up`

func TestALocalBridgeHasNoWayOut(t *testing.T) {
	testenv.Need(t, os.Geteuid() == 0, "root")
	ip := testenv.Tool(t, "ip")

	// The thread is never unlocked, so it ends with the test, and its namespace with it.
	runtime.LockOSThread()
	err := unix.Unshare(unix.CLONE_NEWNET)
	if err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command("sh", "-c", manyInterfaces, ip).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	var got []string
	for _, i := range Interfaces() {
		got = append(got, fmt.Sprint(i.Name, " ", i.Prefixes, " ", i.LocalBridge))
		if i.Name == "cable:1" && !i.NoCarrier {
			t.Error("an interface whose other end is down has a carrier")
		}
	}
	want := []string{
		"cable:1 [10.2.0.1/24 10.3.0.1/24] false", "docker0 [172.17.0.1/16] true",
		"routed [10.1.0.1/24] false", "uplinked [10.4.0.1/24] false",
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
