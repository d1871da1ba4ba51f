package kubernetes

import (
	"fmt"
	"regexp"
	"slices"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// mpiJob is the objects that mpi-operator's controller makes of an MPIJob called pi, with two hosts of one slot.
// The controller itself does not run.
type mpiJob struct {
	library Library
	// hostLine formats a line of the host file, and env is what the launcher gets for that MPI.
	hostLine string
	env      []string
	// launcherWorks is runLauncherAsWorker.
	launcherWorks bool
}

const (
	hostFile = "/etc/mpi/hostfile"
	attempts = "-o ConnectionAttempts=10"
)

func operatorWithOpenMPI(k Kubernetes) {
	mpiJob{library: OpenMPI4, hostLine: "%s slots=1", env: []string{
		"OMPI_MCA_orte_keep_fqdn_hostnames=true", "OMPI_MCA_orte_default_hostfile=" + hostFile,
		"OMPI_MCA_plm_rsh_args=" + attempts, "OMPI_MCA_orte_set_default_slots=1",
	}}.check(k)
}

func operatorWithIntelMPI(k Kubernetes) {
	mpiJob{library: IntelMPI, hostLine: "%s:1", env: []string{
		"I_MPI_HYDRA_HOST_FILE=" + hostFile, "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS=" + attempts, "I_MPI_PERHOST=1",
	}}.check(k)
}

func operatorWithMPICHAndALauncherThatWorks(k Kubernetes) {
	mpiJob{library: MPICH5, hostLine: "%s:1", launcherWorks: true, env: []string{
		"HYDRA_HOST_FILE=" + hostFile, "HYDRA_LAUNCH_EXTRA_ARGS=" + attempts,
	}}.check(k)
}

// operatorImage has what the operator's base image does, and tutti as its mpirun.
func operatorImage(k Kubernetes) string {
	testenv.Tool(k.T, "sshd")
	return k.Image(`mkdir -p etc/ssh opt/bin
		ln -s /usr/local/bin/tutti opt/bin/mpirun
		echo mpiuser:*:1000:1000::/home/mpiuser:/bin/sh >etc/passwd
		printf '%s\n' 'Port 2222' 'StrictHostKeyChecking no' 'UserKnownHostsFile /dev/null' >etc/ssh/ssh_config
		printf '%s\n' 'Port 2222' 'StrictModes no' 'PidFile none' 'HostKey /home/mpiuser/.ssh/id_rsa' >etc/ssh/sshd_config`)
}

// prepare makes the key, the host file and the service. While the service is missing, no pod's name resolves.
func (j mpiJob) prepare(k Kubernetes, hosts []string) {
	lines := ""
	for _, host := range hosts {
		lines += fmt.Sprintf(j.hostLine+"\n", host+".pi."+k.Env.Get("NAMESPACE")+".svc")
	}
	k.Write("hostfile", lines)
	k.Run(`ssh-keygen -q -t ecdsa -N '' -f id_rsa && kubectl create configmap pi-config --from-file=hostfile &&
		kubectl create secret generic pi-ssh --from-file=id_rsa --from-file=authorized_keys=id_rsa.pub`).Succeeds()
}

func operatorPod(name, image, script string, env ...string) pod {
	return pod{
		name: name, image: image, script: script, env: env,
		spec: fmt.Sprintf(`hostname: %s, subdomain: pi,
			volumes: [{name: ssh, secret: {secretName: pi-ssh}}, {name: config, configMap: {name: pi-config}}]`, name),
		container: "volumeMounts: [{name: ssh, mountPath: /home/mpiuser/.ssh}, {name: config, mountPath: /etc/mpi}]",
	}
}

// check starts the workers only once the launcher has missed them.
func (j mpiJob) check(k Kubernetes) {
	hosts := []string{"pi-worker-0", "pi-worker-1"}
	env := slices.Concat(j.env, []string{"K_MPI_JOB_ROLE=launcher", "SHARED=yes"})
	workers := hosts
	want := []string{"pi-worker-0 worker GPU-of-pi-worker-0 unset yes", "pi-worker-1 worker GPU-of-pi-worker-1 unset yes"}
	if j.launcherWorks {
		hosts, workers = []string{"pi-launcher", "pi-worker-1"}, hosts[1:]
		want[0] = "pi-launcher launcher unset unset yes"
	} else {
		env = append(env, "NVIDIA_VISIBLE_DEVICES=", "NVIDIA_DRIVER_CAPABILITIES=")
	}
	image := operatorImage(k)
	j.prepare(k, hosts)

	// SHARED is the control: the launcher's other variables do reach the ranks.
	const script = `mpirun -n 2 /usr/local/bin/%s hello && mpirun -n 2 sh -c 'echo $(hostname) $K_MPI_JOB_ROLE \
		${NVIDIA_VISIBLE_DEVICES-unset} ${NVIDIA_DRIVER_CAPABILITIES-unset} $SHARED'`
	launcher := operatorPod("pi-launcher", image, fmt.Sprintf(script, j.library.Program(k.T)), env...).start(k)
	const notice = `tutti: waiting up to 10m0s for pods to start \(--join-timeout\); cannot reach pi-worker.*resolve.*\n`
	launcher.AwaitLog(notice, 1)

	// sshd passes on none of its container's variables unless it is told to.
	const sshd = `exec /usr/sbin/sshd -De \
		-o "SetEnv K_MPI_JOB_ROLE=$K_MPI_JOB_ROLE NVIDIA_VISIBLE_DEVICES=GPU-of-$HOSTNAME"`
	manifest := fmt.Sprintf(`---
{apiVersion: v1, kind: Service, metadata: {name: pi},
  spec: {clusterIP: None, selector: {job: test}, publishNotReadyAddresses: %v}}
`, j.launcherWorks)
	for _, name := range workers {
		manifest += operatorPod(name, image, sshd, "K_MPI_JOB_ROLE=worker").manifest()
	}
	k.Apply(manifest)

	withoutNotices(launcher.Wait()).Succeeds().PrintsLines(append(want, Hellos(2)...)...)
}

// withoutNotices leaves out of a log what tutti says while it waits, which depends on the machine's speed.
func withoutNotices(r Result) Result {
	r.Stdout = regexp.MustCompile(`(?m)^tutti: (still )?waiting .*\n`).ReplaceAllString(r.Stdout, "")
	return r
}

// onlyAPodWaitsAndNotForEver has the control for the operator's tests: where tutti sees no pod, it fails at once.
func onlyAPodWaitsAndNotForEver(k Kubernetes) {
	const script = `env -u KUBERNETES_SERVICE_HOST tutti -host late.pi true 2>&1 | sed 's/^/outside /'
		tutti doctor -host late.pi 2>&1 | sed 's/^/doctor /'
		exec tutti --join-timeout 1 --node-timeout 60 -host late.pi true`
	r := pod{name: "launcher", image: operatorImage(k), script: script}.start(k).Wait()

	r.Shows(`^outside tutti: cannot reach late.pi: .*resolve`).Shows(`^doctor .*cannot reach late.pi`)
	r.Check(!regexp.MustCompile(`(outside|doctor) tutti: waiting`).MatchString(r.Stdout), "no wait but the pod's")
	r.Exits(125).Says(`^cannot reach late.pi: .*resolve`, `^tried for 1s \(--join-timeout\)`)
}
