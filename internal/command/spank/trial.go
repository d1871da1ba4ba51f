package spank

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"tutti/internal/agent/node"
	"tutti/internal/command/schedulers"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/subprocess"
	"tutti/internal/tree/wire"
)

// objection returns why tutti should not run the program on this node, or "". An agent's refusal would come too late
// for the tasks to do without it, so a process of its own first prepares the node as an agent would.
func (t *taskAtVote) objection() string {
	command := t.command
	program := inspect(t.call.program[0], command.Spec.Dir, command.Spec.Env)
	if !t.ticket.Asked && !gains(program) {
		return fmt.Sprintf("%s is another program on %s, or is not there", wording.Show(t.call.program[0]), t.place.Host)
	}

	argv := slices.Concat([]string{reexec.OwnPath, reexec.Spank, roleTrial}, t.call.site, []string{"--"})
	said, err := subprocess.Query(context.Background(), proc.Alone{}, command.Spec.Env, append(argv, t.call.program[0])...)
	if err != nil {
		return fmt.Sprintf("it cannot prepare %s: %v", t.place.Host, err)
	}
	return strings.TrimSpace(said)
}

// try prints what would keep an agent from starting the program.
func try(c call) error {
	env := job.Env(os.Environ())
	command, err := c.command(env)
	if err != nil {
		return err
	}

	place := schedulers.PlugIn(env).Task().Place()
	prepared, err := node.Prepare(node.Config{
		Setup: &wire.Setup{
			Route: start.Route{Host: place.Host, Direct: true}, Nodes: place.Nodes, Rules: schedulers.All().NodeRules(),
			Remote: command.Remote, Settings: command.Settings, Spec: command.Spec, Describe: true,
		},
		OwnEnv: env, Processes: proc.Alone{}, Step: func(string) func() { return func() {} },
	})
	problem := job.AsFailure(err)
	if problem == nil {
		problem = prepared.Ready().Problems[0]
		prepared.Close()
	}

	if problem != nil {
		fmt.Println(problem.Message)
	}
	return nil
}
