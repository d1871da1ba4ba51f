package flux

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/runtimes/pmi"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/mtls"
)

// Flux keeps what is put in the memory of the job's shells, so the secret is in no record.
const secretKey = "tutti-secret"

func nodeKey(node int) string { return fmt.Sprint("tutti-node-", node) }

func (t *task) CheckMeeting() error {
	const problem = "on several nodes, the tasks need Flux's PMI to find each other"
	fd, err := strconv.Atoi(t.env.Get("PMI_FD"))
	if err != nil {
		return job.Errorf(problem).Advise("drop -o pmi=off from flux run, or add simple to the list in -o pmi")
	}

	// This process may have reused a closed descriptor, but none of its own outlives an exec.
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	if err != nil || flags&unix.FD_CLOEXEC != 0 {
		return job.Errorf("%s, and descriptor %d (PMI_FD) is closed", problem, fd).
			Advise("put tutti before the wrapper that closes it")
	}
	return nil
}

// converse runs a dialogue with the PMI of this node's shell. None may follow one that has failed.
func (t *task) converse(ctx context.Context, dialogue func() error) error {
	return sched.AwaitPMI(ctx, func() (err error) {
		if t.session == nil {
			fd, _ := strconv.Atoi(t.env.Get("PMI_FD")) // CheckMeeting has read it.
			t.session, err = pmi.Join(os.NewFile(uintptr(fd), "Flux's PMI"))
		}
		if err == nil {
			err = dialogue()
		}
		if err != nil {
			return fmt.Errorf("cannot meet the other tasks through Flux: %w", err)
		}
		return nil
	})
}

// LocalTasks needs no PMI on one node.
func (t *task) LocalTasks(ctx context.Context, config start.Config) ([]int, error) {
	if t.Nodes <= 1 {
		return slices.Collect(job.Layout{{Nodes: 1, PerNode: t.Tasks}}.RanksOn(0)), nil
	}

	ctx, cancel := context.WithTimeoutCause(ctx, config.Remote.Timeout,
		job.Errorf("Flux's PMI on %s gave %s", t.Host, start.NoAnswer(config.Remote.Timeout)))
	defer cancel()
	err := t.converse(ctx, func() error { return t.learnLayout(ctx, config) })
	if err != nil {
		return nil, err
	}
	return slices.Collect(t.layout.RanksOn(t.layout.NodeOf(t.Number))), nil
}

// learnLayout asks the instance for a layout that is too long for PMI, as a large cyclic one is.
func (t *task) learnLayout(ctx context.Context, config start.Config) error {
	mapping, err := t.session.Get(pmi.MappingKey)
	if err == nil && mapping == "" {
		mapping, err = t.job.ask(ctx, config.Processes, "taskmap", "--to=pmi")
	}
	if err != nil {
		return err
	}

	t.layout, err = pmi.ParseMapping(mapping)
	if err != nil {
		return err
	}
	if t.layout.Size() != t.Tasks || t.Number < 0 || t.Number >= t.Tasks {
		return fmt.Errorf("this is task %d of %d, but the job's layout has %d", t.Number, t.Tasks, t.layout.Size())
	}
	return nil
}

// Meet has every task enter a barrier, because Flux shows a node nothing of the others before that. So it cannot name
// a task that is missing. A node's first task has called LocalTasks.
func (t *task) Meet(ctx context.Context, config start.Config, addresses []string) (sched.Meeting, error) {
	// All tasks notice a missing one. Task 0 has time to say so and cancel the rest, and after it task 1.
	const turn = 2 * time.Second
	limit := config.Remote.Timeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit+time.Duration(min(t.Number, 2))*turn,
		start.MissingTask("a task of the Flux job", limit))
	defer cancel()

	var met sched.Meeting
	err := t.converse(ctx, func() (err error) {
		switch {
		case t.Number == 0:
			met, err = t.meetAsLauncher(addresses)
		case t.Local == 0:
			met.Secret, err = t.meetAsFirst(addresses)
		default:
			err = t.session.Barrier()
		}
		return err
	})
	if err != nil {
		return sched.Meeting{}, err
	}
	return met, nil
}

func (t *task) putNode(addresses []string) error {
	return t.session.PutText(nodeKey(t.layout.NodeOf(t.Number)), t.Host+" "+strings.Join(addresses, " "))
}

func (t *task) meetAsLauncher(addresses []string) (sched.Meeting, error) {
	met := sched.Meeting{Secret: mtls.NewSecret()}
	err := errors.Join(t.putNode(addresses), t.session.PutText(secretKey, met.Secret.Text()))
	if err == nil {
		err = t.session.Barrier()
	}

	for node := 0; node < t.Nodes && err == nil; node++ {
		var text string
		text, err = t.session.GetText(nodeKey(node))
		host, listed, _ := strings.Cut(text, " ")
		met.Routes = append(met.Routes, start.Route{Node: node, Host: host, Addresses: strings.Fields(listed)})
	}
	tellApart(met.Routes)
	return met, err
}

// copyMark is in no host's name.
const copyMark = "+"

// tellApart renames the further brokers of one host, as under flux start --test-size. Each has an agent of its own, and
// MPI libraries take ranks with one host name to share one.
func tellApart(routes []start.Route) {
	earlier := map[string]int{}
	for i, route := range routes {
		if earlier[route.Host] > 0 {
			routes[i].Host += copyMark + strconv.Itoa(earlier[route.Host])
		}
		earlier[route.Host]++
	}
}

func (t *task) meetAsFirst(addresses []string) (*mtls.Secret, error) {
	err := t.putNode(addresses)
	if err == nil {
		err = t.session.Barrier()
	}
	if err != nil {
		return nil, err
	}

	text, err := t.session.GetText(secretKey)
	if err != nil {
		return nil, err
	}
	secret, valid := mtls.ParseSecret(text)
	if !valid {
		return nil, errors.New("the job's secret is damaged")
	}
	return secret, nil
}

// Part waits for the other nodes, which may still be waiting for what their ranks have left. Flux would kill those 30 s
// after the first task's exit. That timer also ends this wait if a task dies.
func (t *task) Part(ctx context.Context) {
	_ = t.converse(ctx, func() error { // The job is over whatever happens here.
		defer t.session.Close()
		return t.session.Barrier()
	})
}
