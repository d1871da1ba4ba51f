package pmix

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/runtimes/mpilib"
)

func TestARankLearnsItsPlace(t *testing.T) {
	id := register(t, 1, 0, 1)
	const want = "size=3 universe=9 peers=0,2 apps=1 2 app=1 local=1 locality=CR2:HT2 host1=there"
	got := run(t, id, []int{2}, scene("facts"), want)

	rank := job.Proc{Job: id, Rank: 2}
	events := []job.Event{{Kind: job.Joined, Proc: rank, Protocol: job.PMIx}, {Kind: job.Finalized, Proc: rank}}
	if !slices.Equal(got.events, events) {
		t.Errorf("got the events %+v", got.events)
	}
}

func TestALargeJobStillSaysWhereItsRemoteRanksAre(t *testing.T) {
	nodeOf := make([]int, mpilib.LargeJob)
	nodeOf[0], nodeOf[2] = 1, 1
	id := register(t, nodeOf...)

	const want = "size=512 universe=9 peers=0,2 apps=1 511 app=1 local=1 locality=CR2:HT2 host1=there"
	run(t, id, []int{2}, scene("facts"), want)
	run(t, id, []int{0}, scene("afar"), "host=there own=1 hash")
}

func TestOnlyLargeJobsAreOfferedTheSharedStoreUnasked(t *testing.T) {
	for _, c := range []struct {
		chosen string
		size   int
		want   string
	}{
		{"", mpilib.LargeJob - 1, "hash"},
		{"", mpilib.LargeJob, "shmem2,hash"},
		{"shmem2,hash", 2, "shmem2,hash"},
	} {
		s := stores{c.chosen}
		got := s.offer(job.Env{offerVariable + "=shmem2,hash"}, s.treatsAsLarge(c.size)).Get(offerVariable)
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAFenceBringsTheHostOnePartWithAllLocalData(t *testing.T) {
	id := register(t, 1, 1, 0)
	fences := run(t, id, []int{0, 1}, scene("exchange"), "ok 0=first 1=second").fences
	if len(fences) != 1 {
		t.Fatalf("got %+v", fences)
	}

	part := fences[0]
	everyone := []job.Proc{{Job: id, Rank: job.AllRanks}}
	if part.Kind != exchange.PMIxFence || part.Failed || !slices.Equal(part.Members, everyone) {
		t.Errorf("got %+v", part)
	}
	if !bytes.Contains(part.Data, []byte("first")) || !bytes.Contains(part.Data, []byte("second")) {
		t.Errorf("got the data %q", part.Data)
	}
}

func TestEveryMemberHearsThatAFenceWentWrong(t *testing.T) {
	for want, reply := range map[string]replies{"unreachable": {failed: true}, "unsupported": {refused: true}} {
		id := register(t, 1, 1, 0)
		bench.host.prepare(reply)
		run(t, id, []int{0, 1}, scene("fence"), want)
	}
}

func TestConnectionsAndGroupsAreFencesOfTheirOwnKinds(t *testing.T) {
	id := register(t, 1, 0)
	fences := run(t, id, []int{0}, scene("connection"), "ok ok").fences
	if len(fences) != 2 || fences[0].Kind != exchange.Connect || fences[1].Kind != exchange.Disconnect {
		t.Errorf("got %+v", fences)
	}

	id = register(t, 1, 0)
	fences = run(t, id, []int{0}, scene("group"), "ok 77").fences
	if len(fences) != 1 || fences[0].Kind != exchange.GroupConstruct || fences[0].Name != fmt.Sprint("group-test@", id) {
		t.Errorf("got %+v", fences)
	}
}

func TestARemoteRanksDataIsAskedOfTheHost(t *testing.T) {
	id := register(t, 1, 0)
	fetches := run(t, id, []int{0}, scene("fetch"), "1=none").fetches
	if !slices.Equal(fetches, []job.Proc{{Job: id, Rank: 1}}) {
		t.Errorf("got %v", fetches)
	}
}

func TestSupplyWaitsUntilARankHasPublished(t *testing.T) {
	id := register(t, 1, 0)
	supplied := make(chan string, 1)
	bench.server.Supply(job.Proc{Job: id}, func(data []byte, found bool) {
		supplied <- fmt.Sprint(found, string(data))
	})
	run(t, id, []int{0}, scene("put"), "")

	got := <-supplied
	if !strings.HasPrefix(got, "true") || !strings.Contains(got, "first") {
		t.Errorf("got %q", got)
	}
}

func TestPublish(t *testing.T) {
	id := register(t, 1)
	bench.host.prepare(replies{answer: exchange.Answer{Outcome: exchange.Duplicate}})
	got := run(t, id, []int{0}, scene("publish"), "duplicate").requests

	names := []exchange.Name{{Key: "text", Value: "port"}, {Key: "bytes", Value: "a\x00b", Binary: true}}
	want := []exchange.Request{{Operation: exchange.Publish, From: job.Proc{Job: id}, Names: names, Once: true}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestLookUpAndWithdraw(t *testing.T) {
	id := register(t, 1)
	rank := job.Proc{Job: id}
	bench.host.prepare(replies{answer: exchange.Answer{Names: []exchange.Name{
		{Key: "text", Value: "port", Owner: rank},
		{Key: "bytes", Value: "a\x00b", Binary: true, Owner: rank},
	}}})
	got := run(t, id, []int{0}, scene("lookup"), "ok port 3 bytes ok").requests

	want := []exchange.Request{
		{Operation: exchange.Lookup, From: rank, Names: []exchange.Name{{Key: "text"}, {Key: "bytes"}}, Wait: 5 * time.Second},
		{Operation: exchange.Unpublish, From: rank, Names: []exchange.Name{{Key: "text"}}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestSpawnPrefersAProgramsOwnKeys(t *testing.T) {
	name := fmt.Sprint("test@", register(t, 0))
	id := register(t, 1)
	bench.host.prepare(replies{answer: exchange.Answer{JobName: name}})

	var got []string
	for _, request := range run(t, id, []int{0}, scene("spawn"), "ok "+name).requests {
		for _, child := range request.Children {
			got = append(got, fmt.Sprintf("%d of %q in %s on %s", child.Count, child.Argv, child.Dir, child.Host))
		}
	}
	if !slices.Equal(got, []string{`2 of ["/a" "x"] in /w on own`, `1 of ["/b"] in /w on common`}) {
		t.Errorf("got %q", got)
	}
}

func TestThereAreNoProcessSets(t *testing.T) {
	id := register(t, 1)
	run(t, id, []int{0}, scene("sets"), "ok 0")
}

func TestLogAndAbortReachTheHost(t *testing.T) {
	id := register(t, 0, 1)
	got := run(t, id, []int{1}, scene("lastwords"), "ok ok")

	abort := job.Event{Kind: job.Aborted, Proc: job.Proc{Job: id, Rank: 1}, Code: 42, Reflex: true}
	if !slices.Equal(got.logs, []string{"1 stderr help", "1 stderr why"}) || !slices.Contains(got.events, abort) {
		t.Errorf("got %q and %+v", got.logs, got.events)
	}
}

func TestAForgottenJobLeavesNoDirectory(t *testing.T) {
	id := register(t, 1)
	dir := bench.server.jobDir(id)
	info, err := os.Stat(dir)
	if err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("got %v, %v", info, err)
	}

	bench.server.Forget(id)
	_, err = os.Stat(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("afterwards, got %v", err)
	}
}

// goClient needs a process of its own, since libpmix is either a server or a client.
func goClient() int {
	lib, err := Open(mpilib.PMIxSoname)
	if err != nil {
		panic(err)
	}
	client, err := lib.Connect("the test")
	if err != nil {
		panic(err)
	}
	defer client.Close()

	err = client.Publish("address", "n1:7")
	fmt.Printf("%v %q %q %v", err, client.Lookup(1, "address"), client.Lookup(0, "address"), client.Leaders(3))
	return 0
}

func TestClient(t *testing.T) {
	// libpmix fetches nothing until all local ranks are admitted, so there is only one.
	id := register(t, 0, 1, 0)
	run(t, id, []int{1}, []string{"/proc/self/exe", goClientRole}, `<nil> "n1:7" "" map[here.example:1 there:0]`)
}

func TestOpenRefusesOtherLibraries(t *testing.T) {
	for path, want := range map[string]string{"libc.so.6": "libc.so.6: not a libpmix", "/absent.so": "/absent.so"} {
		_, err := Open(path)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
