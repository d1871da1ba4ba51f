package shell

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"tutti/internal/job"
	"tutti/internal/proc"
	"tutti/internal/role"
	"tutti/internal/secure"
)

// StepAgent is the agent that the first of a node's srun tasks starts for them all.
type StepAgent struct {
	Addresses []string
	host      string
	keeper    *carrier
	// fate is set, and heard closed, when the keeper's stdout has ended.
	fate  string
	heard chan struct{}
}

// StartStepAgent starts a keeper and its agent, which waits to be dialled as if srun had started it.
func StartStepAgent(table *proc.Table, env job.Env) (*StepAgent, error) {
	keeper, err := startCarrier(table, proc.Command{Path: role.Self(), Argv: []string{"tutti", role.Keeper, role.LinkListen}, Env: env})
	if err != nil {
		return nil, StartFailure(err)
	}
	r, err := nextReport(keeper.reader)
	if err == nil && r.word != saysAgent {
		keeper.end(exitWait)
		return nil, errors.New(r.text)
	}
	if err != nil {
		keeper.end(exitWait)
		return nil, StartFailure(errors.New(cmp.Or(keeper.fate("-"), "its keeper "+job.Fate(keeper.process.Wait()))))
	}
	a := &StepAgent{Addresses: strings.Fields(r.text), host: r.node, keeper: keeper, heard: make(chan struct{})}
	go func() {
		defer close(a.heard)
		for r, err := nextReport(keeper.reader); err == nil; r, err = nextReport(keeper.reader) {
			a.fate = r.text
		}
	}()
	return a, nil
}

// Gone is closed when keeper and agent have ended.
func (a *StepAgent) Gone() <-chan struct{} { return a.heard }

// Loss is the failure of a node whose agent has gone.
func (a *StepAgent) Loss() *job.Failure {
	return nodeFailure(a.host, "lost %s: %s", a.host, cmp.Or(a.Explain(a.host), "tutti's agent has gone"))
}

// Admit gives the agent the secret by which it will know its parent.
func (a *StepAgent) Admit(secret *secure.Secret) { Report(a.keeper, "-", saysSecret, secret.Text()) }

// Explain says why a host's agent went away, if that is this one and its keeper has said.
func (a *StepAgent) Explain(host string) string {
	if host == a.host {
		select {
		case <-a.heard:
			return cmp.Or(a.keeper.fate("-"), a.fate)
		case <-time.After(time.Second):
		}
	}
	return ""
}

// Finish waits for the agent, which Slurm would kill along with the task before it had cleaned up.
func (a *StepAgent) Finish() {
	a.keeper.closeStdin()
	select {
	case <-a.heard: // the agent holds the same stdout, and may have outlived its keeper
	case <-time.After(2 * exitWait):
	}
	a.keeper.end(time.Second)
	<-a.heard
}
