package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// fluxConfig gives each node but the head two cores and two GPUs. Flux is told not to look for those.
const fluxConfig = `{
	"bootstrap": {
		"curve_cert": "%s/cert", "default_port": 8050, "default_bind": "tcp://eth0:%%p",
		"default_connect": "tcp://%%h:%%p", "hosts": [{"host": "%s"}]
	},
	"resource": {"noverify": true, "exclude": "head", "config": [{"hosts": "%s", "cores": "0-1", "gpus": "0-1"}]}
}`

// fluxFolder gives that of the machine's flux, or else that of the stand-in.
func fluxFolder(t *testing.T) string {
	t.Helper()
	path, err := exec.LookPath("flux")
	if err == nil {
		return filepath.Dir(path)
	}

	const standIn = "flux-stand-in/flux"
	build := exec.Command("go", "build", "-o", filepath.Join(BinDir, standIn), "../flux/standin")
	build.Env = append([]string{"CGO_ENABLED=0"}, os.Environ()...)
	Must(t, buildOnce(standIn, build))
	return filepath.Dir(filepath.Join(BinDir, standIn))
}

// NewFlux returns an ordinary user's shell on the head of a cluster that has Flux, and allows no ssh.
func NewFlux(t *testing.T, nodes int) *Shell {
	t.Helper()
	s := AsUser(t, nodes)
	const refuseSSH = `nft 'add table inet ssh; add chain inet ssh in { type filter hook input priority 0; };
		add rule inet ssh in tcp dport 22 reject with tcp reset'`
	for _, node := range s.Cluster.Nodes {
		s.On(node).Run(refuseSSH).Succeeds()
	}
	return WithFlux(s).With("TUTTI_OVERSUBSCRIBE=")
}

// WithFlux starts a broker on each node of the cluster, as the shell's user, and returns a shell that is connected to
// the head's. Flags of flux must have their values in words of their own, or after an equals sign.
func WithFlux(s *Shell) *Shell {
	s.T.Helper()
	TwoCores(s.T)
	nodes, dir := s.Cluster.Nodes, s.Cluster.Dir+"/tester/flux"
	s = s.With("PATH="+s.Env.Get("PATH")+":"+fluxFolder(s.T), "FLUX_URI=local://"+dir+"/local-0")
	config := fmt.Sprintf(fluxConfig, dir, strings.Join(nodes, `"}, {"host": "`), strings.Join(nodes, ","))
	s.Run("mkdir -m 700 %[1]s && flux keygen %[1]s/cert && echo '%[2]s' >%[1]s/config.json", dir, config).Succeeds()

	const broker = "cd %[1]s && unset FLUX_URI && setsid -f flux broker --config-path=%[1]s/config.json " +
		"-Srundir=%[1]s -Sbroker.rc2_none </dev/null &>>log"
	asUser := s.Prefix[slices.Index(s.Prefix, "--")+1:]
	for _, node := range nodes {
		there := s.On(node)
		there.Prefix = append(there.Prefix, asUser...)
		there.Run(broker, dir).Succeeds()
	}
	Await(s.T, "Flux's brokers", func() bool {
		return strings.Count(s.Run("flux exec flux getattr rank").Stdout, "\n") == len(nodes)
	})
	Await(s.T, "Flux to take jobs", func() bool { return s.Run("flux run true").Status == 0 })
	return s
}

// FluxJob is one that no client is attached to. Its files are in Dir.
type FluxJob struct {
	CountingJob
	// Submitted is a moment before the job began.
	Submitted time.Time
}

// FluxBatch submits a script of sh.
func FluxBatch(s *Shell, options, script string) FluxJob {
	s.T.Helper()
	dir := strings.TrimSpace(s.Run("mktemp -d -p %s", s.Dir).Succeeds().Stdout)
	s.Write(filepath.Base(dir)+"/script", "#!/bin/sh\n"+script+"\n")

	submitted := time.Now()
	id := s.Run("cd %s && flux batch %s --output=out --error=err ./script", dir, options).Succeeds().Stdout
	return FluxJob{CountingJob{S: s, ID: strings.TrimSpace(id), Dir: dir}, submitted}
}

// Cancel has Flux end the job.
func (j FluxJob) Cancel() { j.S.Run("flux cancel " + j.ID).Succeeds() }

// Expire moves the job's time limit to a moment from now. Flux refuses one that has passed meanwhile.
func (j FluxJob) Expire() {
	Await(j.S.T, "a new time limit", func() bool {
		const form = "flux update %s duration=$((($(date +%%s%%N) - %d) / 1000000 + 500))ms"
		return j.S.Run(form, j.ID, j.Submitted.UnixNano()).Status == 0
	})
}

// Finish waits for the job to end, and returns what it printed. Its status is what the script has left in the file of
// that name, or -1.
func (j FluxJob) Finish() Result {
	j.S.T.Helper()
	j.S.Run("flux job wait-event %s clean", j.ID).Succeeds()

	status := -1
	if text := strings.TrimSpace(j.Read("status")); text != "" {
		status = Number(j.S.T, text)
	}
	return Result{j.S.T, j.Read("script"), status, j.Read("out"), j.Read("err")}
}
