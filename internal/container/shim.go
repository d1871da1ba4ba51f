package container

import (
	"fmt"
	"strings"

	"tutti/internal/job"
)

// Shimmed lists the runtimes that read no variable through which a wrapper's container could be given settings.
func Shimmed() []string { return []string{"podman", "podman-hpc", "docker", "enroot", "ch-run"} }

// shimStart takes the shim's folder out of PATH, so that the runtime's name then finds the runtime.
const shimStart = `#!/bin/sh
PATH=:$PATH:
PATH=${PATH%%:"${0%/*}":*}:${PATH#*:"${0%/*}":}
PATH=${PATH#:}
PATH=${PATH%:}
`

// Shim returns a script that turns single copies off for a runtime's container, and then becomes that runtime. Under
// the runtime's name on a wrapper's PATH, it acts only if the wrapper really starts one.
func Shim(name string, program Program, user job.Env) string {
	action := engine(name).action()
	use := Find([]string{name, action, "image"}, program, user)

	var text, flags strings.Builder
	text.WriteString(shimStart)
	for _, entry := range use.Settings(Apart, "", user) {
		variable, value, _ := strings.Cut(entry, "=")
		fmt.Fprintf(&text, "export %[1]s=\"${%[1]s-%[2]s}\"\n", variable, value)
		fmt.Fprintf(&flags, " --env %s", variable)
	}

	if use.IsEngine() {
		const form = "if [ \"$1\" = %[1]s ]; then\n\tshift\n\tset -- %[1]s%[2]s \"$@\"\nfi\n"
		fmt.Fprintf(&text, form, action, flags.String())
	}
	fmt.Fprintf(&text, "exec %s \"$@\"\n", name)
	return text.String()
}
