package harness

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"tutti/test/testenv"
)

// Kubernetes is a namespace of a real cluster of one node. No traffic can leave it.
type Kubernetes struct {
	// Shell runs on the node, where kubectl keeps to the namespace.
	*Shell
	script string
}

// NewKubernetes starts a cluster. Each of its containers sees the machine's /usr and the conda environments, and has
// BinDir as its /usr/local/bin.
func NewKubernetes(t *testing.T) Kubernetes {
	t.Helper()
	NeedRoot(t)
	groups, _ := os.ReadFile("/proc/self/cgroup")
	testenv.Need(t, strings.Contains(string(groups), ":pids:"), "cgroup v1")
	testenv.Unpacked(t, "containerd")
	environments := filepath.Dir(testenv.Conda(t, "kubernetes"))
	script, err := filepath.Abs("../kube")
	Must(t, err)

	var mounts []string
	for _, path := range []string{"/usr", "/etc/alternatives", "/etc/ld.so.cache", "/etc/openmpi", environments} {
		mounts = append(mounts, path+":"+path)
	}
	mounts = append(mounts, BinDir+":/usr/local/bin")

	s := NewShell(t, "XDG_CACHE_HOME="+filepath.Dir(environments), "TESTKUBE_MOUNTS="+strings.Join(mounts, " "))
	s = s.With("TESTKUBE_DIR=" + filepath.Dir(s.Dir) + "/kube")
	s.Prefix = nil

	// The cluster ends with its stdin, and so also if this process is killed. The script has its own limit.
	cluster := s.Start("exec %s hold", script)
	t.Cleanup(func() { cluster.Finish().Succeeds() })
	Within(15*time.Minute, func() bool { return cluster.Stdout.String()+cluster.Stderr.String() != "" })
	cluster.AwaitOutput("up", 1)

	node := *s
	node.Prefix = []string{script, "run", "--"}
	return Kubernetes{Shell: &node, script: script}
}

// Restricted returns a new namespace, which admits only the pods that pass the restricted profile.
func (k Kubernetes) Restricted(t *testing.T) Kubernetes {
	t.Helper()
	name := strings.ToLower("t" + rand.Text()[:8])
	k.Shell = k.In(t).With("NAMESPACE=" + name)
	k.Dir += "/" + name
	Must(t, os.Mkdir(k.Dir, 0o755))
	k.Env = k.Env.With([]string{`BASH_FUNC_kubectl%%=() { command kubectl --namespace "$NAMESPACE" "$@"; }`})

	const form = "{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s/enforce: restricted}}}"
	k.Apply("---\n" + Fill(form, []any{name, "pod-security.kubernetes.io"}))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(k.Run("kubectl get pods,events; for pod in $(kubectl get pods -o name); do kubectl logs $pod; done").Stdout)
		}
		k.Run("kubectl delete jobs,pods --all --now --wait=false").Exits(0)
	})
	return k
}

// Apply makes the objects of a manifest.
func (k Kubernetes) Apply(manifest string) {
	k.T.Helper()
	k.Write("manifest.yaml", manifest)
	k.Run("kubectl create --validate=strict -f manifest.yaml").Succeeds()
}

// Image returns the name of a new one, whose files a script has made in its working directory.
func (k Kubernetes) Image(script string, args ...any) string {
	k.T.Helper()
	name := strings.ToLower("i" + rand.Text()[:8])
	image := "localhost/" + name + ":1"
	const form = "set -e; mkdir %[1]s; (cd %[1]s\n%s\n); %s _image %s %[1]s"
	k.Run(form, name, Fill(script, args), k.script, image).Succeeds()
	return image
}

// Pod is the one that has a label, such as role=launcher. It need not exist yet.
type Pod struct {
	k     Kubernetes
	label string
}

// Pod finds one by its label.
func (k Kubernetes) Pod(label string) Pod { return Pod{k, label} }

// field waits until one in the status of the pod's container has a value.
func (p Pod) field(path string) (value string) {
	p.k.T.Helper()
	const query = "kubectl get pods -l %s -o 'jsonpath={.items[*].status.containerStatuses[0].%s}'"
	p.poll(path, func() bool {
		value = p.k.Run(query, p.label, path).Stdout
		return value != ""
	})
	return value
}

// poll is slower than Await, since each kubectl costs CPU.
func (p Pod) poll(what string, reached func() bool) {
	p.k.T.Helper()
	for end := time.Now().Add(3 * HangLimit); !reached(); time.Sleep(500 * time.Millisecond) {
		if time.Now().After(end) {
			p.k.T.Fatalf("gave up waiting for %s of the pod with %s", what, p.label)
		}
	}
}

// Log is what kubectl logs shows now.
func (p Pod) Log() string { return p.k.Run("kubectl logs -l %s --tail=-1", p.label).Stdout }

// AwaitLog waits for n matches of a pattern.
func (p Pod) AwaitLog(pattern string, n int) {
	p.k.T.Helper()
	p.poll(pattern, func() bool { return len(regexp.MustCompile(pattern).FindAllString(p.Log(), -1)) >= n })
}

// Wait waits for the pod's container to end. The result has its log as Stdout, and its termination message as Stderr.
func (p Pod) Wait() Result {
	p.k.T.Helper()
	var ended struct {
		ExitCode int
		Message  string
	}
	Must(p.k.T, json.Unmarshal([]byte(p.field("state.terminated")), &ended))
	name := "the pod with " + p.label
	return Result{T: p.k.T, Script: name, Status: ended.ExitCode, Stdout: p.Log(), Stderr: ended.Message}
}

// AwaitStart waits for the pod's container, and returns its ID.
func (p Pod) AwaitStart() string {
	p.k.T.Helper()
	return strings.TrimPrefix(p.field("containerID"), "containerd://")
}

// Signal reaches the first process of the pod's container, and reports whether that was still running.
func (p Pod) Signal(name string) bool {
	p.k.T.Helper()
	return p.k.Run("ctr --connect-timeout 10m -n k8s.io tasks kill -s %s %s", name, p.AwaitStart()).Status == 0
}
