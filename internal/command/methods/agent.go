package methods

import (
	"context"

	"tutti/internal/command/schedulers"
	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/start/dial"
	"tutti/internal/start/mtls"
	"tutti/internal/start/ssh"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/tree/wire"
)

// inner is the method of every agent, whichever method the launcher has. Each child's route says how to reach it.
type inner struct {
	start.Simple
	start.Router
	config start.Config
	traits start.Traits
}

// OfAgent returns the method with which an agent reaches those below it. secret is set if it was dialled itself.
func OfAgent(setup *wire.Setup, table *proc.Table, binary *reexec.Binary, secret *mtls.Secret) start.Method {
	command := job.Command{Remote: setup.Remote, Settings: setup.Settings, State: setup.State, Spec: setup.Spec}
	config := Config(command, table, binary)
	config.Inner = true

	router := start.Router{
		Dial:     dial.Dialer{Config: config, Secret: secret},
		CallBack: dial.NewCallBack(config),
		LogIn:    ssh.Method{Config: config},
	}
	if setup.Remote.NoCallBack {
		router.CallBack = router.LogIn
	}
	return inner{Router: router, config: config, traits: setup.Traits}
}

// Traits are those of the launcher's method.
func (m inner) Traits() start.Traits { return m.traits }

// Inquire asks the scheduler itself, since an agent needs the answer only when its launcher has gone.
func (m inner) Inquire(ctx context.Context) start.Reason {
	return schedulers.All().WhyEnded(ctx, m.config)
}
