package kubernetes

import (
	"encoding/json"
	"fmt"
	"strings"

	. "tutti/test/harness"
)

// pod describes one that passes the restricted profile, and has a read-only root. Without a request for CPU, other
// pods would starve it.
type pod struct {
	name, image, script string
	env                 []string
	// spec and container hold further fields, in YAML's flow style.
	spec, container string
}

func (p pod) manifest() string {
	const form = `---
{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {name: %[1]s, job: test}}, spec: {
  restartPolicy: Never,
  securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}},
  containers: [{
    name: main, image: %[2]q, command: [bash, -c, %[3]s], env: [%[4]s], resources: {requests: {cpu: 100m}},
    securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}},
    %[5]s
  }],
  %[6]s
}}
`
	var env []string
	for _, entry := range append(p.env, QuickInit...) {
		name, value, _ := strings.Cut(entry, "=")
		env = append(env, fmt.Sprintf("{name: %s, value: %q}", name, value))
	}
	script, _ := json.Marshal(strings.ReplaceAll(p.script, "$", "$$")) // Kubernetes expands $(NAME), and halves $$.
	return fmt.Sprintf(form, p.name, p.image, script, strings.Join(env, ", "), p.container, p.spec)
}

func (p pod) start(k Kubernetes) Pod {
	k.T.Helper()
	k.Apply(p.manifest())
	return k.Pod("name=" + p.name)
}

// inPod runs a script in one that has no file of its own.
func inPod(k Kubernetes, name, script string, args ...any) Pod {
	k.T.Helper()
	return pod{name: name, image: "localhost/pause:1", script: Fill(script, args)}.start(k)
}

// theProfileIsEnforced is the control for all other tests, whose pods are admitted.
func theProfileIsEnforced(k Kubernetes) {
	k.Run("kubectl run lax --image=localhost/pause:1").Exits(1).Mentions(`violates PodSecurity "restricted`)
}

func aReadOnlyRootIsEnough(k Kubernetes) {
	const script = `set -e; export TUTTI_OVERSUBSCRIBE=1
		touch /tmp/control 2>&1 || :
		tutti -n 2 %s hello
		tutti -n 2 %s hello
		tutti pool sh -c 'mpirun -n 1 echo pooled'
		tutti -n 1 sh -c 'tutti status | grep -q "1 rank" && echo found'
		echo left: $(ls -A -I 'tutti-container-*' /dev/shm) # Wrappers' scripts are kept for later jobs.`
	r := inPod(k, "alone", script, OpenMPI4.Program(k.T), OpenMPI5.Program(k.T)).Wait()

	others := []string{"touch: cannot touch '/tmp/control': Read-only file system", "pooled", "found", "left:"}
	withoutNotices(r).Succeeds().PrintsLines(append(append(others, Hellos(2)...), Hellos(2)...)...)
}

func theTerminationLogHasEachVerdict(k Kubernetes) {
	const script = `tutti --no-such-flag true
		tutti status 999999
		tutti -n 1 true
		echo '-n 1 sh -c "exit 4"' | tutti pool --jobs -
		env -u KUBERNETES_SERVICE_HOST tutti -n 1 sh -c 'exit 5'
		exec tutti -n 1 sh -c 'echo diverged >>/dev/termination-log; exit 3'`
	usual := inPod(k, "usual", script)
	moved := pod{
		name: "moved", image: "localhost/pause:1", container: "terminationMessagePath: /dev/elsewhere",
		script: "tutti -n 1 false; ls /dev/termination-log",
	}.start(k)

	usual.Wait().Exits(3).Shows("status 5").Mentions("^diverged$").Says(
		`^rank 0 on usual exited with status 3`, `1 failed`, `status 4`, `busy`, `--no-such-flag`, `--help`)
	moved.Wait().Shows("status 1").Shows("/dev/termination-log': No such file").Says()
}
