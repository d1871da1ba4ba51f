package slurm

import (
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
)

func requestOf(settings, flags string) Request {
	line, all := strings.Fields("srun "+flags+" app --pty"), strings.Fields(settings)
	return PlugIn{Env: all}.Request(line, []string{"app", "--pty"})
}

// rulesOf takes the variables and the lines of slurm.conf as one text.
func rulesOf(settings, flags string) job.Strictness {
	conf := Conf{}
	conf.take(settings)
	return requestOf(settings, flags).Strictness(conf)
}

func TestWhichStepsAreSpecial(t *testing.T) {
	for flags, want := range map[string]bool{
		"": false, "-n 4 --partition=pty --exclusive --export=ALL --input=0 --job-name=tutti2": false,
		"--pty": true, "--pt": true, "--pty=5": true, "--interactive": true, "--external-launcher": true,
		"--container-image=x": true, "--job-name=tutti": true, "--wait-for-children": true,
		"--extra-node-info=2:4": false, "--extra note": false,
	} {
		if got := requestOf("SLURM_PTY_PORT=1", flags).Special; got != want {
			t.Errorf("%q: got %v", flags, got)
		}
	}

	if !requestOf("SLURM_CONTAINER=/bundle", "").Special {
		t.Error("a job's container is not special")
	}
	if !(PlugIn{}).Request(strings.Fields("srun --multi-prog file"), []string{"file", "0 app"}).Special {
		t.Error("--multi-prog is not special")
	}
}

func TestTheTasksDirectory(t *testing.T) {
	for flags, want := range map[string]string{
		"": "/own/set", "-D /a": "/a", "-lD/a": "/a", "--chdir=a": "/own/a", "-D /a --chdir /b -n 2": "/b",
	} {
		if got := requestOf("SLURM_WORKING_DIR=set", flags).Dir("/own"); got != want {
			t.Errorf("%q: got %s, want %s", flags, got, want)
		}
	}
}

func TestKillOnBadExit(t *testing.T) {
	for _, c := range []struct {
		env, flags string
		want       bool
	}{
		{"", "-K", true}, {"", "-lK1", true}, {"", "--kill-on-bad-exit", true}, {"", "-K --kill-on-bad-exit=0", false},
		{"SLURM_KILL_BAD_EXIT=1", "", true}, {"SLURM_KILL_BAD_EXIT=1", "-K0", false}, {"SLURM_KILL_BAD_EXIT=0", "-k", false},
		{"KillOnBadExit=1", "", true}, {"KillOnBadExit=1", "-K0", false}, {"KillOnBadExit=1 SLURM_KILL_BAD_EXIT=0", "", false},
	} {
		got := rulesOf(c.env, c.flags)
		if got.AfterFinalize != c.want || got.SparesOutsiders == c.want {
			t.Errorf("%s %s: got %+v", c.env, c.flags, got)
		}
	}
}

func TestOnlySeveralComponentsAreAnObstacle(t *testing.T) {
	for flags, want := range map[string]bool{
		"-k -W 5": false, "--het-group=1": false, "--het-group 0,1": true, "--het-group=0-1": true, "-n1 x : -n1": true,
	} {
		if got := requestOf("", flags).Obstacle(); (got != "") != want {
			t.Errorf("%s: got %q", flags, got)
		}
	}
}

func TestTheTimeToWait(t *testing.T) {
	for _, c := range []struct {
		settings, flags string
		want            time.Duration
	}{
		{"WaitTime=0", "-w n1 --whole -K", 0}, {"WaitTime=5", "--wait=0", 0}, {"WaitTime=5 SLURM_WAIT=0", "", 0},
		{"WaitTime=5", "", 5}, {"SLURM_WAIT=5", "", 5}, {"", "-lW5", 5}, {"", "--wait 5", 5},
	} {
		if got := rulesOf(c.settings, c.flags).ExitWait; got != c.want*time.Second {
			t.Errorf("%s %s: got %v", c.settings, c.flags, got)
		}
	}
}

func TestNoKill(t *testing.T) {
	for flags, want := range map[string]bool{"-K": false, "-k": true, "--no-kill": true, "-k --no-kill=OFF": false} {
		if got := rulesOf("", flags).OutlivesNodes; got != want {
			t.Errorf("%s: got %v", flags, got)
		}
	}
}

func TestWhichPMIWouldHaveServedTheStep(t *testing.T) {
	for _, c := range []struct {
		settings, flags string
		spares, kills   bool
	}{
		{"", "", false, false}, {"MpiDefault=pmi2", "", true, false}, {"MpiDefault=pmi2", "-K", false, false},
		{"MpiDefault=pmi2 SLURM_MPI_TYPE=pmix_v5", "", true, true}, {"SLURM_MPI_TYPE=pmix", "--mpi none", false, false},
	} {
		got := rulesOf(c.settings, c.flags)
		if got.SparesInsiders != c.spares || (got.LossDelay > 0) != c.kills {
			t.Errorf("%s %s: got %+v", c.settings, c.flags, got)
		}
	}
}

func TestSlurmConfIsReadOrAskedFor(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"slurm.conf": "# KillWait=1\r\nwaittime = 7 # WaitTime=2\n\nInclude more.conf\nBatchKillWait=3\n",
		"more.conf":  "KillOnBadExit=\\\n1 MpiDefault=\"pmix\"\n",
		"loop.conf":  "include loop.conf\n",
		"scontrol":   "#!/bin/sh\necho 'KillWait                = 9 sec'\n",
	} {
		err := os.WriteFile(dir+"/"+name, []byte(text), 0o700)
		if err != nil {
			t.Fatal(err)
		}
	}

	asked := Conf{"killwait": "9"}
	for file, want := range map[string]Conf{
		"slurm.conf": {"killwait": "30", "waittime": "7", "killonbadexit": "1", "mpidefault": "pmix"},
		"loop.conf":  asked, "missing": asked,
	} {
		got, err := PlugIn{Env: job.Env{"PATH=" + dir, "SLURM_CONF=" + dir + "/" + file}}.Conf()
		if err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %v, %v", file, got, err)
		}
	}
}
