package doctor

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/starttest"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// agents plays nodes that each answer a checkup with what found gives for their host.
func agents(found func(host string) wire.Findings) starttest.Method {
	return starttest.Method{Serve: func(route start.Route, conn io.ReadWriteCloser) string {
		parent := wire.New(conn, link.Options{Window: 1})
		answer := func(m *wire.Message) {
			switch {
			case m.Setup != nil:
				ready := wire.Ready{Node: route.Node, Hostname: route.Host}
				ready.Topology = wire.Pack(topo.Flat(topo.SetOf(0)))
				parent.Send(&wire.Message{Ready: &ready})
			case m.Survey != nil:
				var findings wire.Findings
				if m.Survey.Checkup {
					findings = found(route.Host)
				}
				findings.Node, findings.Ticket = route.Node, m.Survey.Ticket
				parent.Send(&wire.Message{Findings: &findings})
			case m.Shutdown != nil:
				parent.Send(&wire.Message{Bye: true})
			}
		}
		parent.Start(wire.Handler{Message: answer, Closed: func(error) {}})
		parent.Wait()
		return ""
	}}
}

func on(method start.Method, hosts ...string) Options {
	var routes []start.Route
	for node, host := range hosts {
		routes = append(routes, start.Route{Node: node, Host: host})
	}
	return Options{
		Command: job.Command{Remote: job.Remote{FanOut: len(hosts), Timeout: time.Minute}},
		Cluster: sched.OfRoutes(routes, job.SSH), Method: method, Processes: proc.Alone{},
	}
}

func expect(t *testing.T, options Options, wantStatus int, want string) {
	t.Helper()
	var printed strings.Builder
	options.Stdout = &printed
	status, err := Run(t.Context(), options)
	if status != wantStatus || err != nil || printed.String() != strings.TrimPrefix(want, "\n") {
		t.Errorf("got %d, %v and\n%s\nwant%s", status, err, printed.String(), want)
	}
}

func TestLikeFindingsAreFoldedAndDifferentSoftwareIsAWarning(t *testing.T) {
	versions := map[string]string{"n1": "2.9", "n2": "2.9", "n3": "2.11"}
	method := agents(func(host string) wire.Findings {
		return wire.Findings{Checks: []diagnosis.Finding{
			{Check: "hwloc", Level: diagnosis.OK, Message: versions[host]},
			{Check: "cpus", Level: diagnosis.OK, Message: versions[host][2:]},
		}}
	})
	expect(t, on(method, "n1", "n2", "n3"), 0, `
ok       agent         n[1-3]: started in memory
ok       hwloc         n[1-2]: 2.9
ok       hwloc         n3: 2.11
warning  hwloc         the nodes differ
                       fix: install the same build on all of them
ok       cpus          n[1-2]: 9
ok       cpus          n3: 11
0 failures, 1 warning
`)
}

func TestTheOtherNodesAreCheckedWhenOneCannotBeReached(t *testing.T) {
	method := agents(func(string) wire.Findings {
		checks := []diagnosis.Finding{{Check: "cpus", Level: diagnosis.OK, Message: "4"}}
		return wire.Findings{MPI: "not to be tried", Checks: checks}
	})
	method.Refuse = func(_ context.Context, route start.Route) error {
		if route.Host == "n1" {
			return start.Failure("n1", "cannot reach n1").Advise("plug it in")
		}
		return nil
	}
	expect(t, on(method, "n1", "n2"), 1, `
failure  agent         cannot reach n1
                       fix: plug it in
ok       agent         n2: started in memory
ok       cpus          n2: 4
skipped  MPI           init, split, spawn, connect, names were not tried
                       fix: repair what has failed, and run this again
1 failure, 0 warnings
`)
}

func TestAnUnfitCommandIsAFailedCheckInJSON(t *testing.T) {
	options := Options{Command: job.Command{JSON: true}, Unfit: job.Errorf("no hosts").Advise("name some")}
	const want = `{"checks":[{"name":"agent","status":"failure","message":"no hosts","fix":"name some","hosts":[]}],` +
		`"skipped":[{"name":"MPI","status":"skipped","message":"init, split, spawn, connect, names were not tried",` +
		`"fix":"repair what has failed, and run this again","hosts":[]}]}`
	expect(t, options, 1, want+"\n")
}

func TestAnInterruptedDoctorPrintsNothing(t *testing.T) {
	ctx, interrupt := context.WithCancelCause(t.Context())
	defer interrupt(nil)
	cause := errors.New("interrupted")
	refuse := func(connecting context.Context, _ start.Route) error {
		interrupt(cause)
		<-connecting.Done()
		return connecting.Err()
	}
	var printed strings.Builder
	options := on(starttest.Method{Refuse: refuse}, "n1")
	options.Stdout = &printed

	_, err := Run(ctx, options)
	if !errors.Is(err, cause) || printed.Len() != 0 {
		t.Errorf("got %v and %q", err, printed.String())
	}
}

// withProbes returns one node with an MPI, whose launches are a script that has the trial as $trial.
func withProbes(t *testing.T, script string) Options {
	path := t.TempDir() + "/tutti"
	err := os.WriteFile(path, []byte("#!/bin/sh\nfor trial; do :; done\n"+script), 0o700)
	if err != nil {
		t.Fatal(err)
	}
	options := on(agents(func(string) wire.Findings { return wire.Findings{MPI: "libmpi.so"} }), "n1")
	options.Binary, options.Command.Spec.Env = reexec.At(path), job.Env{"TUTTI_JSON=1"}
	return options
}

func TestATrialThatFailsAfterInitIsOnlyAWarning(t *testing.T) {
	options := withProbes(t, `case $trial in
spawn) printf 'tutti: %s\n' "the job reached its limit (/proc/self/exe x)" "stopped 2 ranks" >&2; exit 124;;
connect) echo "passed: and then it crashed"; exit 1;;
*) printf 'noise\npassed: fine%s\nnoise\n' "$TUTTI_JSON";;
esac`)
	expect(t, options, 0, `
ok       agent         started in memory
ok       MPI init      fine
ok       MPI split     fine
warning  MPI spawn     it hung, and reached its limit
                       fix: this matters only to programs that use it
warning  MPI connect   the probe ended without a result
                       fix: this matters only to programs that use it
ok       MPI names     fine
0 failures, 2 warnings
`)
}

func TestNothingMoreIsTriedWhenInitFails(t *testing.T) {
	expect(t, withProbes(t, `printf 'tutti: %s\n' "it fell" "it fell" "get up"; exit 1`), 1, `
ok       agent         started in memory
failure  MPI init      it fell; get up
                       fix: run `+"`tutti -n 2`"+` on a program of yours to see the
                            library's whole message
skipped  MPI           split, spawn, connect, names were not tried
                       fix: repair what has failed, and run this again
1 failure, 0 warnings
`)
}
