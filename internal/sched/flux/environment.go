package flux

import (
	"os"
	"strings"

	"tutti/internal/hw/gpu"
	"tutti/internal/job"
	"tutti/internal/signals/sender"
	"tutti/internal/sys/proc"
)

// execEnv gives all that flux exec gets of the user's environment, and passes on to the agents. Ranks get theirs by
// another way.
func execEnv(user job.Env) job.Env {
	names := []string{"PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "XDG_CACHE_HOME", "FLUX_*"}
	if strings.HasPrefix(user.Get("FLUX_URI"), "ssh://") {
		names = append(names, "SSH_AUTH_SOCK", "KRB5CCNAME")
	}
	return user.Only(job.Names(names...))
}

// ofEachBroker lists patterns for what Flux has given each node. Only that node's broker has the values.
// A list with which the user has hidden all GPUs is left out, so that it holds everywhere.
func ofEachBroker(user, broker job.Env) []string {
	patterns := []string{"TMPDIR", "SLINGSHOT_*"}
	for _, name := range gpu.Variables() {
		list, set := user.Lookup(name)
		given, granted := broker.Lookup(name)
		hidden := set && gpu.HidesAll(list) && (!granted || list != given)
		if gpu.IsList(name) && !hidden {
			patterns = append(patterns, name)
		}
	}
	return patterns
}

// brokersEnv gives the variables of the broker above this process, if there is one.
func brokersEnv() job.Env {
	env, _ := proc.Environ(sender.Find(brokerName, os.Getppid(), proc.Inspect))
	return env
}
