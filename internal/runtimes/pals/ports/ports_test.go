package ports

import (
	"crypto/rand"
	"net"
	"slices"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sys/hostaddr"
)

func TestAClaimKeepsOtherAgentsOffAndLetsTheLibraryBind(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port := []uint16{uint16(listener.Addr().(*net.TCPAddr).Port)}

	var one, other Claims
	expect := func(c *Claims, held int, when string) {
		t.Helper()
		if got := c.Claim(port); len(got) != held {
			t.Fatalf("%s, the claims are %v", when, got)
		}
	}
	expect(&one, 0, "while a server has the port")
	_ = listener.Close()
	expect(&one, 1, "once it is free")
	expect(&one, 1, "in the next round")
	expect(&other, 0, "for another agent")

	if !canBind(port[0]) {
		t.Fatal("the library cannot bind")
	}
	err = hostaddr.BindWithin(job.Ports{First: port[0], Last: port[0]}, func(uint16) error { return nil })
	if err == nil {
		t.Fatal("another launch may listen on the port")
	}

	one.Claim(nil)
	expect(&other, 1, "once the first has given it up")
	other.Claim(nil)
}

func TestJobsOfOneVNIGetPIDsOfTheirOwn(t *testing.T) {
	vni, other := rand.Text(), rand.Text()
	obstacle, err := hostaddr.ClaimName("vni-" + vni + "-pid-5")
	if err != nil {
		t.Fatal(err)
	}
	defer obstacle.Release()

	got := []int{ClaimPIDs(vni, 3), ClaimPIDs(vni, 4), ClaimPIDs(vni, 2), ClaimPIDs(other, 1), ClaimPIDs(vni, 502)}
	if want := []int{0, 6, 3, 0, 0}; !slices.Equal(got, want) {
		t.Errorf("the bases are %v, want %v", got, want)
	}
}
