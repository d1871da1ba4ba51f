package spank

import (
	"context"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/start"
)

// runPoll counts the votes of some nodes until the test ends. reasons gets what it says.
func runPoll(t *testing.T, nodes int, limit time.Duration) (given ticket, reasons chan string) {
	given, reasons = newTicket(false, job.Strictness{}), make(chan string, nodes)
	p, err := openPoll(given, nodes, job.Remote{Timeout: time.Minute}, func(reason string) { reasons <- reason })
	if err != nil {
		t.Fatal(err)
	}
	given.port, p.remote.Timeout = p.port, limit

	var running sync.WaitGroup
	running.Go(func() { p.run(t.Context()) })
	t.Cleanup(running.Wait)
	return given, reasons
}

func voteAll(t *testing.T, given ticket, ballots ...ballot) []*member {
	members := make([]*member, len(ballots))
	var voting sync.WaitGroup
	for node, b := range ballots {
		voting.Go(func() {
			var err error
			b.Node, b.Host = node, fmt.Sprint("n", node)
			members[node], err = vote(given, "127.0.0.1", b, time.Minute)
			if err != nil {
				t.Error(err)
			}
		})
	}
	voting.Wait()
	return members
}

func TestNodesThatAgreeMeet(t *testing.T) {
	given, _ := runPoll(t, 3, time.Minute)
	stranger, err := net.Dial("udp", fmt.Sprint("127.0.0.1:", given.port))
	if err != nil {
		t.Fatal(err)
	}
	defer stranger.Close()
	_, _ = fmt.Fprint(stranger, "another-steps-token n1")

	members := voteAll(t, given, ballot{}, ballot{}, ballot{})
	config := start.Config{Remote: job.Remote{Timeout: time.Minute}}
	for node := 2; node >= 0; node-- {
		met, err := polledTask{member: members[node]}.Meet(context.Background(), config, []string{fmt.Sprint("at", node)})
		if err != nil || met.Secret.Text() != members[0].secret.Text() {
			t.Fatalf("node %d: got %v, or another secret", node, err)
		}
		if node == 0 && (len(met.Routes) != 3 || met.Routes[2].Host != "n2" || met.Routes[2].Addresses[0] != "at2") {
			t.Errorf("got %+v", met.Routes)
		}
	}
}

func TestOneNodeDecidesAgainstForAll(t *testing.T) {
	for want, c := range map[string]struct {
		ballots []ballot
		limit   time.Duration
	}{
		"no libpmix":                 {[]ballot{{Objection: "no libpmix"}, {}, {Objection: "no libpmix"}}, time.Minute},
		"have different builds":      {[]ballot{{}, {Build: "other"}, {}}, time.Minute},
		"only 1 of 3 nodes answered": {[]ballot{{}}, time.Millisecond},
	} {
		given, reasons := runPoll(t, 3, c.limit)
		for node, m := range voteAll(t, given, c.ballots...) {
			if m != nil {
				t.Errorf("%s: node %d goes on with tutti", want, node)
			}
		}
		if len(reasons) != 1 || !strings.Contains(<-reasons, want) {
			t.Errorf("want one reason, with %q", want)
		}
	}
}

// A node that lacks the plug-in neither votes nor excuses itself.
func TestAnAbsentFirstNodeIsExplained(t *testing.T) {
	given, reasons := runPoll(t, 2, time.Millisecond)
	m, err := vote(given, "127.0.0.1", ballot{Node: 1}, time.Minute)
	if m != nil || err != nil || len(reasons) != 1 {
		t.Errorf("got %v, %v and %d reasons", m, err, len(reasons))
	}
}

func TestATicketFitsThePlugIn(t *testing.T) {
	const long = time.Duration(math.MaxInt64)
	longest := newTicket(false, job.Strictness{KillDelay: long, LossDelay: long, AbsenceDelay: long, ExitWait: long})
	longest.port = 65535
	text := longest.String()
	got, err := parseTicket(text)
	if len(text) > 1023 || err != nil || got != longest {
		t.Errorf("%s: got %+v, %v", text, got, err)
	}

	for length := range len(text) {
		_, err := parseTicket(text[:length])
		if err == nil {
			t.Errorf("%q was taken for a ticket", text[:length])
		}
	}
}
