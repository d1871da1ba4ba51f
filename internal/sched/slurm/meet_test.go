package slurm

import (
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/runtimes/pmi"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
)

// serveNames plays Slurm's PMI-2 for one task.
func serveNames(conn io.ReadWriteCloser, names *sync.Map) {
	defer conn.Close()
	reader := pmi.NewReader(conn)
	for {
		command, err := reader.Next()
		if err != nil {
			return
		}
		if command.Name == "name-publish" {
			names.Store(command.Get("name"), command.Get("port"))
		}

		reply := pmi.Command{Version: command.Version, Name: command.Name + "-response"}
		if value, found := names.Load(command.Get("name")); found {
			reply.Fields = []pmi.Field{{Key: "value", Value: value.(string)}}
		}
		_, _ = conn.Write(reply.Encode())
	}
}

// firstTaskOn returns the only task of one of three nodes.
func firstTaskOn(t *testing.T, node int, names *sync.Map) task {
	socket, err := proc.SocketPair()
	must(t, err)
	t.Cleanup(func() { _ = socket.Ours.Close() })
	go serveNames(socket.Ours, names)

	const form = "SLURM_STEP_NUM_NODES=3 SLURM_STEP_NODELIST=n[0-2] PMI_FD=%d " +
		"SLURM_PROCID=%d SLURM_NODEID=%[2]d SLURMD_NODENAME=n%[2]d"
	return taskOf(strings.Fields(fmt.Sprintf(form, socket.Theirs, node)))
}

func within(limit time.Duration) start.Config {
	return start.Config{Remote: job.Remote{Timeout: limit}}
}

func TestAllNodesLearnTheSecretAndTask0TheirAddresses(t *testing.T) {
	var names sync.Map
	var tasks sync.WaitGroup
	var want []start.Route
	met, errs := make([]sched.Meeting, 3), make([]error, 3)
	for node := range met {
		p, addresses := firstTaskOn(t, node, &names), []string{fmt.Sprint("ib0=", node), "lo=9"}
		want = append(want, start.Route{Node: node, Host: fmt.Sprint("n", node), Addresses: addresses})
		tasks.Go(func() { met[node], errs[node] = p.Meet(t.Context(), within(time.Minute), addresses) })
	}
	tasks.Wait()

	for node := range met {
		must(t, errs[node])
		if met[node].Secret.Text() != met[0].Secret.Text() {
			t.Errorf("node %d has another secret", node)
		}
	}
	if !reflect.DeepEqual(met[0].Routes, want) {
		t.Errorf("got %+v", met[0].Routes)
	}
}

func TestANodeThatWaitsInVainNamesTask0(t *testing.T) {
	_, err := firstTaskOn(t, 1, new(sync.Map)).Meet(t.Context(), within(time.Millisecond), nil)
	if err == nil || err.Error() != "task 0 did not start tutti within 1ms (--node-timeout)" {
		t.Errorf("got %v", err)
	}
}
