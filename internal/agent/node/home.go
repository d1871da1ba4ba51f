package node

import (
	"os"

	"tutti/internal/start"
	"tutti/internal/tree/wire"
)

// ownHome is of use only where the user has started tutti on each node. It may wait for a file system.
func ownHome(config Config) start.Home {
	launchers := config.Setup.Traits.Home
	if launchers == nil {
		return start.Home{}
	}

	defer config.Step("finding its working directory")()
	dir, err := os.Getwd()
	if err != nil { // The directory has been removed, which the check of each program will say.
		dir = config.OwnEnv.Get("PWD")
	}
	return start.Home{Env: config.OwnEnv, Dir: dir}
}

// setupAt returns the setup as it holds on this node. The original may still be on its way to other nodes.
func setupAt(home start.Home, setup *wire.Setup) *wire.Setup {
	if setup.Traits.Home == nil {
		return setup
	}
	moved := *setup
	moved.Spec = setup.Traits.Home.Move(setup.Spec, home)
	return &moved
}

// LaunchAt returns a launch as it holds on a node.
func LaunchAt(n *Node, launch *wire.Launch) *wire.Launch {
	launchers := n.Setup.Traits.Home
	if launchers == nil {
		return launch
	}
	moved := *launch
	moved.Spec = launchers.Move(launch.Spec, n.home)
	return &moved
}
