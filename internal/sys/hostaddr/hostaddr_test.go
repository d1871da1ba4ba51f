package hostaddr

import (
	"net/netip"
	"os"
	"os/user"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/test/testenv"
)

func TestTheMachineKnowsItsNamesAndAddresses(t *testing.T) {
	own := OwnAddresses
	defer func() { OwnAddresses = own }()
	OwnAddresses = func() []Address { return []Address{{"eth0", netip.MustParsePrefix("192.0.2.1/24")}} }
	full, _ := os.Hostname()

	for _, name := range []string{
		full, strings.ToUpper(Hostname()), "LocalHost", "localhost.localdomain",
		"127.0.0.2", "::1", "192.0.2.1", "::ffff:192.0.2.1",
	} {
		if !HasName(name) {
			t.Errorf("%q is not its own", name)
		}
	}
	for _, name := range []string{"", full + "0", "localhost0", "192.0.2.2"} {
		if HasName(name) {
			t.Errorf("%q is its own", name)
		}
	}
}

func TestAnotherUserOfThisMachineNeedsALogin(t *testing.T) {
	me, err := user.Current()
	testenv.Need(t, err == nil, "a user with a name")

	for host, want := range map[job.Host]bool{
		{Name: "localhost"}:                          true,
		{Name: "localhost", User: me.Username}:       true,
		{Name: "localhost", User: me.Username + "2"}: false,
		{Name: "not-" + Hostname()}:                  false, // which takes no look-up
	} {
		if IsLocal(host) != want {
			t.Errorf("%+v: want %v", host, want)
		}
	}
}

func TestLoopbackIsListedWithItsNetwork(t *testing.T) {
	for _, address := range OwnAddresses() {
		if address == (Address{"lo", netip.MustParsePrefix("127.0.0.1/8")}) {
			return
		}
	}
	t.Errorf("got %v", OwnAddresses())
}

func TestOnlyWholeLabelsAbbreviateAName(t *testing.T) {
	const full = "launcher.job.space.svc.cluster.local."
	for name, want := range map[string]bool{
		"launcher.job.space.svc": true, "Launcher.JOB": true, full: true,
		"launcher.jo": false, "launcher.other": false, full + "org": false,
	} {
		if got := abbreviates(name, full); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
	if abbreviates("launcher.job", "") {
		t.Error("got a match with a name that is not known, want none")
	}
}
