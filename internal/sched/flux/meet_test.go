package flux

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/runtimes/pmi"
	"tutti/internal/sched"
	"tutti/internal/sched/schedtest"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
)

// shells plays the PMI of all a job's nodes. What is put can be read only after a barrier.
type shells struct {
	tasks int

	mu              sync.Mutex
	pending, shared map[string]string
	waiting         int
	passed          chan struct{}
}

func newShells(tasks int, mapping string) *shells {
	s := &shells{tasks: tasks, pending: map[string]string{}, shared: map[string]string{}, passed: make(chan struct{})}
	if mapping != "" {
		s.shared[pmi.MappingKey] = mapping
	}
	return s
}

func (s *shells) serve(conn io.ReadWriter, gone <-chan struct{}) {
	reader := pmi.NewReader(conn)
	for {
		command, err := reader.Next()
		if err != nil {
			return
		}
		if command.Name == "barrier_in" {
			select {
			case <-s.enter():
			case <-gone:
				return
			}
		}
		_, _ = fmt.Fprintf(conn, "cmd=result %s\n", s.answer(command))
	}
}

func (s *shells) enter() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	passed := s.passed
	s.waiting++
	if s.waiting == s.tasks {
		maps.Copy(s.shared, s.pending)
		close(passed)
		s.waiting, s.passed = 0, make(chan struct{})
	}
	return passed
}

func (s *shells) answer(command pmi.Command) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, found := s.shared[command.Get("key")]
	switch {
	case command.Name == "get" && !found, len(command.Get("value")) >= 1024:
		return "rc=-1"
	case command.Name == "put":
		s.pending[command.Get("key")] = command.Get("value")
	}
	return "rc=0 value=" + value
}

// task returns one of a job of three nodes.
func (s *shells) task(t *testing.T, number, local int, more ...string) *task {
	socket, err := proc.SocketPair()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Ours.Close() })
	go s.serve(socket.Ours, t.Context().Done())

	const form = "FLUX_JOB_ID=f1 FLUX_JOB_NNODES=3 FLUX_JOB_SIZE=%d FLUX_TASK_RANK=%d FLUX_TASK_LOCAL_ID=%d PMI_FD=%d"
	return taskOf(append(strings.Fields(fmt.Sprintf(form, s.tasks, number, local, socket.Theirs)), more...))
}

func within(limit time.Duration) start.Config {
	return start.Config{Processes: proc.Alone{}, Remote: job.Remote{Timeout: limit}}
}

// withFlux returns a PATH on which flux is a script.
func withFlux(t *testing.T, script string) string {
	return "PATH=" + filepath.Dir(schedtest.FileOf(t, "flux", "#!/bin/sh\n"+script+"\n"))
}

func TestAllNodesLearnTheSecretAndTask0TheirRoutes(t *testing.T) {
	// Task 0 is not on node 0, two brokers share a host, and one node's addresses fill several values.
	s, nodeOf := newShells(5, "(vector,(1,2,1),(0,3,1))"), []int{1, 2, 0, 1, 2}
	want := []start.Route{
		{Node: 0, Host: "a", Addresses: []string{"lo=1"}},
		{Node: 1, Host: "b", Addresses: slices.Repeat([]string{"eth0=192.0.2.1:9"}, 200)},
		{Node: 2, Host: "a+1", Addresses: []string{"lo=2"}},
	}

	met, errs := make([]sched.Meeting, s.tasks), make([]error, s.tasks)
	var all sync.WaitGroup
	for number, node := range nodeOf {
		one := s.task(t, number, number/3)
		one.Host = want[node].Host[:1]
		all.Go(func() {
			if one.Local == 0 {
				_, _ = one.LocalTasks(t.Context(), within(time.Minute))
			}
			met[number], errs[number] = one.Meet(t.Context(), within(time.Minute), want[node].Addresses)
			one.Part(t.Context())
		})
	}
	all.Wait()

	for number, err := range errs {
		isFirst := number < 3
		if err != nil || isFirst && met[number].Secret.Text() != met[0].Secret.Text() {
			t.Errorf("task %d got %v, or another secret", number, err)
		}
	}
	if !reflect.DeepEqual(met[0].Routes, want) {
		t.Errorf("got %+v", met[0].Routes)
	}
}

func TestANodesTasksComeFromPMIOrElseFromTheInstance(t *testing.T) {
	path := withFlux(t, `[ "$*" = "job taskmap --to=pmi f1" ] && echo '(vector,(0,3,1),(0,2,1))'`)
	for mapping, want := range map[string]string{
		"(vector,(0,2,2),(2,1,1))": "[0 1] <nil>",
		"":                         "[1 4] <nil>",
		"(vector,(0,3,1))": "[] cannot meet the other tasks through Flux: " +
			"this is task 1 of 5, but the job's layout has 3",
	} {
		got := fmt.Sprint(newShells(5, mapping).task(t, 1, 0, path).LocalTasks(t.Context(), within(time.Minute)))
		if got != want {
			t.Errorf("with %q, got %s, want %s", mapping, got, want)
		}
	}
}

func TestATaskDoesNotWaitForEverForAMissingOne(t *testing.T) {
	t.Parallel()
	alone := newShells(3, "(vector,(0,3,1))").task(t, 0, 0)
	_, _ = alone.LocalTasks(t.Context(), within(time.Minute))

	_, err := alone.Meet(t.Context(), within(time.Millisecond), nil)
	if err == nil || err.Error() != "a task of the Flux job did not start tutti within 1ms (--node-timeout)" {
		t.Errorf("got %v", err)
	}
}

func TestTasksWithNoPMICannotMeet(t *testing.T) {
	for want, one := range map[string]*task{
		"drop -o pmi=off":        taskOf(nil),
		"before the wrapper":     taskOf(job.Env{"PMI_FD=100000"}),
		"wrapper that closes it": newShells(3, "").task(t, 0, 0), // Its descriptor is this process's own.
	} {
		failure := job.AsFailure(one.CheckMeeting())
		if failure == nil || !strings.Contains(failure.Advice, want) {
			t.Errorf("got %+v, want %s", failure, want)
		}
	}
}

func TestOnlyTheAlarmAtTheTimeLimitIsALastWarning(t *testing.T) {
	for script, want := range map[string]bool{"echo 0": true, "echo 1": true, "echo 60": false, "exit 1": false} {
		one := taskOf(job.Env{withFlux(t, script)})
		if got := one.IsLastWarning(t.Context(), within(0), syscall.SIGALRM); got != want {
			t.Errorf("after %q, got %v", script, got)
		}
		if one.IsLastWarning(t.Context(), within(0), syscall.SIGUSR1) {
			t.Errorf("after %q, SIGUSR1 is one", script)
		}
	}
}

func TestEachBrokerHasStepsOfItsOwn(t *testing.T) {
	steps := map[string]bool{}
	for _, env := range []string{"FLUX_URI=a FLUX_JOB_ID=1", "FLUX_URI=b FLUX_JOB_ID=1", "FLUX_URI=a FLUX_JOB_ID=2"} {
		steps[taskOf(strings.Fields(env)).Step] = true
	}
	if len(steps) != 3 {
		t.Errorf("got %v", steps)
	}
}
