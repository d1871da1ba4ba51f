package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tutti/internal/job"
)

// PBS is a batch system on the nodes of a cluster: OpenPBS if its qsub is on PATH, and otherwise test/pbs/standin.
// Each node's CUDA_VISIBLE_DEVICES is its number.
type PBS struct {
	// S is the shell of the cluster's ordinary user. Jobs run in its directory, with its variables.
	S *Shell
	// Bin is the folder of PBS's commands.
	Bin string
}

// AddPBS takes a shell of root's on a cluster.
func AddPBS(root *Shell) PBS {
	t, nodes := root.T, root.Cluster.Nodes[1:]
	t.Helper()
	p := PBS{S: root.ForTester()}

	qsub, err := exec.LookPath("qsub")
	if err == nil {
		qsub, err = filepath.EvalSymlinks(qsub)
	}
	if err == nil { // Grid Engine has a qsub too.
		_, err = os.Stat(filepath.Join(qsub, "../../sbin/pbs_mom"))
	}
	if err != nil {
		p.Bin = startStandIn(root, nodes)
		return p
	}

	p.Bin = filepath.Dir(qsub)
	script := exec.Command("../openpbs", filepath.Dir(p.Bin), fmt.Sprint(len(nodes)))
	script.Env = append(os.Environ(), "TESTCLUSTER_DIR="+root.Cluster.Dir)
	said, err := script.CombinedOutput()
	if err != nil {
		t.Fatalf("openpbs: %v\n%s", err, said)
	}
	t.Log("OpenPBS:", p.S.Run("%s/qstat --version", p.Bin).Stdout)
	return p
}

func startStandIn(root *Shell, nodes []string) (bin string) {
	const name = "pbs-standin"
	Must(root.T, buildOnce(name, exec.Command("go", "build", "-o", filepath.Join(BinDir, name), "../pbs/standin")))
	prefix := root.Cluster.Dir + "/pbs"
	const install = `mkdir -p %[1]s/{bin,home/{aux,jobs}} && cd %[1]s && cp %[2]s/%[3]s bin/pbs_mom &&
		for name in qsub qdel qstat pbs_tmrsh pbsdsh pbs_attach; do ln -s pbs_mom bin/$name; done &&
		printf 'PBS_EXEC=%[1]s\nPBS_HOME=%[1]s/home\n' >home/pbs.conf && chown -R tester home`
	root.Run(install, prefix, BinDir, name).Succeeds()

	for _, node := range nodes {
		root.AsTesterOn(node).Run("setsid -f env -u TEST_MARK %s/bin/pbs_mom &>>%[1]s/home/log", prefix).Succeeds()
		Await(root.T, "pbs_mom on "+node, func() bool {
			_, err := os.Stat(prefix + "/home/mom." + node)
			return err == nil
		})
	}
	return prefix + "/bin"
}

// In returns the same PBS for a subtest.
func (p PBS) In(t *testing.T) PBS {
	p.S = p.S.In(t)
	return p
}

// PBSJob is one that has been submitted. Its script runs in Dir.
type PBSJob struct {
	pbs     PBS
	ID, Dir string
	script  string
}

// Submit gives each chunk of a select statement its own node, from n1 on. Further resources may follow that, after
// " -l ". The script runs in a new folder below the shell's, and $BIN is that of PBS's commands.
func (p PBS) Submit(chunks, script string, args ...any) PBSJob {
	s := p.S
	s.T.Helper()
	dir, err := os.MkdirTemp(s.Dir, "job-")
	Must(s.T, err)
	Must(s.T, os.Chmod(dir, 0o777))
	j := PBSJob{pbs: p, Dir: dir, script: Fill(script, args)}

	exports := "export BIN=" + p.Bin
	for _, entry := range s.Env.Without(job.Names("HOME", "TMPDIR")) {
		exports += " '" + entry + "'"
	}
	const form = "#!/bin/bash\n%s\ncd %s\numask 022\n(\n%s\n) >out 2>err\necho $? >status\n"
	s.Write(filepath.Base(dir)+"/script", fmt.Sprintf(form, exports, dir, j.script))

	// Without -f, qsub leaves a daemon for a minute, and the wait for leftovers would last as long.
	const submit = "%s/qsub -f -S /bin/bash -j oe -o %s/log -l place=scatter -l select=%s %[2]s/script"
	j.ID = strings.TrimSpace(s.Run(submit, p.Bin, dir, chunks).Succeeds().Stdout)
	return j
}

// Read returns a file of the job's, or "" while it is not there. What tasks print is in "log", once the job has ended.
func (j PBSJob) Read(name string) string {
	text, _ := os.ReadFile(filepath.Join(j.Dir, name))
	return string(text)
}

// Describe gives the answer of qstat -f.
func (j PBSJob) Describe() string { return j.pbs.S.Run("%s/qstat -x -f %s", j.pbs.Bin, j.ID).Stdout }

// Delete runs qdel.
func (j PBSJob) Delete() { j.pbs.S.Run("%s/qdel %s", j.pbs.Bin, j.ID).Succeeds() }

// Wait returns what the script printed. Its status is -1 if it did not live to note that.
func (j PBSJob) Wait() Result {
	t := j.pbs.S.T
	t.Helper()
	result := Result{T: t, Script: j.script, Status: -1}
	ended := Within(HangLimit, func() bool { return strings.Contains(j.Describe(), "job_state = F") })

	result.Stdout, result.Stderr = j.Read("out"), j.Read("err")
	if !ended {
		t.Fatalf("hung: %v\n%s", result, j.Describe())
	}
	if status := j.Read("status"); status != "" {
		result.Status = Number(t, status)
	}
	return result
}
